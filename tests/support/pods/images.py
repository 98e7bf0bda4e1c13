"""The images that the stack pulls, assembled from the real programs under their publishers' names.

Each has the entrypoint, user and variables of the published one, over one Debian root.
"""

import subprocess
from pathlib import Path

from gpuyard.components.addons.ray.spec import image as ray_image
from gpuyard.components.machine.programs import ensure
from gpuyard.config.addons.ray import RaySettings
from gpuyard.config.pins import charts, hosts, images, tenants
from gpuyard.config.pins.programs import HELM, KUBERNETES_SERVER

from .. import hosts_image
from ..go_programs import KUBERAY, module_version
from ..ray_env import ray_env
from . import programs
from .registry import PATH, Image, layer

STAND_INS = Path(__file__).parents[1] / "stand_ins/pods"
BUSYBOX = f"docker.io/library/busybox:{images.BUSYBOX_TAG}"
RAY, RAY_WITH_CUDA = (ray_image(RaySettings(), gpu=gpu) for gpu in (False, True))
MINOR = hosts_image.RELEASE[1:].rpartition(".")[0]

_PACKAGES = "python3,iptables,nftables,iproute2,wget,procps,busybox-static,docker-registry"
_EVERY_CARD = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
_RAY_USER = 1000


def debian():
    with hosts_image.cached_folder("image-root-1") as (folder, empty):
        if empty:
            options = ("--variant=minbase", f"--include={_PACKAGES}")
            subprocess.run(["debootstrap", *options, "bookworm", folder], check=True, capture_output=True)
    return folder


def _image(files=(), *, folder="usr/bin", env=(), **config):
    """A name that starts with a slash is that path, and any other goes into `folder`."""
    unused = r"^\./(dev/|var/(cache|lib/apt)/|usr/share/(doc|locale|man|perl5?)/|usr/bin/docker-registry)"
    own = {str(Path("/", folder, name))[1:]: path for name, path in dict(files).items()}
    layers = [layer({".": debian()}, without=unused), *([layer(own)] if own else [])]
    return Image(layers, config, dict(env))


def kubernetes():
    real = hosts_image.binaries()
    proxy = {"/usr/local/bin/kube-proxy": STAND_INS / "kube_proxy.sh"}
    by_name = {
        **{name: _image({name: real / name}) for name in hosts_image.CONTROL_PLANE},
        "kube-proxy": _image({"kube-proxy": ensure(KUBERNETES_SERVER) / "kube-proxy", **proxy}),
        "etcd": _image(
            {
                "etcd": hosts_image.STAND_INS / "etcd.sh",
                "etcd-3.4": real / "etcd",
                "httpd": debian() / "bin/busybox",
            }
        ),
        "coredns": _coredns(),
        "pause": _image(Entrypoint=["sh", "-c", "trap exit TERM; sleep infinity & wait"], User="65535"),
    }
    listing = [real / "kubeadm", "config", "images", "list", "--kubernetes-version", hosts_image.RELEASE]
    names = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split()
    return {name: by_name[name.rpartition("/")[2].partition(":")[0]] for name in (*names, hosts.PAUSE_IMAGE)}


def _coredns():
    return _image(programs.coredns(), Entrypoint=["coredns"])


def flannel():
    daemon = {"flanneld": STAND_INS / "flanneld.py", "install-conf": debian() / "bin/cp"}
    return {
        f"ghcr.io/flannel-io/flannel:{charts.FLANNEL.version}": _image(daemon, folder="opt/bin"),
        "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3": _image(
            {"/flannel": STAND_INS / "flannel_cni.sh"}
        ),
        # An older release under the chart's tag, which Go's registry does not serve.
        "registry.k8s.io/networking/kube-network-policies:v1.0.0": _image(
            {"netpol": STAND_INS / "netpol.sh", **programs.network_policies()}
        ),
    }


def basics():
    """Tags are the built programs' own versions, so a chart that moves on without them fails to pull."""
    local_path = module_version("github.com/rancher/local-path-provisioner")
    metrics = module_version("sigs.k8s.io/metrics-server", "metrics-server")
    return {
        BUSYBOX: _image(),
        images.GPU_CHECK: _image(),
        f"docker.io/rancher/local-path-provisioner:{local_path}": _image(programs.local_path()),
        f"registry.k8s.io/metrics-server/metrics-server:{metrics}": _image(
            programs.metrics_server(), Entrypoint=["metrics-server"], User="65534"
        ),
    }


def nfs():
    """One stand-in plays all three programs of the driver's pod."""
    image = _image(programs.nfs_driver(), Entrypoint=["nfs-driver"])
    names = (
        f"nfsplugin:v{charts.NFS_DRIVER.version}",
        "livenessprobe:v2.19.0",
        "csi-node-driver-registrar:v2.17.0",
    )
    return {f"registry.k8s.io/sig-storage/{name}": image for name in names}


def gpus():
    return {
        f"nvcr.io/nvidia/k8s-device-plugin:{module_version(programs.DEVICE_PLUGIN)}": _image(
            programs.device_plugin(), env={"NVIDIA_DISABLE_REQUIRE": "true", **_EVERY_CARD}
        ),
        f"registry.k8s.io/nfd/node-feature-discovery:{module_version(programs.FEATURE_DISCOVERY)}": _image(
            programs.feature_discovery(), User="65534:65534"
        ),
    }


def ray():
    """With PyTorch for the CPU, which the published images lack."""
    prefix = ray_env().parent
    with hosts_image.cached_folder(f"ray-home-{prefix.name}") as (home, empty):
        if empty:
            # Leaves their bytecode, which each pod would otherwise compile anew.
            modules = (
                "ray.scripts.scripts, ray.train.torch, ray.dashboard.head, ray.dashboard.agent, torch._dynamo"
            )
            subprocess.run([prefix / "bin/python", "-c", f"import {modules}"], check=True)
    unused = r"^opt/ray/(include|share/(doc|man))/|/torch/(include|test)/|\.a$"
    base = _image({"/usr/local/bin/ray": STAND_INS / "ray.sh"})
    layers = [*base.layers, layer({"opt/ray": prefix, "home/ray": home}, without=unused, owner=_RAY_USER)]
    config = {"User": str(_RAY_USER), "WorkingDir": "/home/ray"}
    env = {
        "PATH": f"/usr/local/bin:/opt/ray/bin:{PATH}",
        "HOME": "/home/ray",
        "USER": "ray",
        "LANG": "C.UTF-8",
    }
    return {
        f"quay.io/kuberay/operator:{module_version(KUBERAY)}": _image(
            programs.kuberay(), folder="", User="65532"
        ),
        RAY: Image(layers, config, env),
        RAY_WITH_CUDA: Image(layers, config, env | _EVERY_CARD),
    }


def vcluster():
    real = hosts_image.binaries()
    control_plane = {name: real / name for name in (*hosts_image.CONTROL_PLANE, "etcd")}
    control_plane |= {"kine": STAND_INS / "kine.sh", "helm": ensure(HELM) / "helm"}
    return {
        f"ghcr.io/{tenants.OPEN_SOURCE_IMAGE}:{module_version(programs.VCLUSTER)[1:]}": _image(
            programs.vcluster(), folder="", Entrypoint=["/vcluster", "start"]
        ),
        f"ghcr.io/loft-sh/kubernetes:{tenants.KUBERNETES_TAGS[MINOR]}": _image(
            control_plane, folder="kubernetes"
        ),
        tenants.COREDNS_IMAGES[MINOR]: _coredns(),
    }
