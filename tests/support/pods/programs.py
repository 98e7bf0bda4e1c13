"""The real programs that go into images and onto the GPU host, each as {name: path}."""

from ..go_programs import KUBERAY, go_program, module_version

TOOLKIT = "github.com/NVIDIA/nvidia-container-toolkit"
DEVICE_PLUGIN = "github.com/NVIDIA/k8s-device-plugin"
FEATURE_DISCOVERY = "sigs.k8s.io/node-feature-discovery"
VCLUSTER = "github.com/loft-sh/vcluster"


def _commands(module, names, version_variable, flags="", cgo=False):
    flags += f" -X {module}/{version_variable}={module_version(module)[1:]}"
    return {name: go_program(f"{module}/cmd/{name}", linker_flags=flags, cgo=cgo) for name in names}


def _nvidia(module, *names):
    """They name every function of the driver's library, and load it only later."""
    return _commands(module, names, "internal/info.version", "-extldflags=-Wl,-z,lazy", cgo=True)


def toolkit():
    return _nvidia(TOOLKIT, "nvidia-ctk", "nvidia-cdi-hook", "nvidia-container-runtime")


def device_plugin():
    return _nvidia(DEVICE_PLUGIN, "nvidia-device-plugin", "gpu-feature-discovery", "config-manager")


def feature_discovery():
    return _commands(
        FEATURE_DISCOVERY, ("nfd-master", "nfd-worker", "nfd-gc"), "pkg/version.version", cgo=True
    )


def kuberay():
    return {"manager": go_program(KUBERAY)}


def coredns():
    return {"coredns": go_program("./coredns")}


def local_path():
    return {"local-path-provisioner": go_program("github.com/rancher/local-path-provisioner")}


def network_policies():
    return {"kube-network-policies": go_program("sigs.k8s.io/kube-network-policies/cmd")}


def metrics_server():
    package = "sigs.k8s.io/metrics-server/cmd/metrics-server"
    return {"metrics-server": go_program(package, module="metrics-server")}


def nfs_driver():
    """Not a real program, but a stand-in."""
    return {"nfs-driver": go_program("gpuyard/tests/nfs-driver", module="../support/stand_ins/nfs_driver")}


def vcluster():
    return _commands(VCLUSTER, ("vcluster",), "pkg/telemetry.SyncerVersion")
