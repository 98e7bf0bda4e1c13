"""What test hosts are made of: a Debian root, Kubernetes' real programs, and images built from those."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from gpuyard.components.machine.places import cache_dir
from gpuyard.components.machine.programs import ensure
from gpuyard.config.pins import hosts as pins
from gpuyard.config.pins import programs

from .paths import lacking

STAND_INS = Path(__file__).parent / "stand_ins/hosts"
RELEASE = f"v{programs.KUBERNETES_SERVER.version}"
# The same programs with their version rewritten, so that there is something to upgrade to.
NEXT_RELEASE = RELEASE[:-1] + str(int(RELEASE[-1]) + 1)
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")

_PACKAGES = (
    "systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2,ca-certificates,curl,containerd,"
    "containernetworking-plugins,iptables,procps,kmod,busybox-static,python3,python3-yaml"
)
_TOOLS = ("debootstrap", "systemd-nspawn", "ip", "ssh", "gpg", "dpkg-deb", "nsenter")


def require():
    if os.geteuid() or not all(map(shutil.which, _TOOLS)):
        lacking("needs root, and the packages in .ci/setup/hosts.sh")


@contextmanager
def cached_folder(name):
    """Yields a cached folder, and whether it has yet to be filled."""
    folder = cache_dir() / "tests" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        complete = folder.with_name(f"{name}.complete")
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        yield folder, not complete.exists()
        complete.touch()


def root():
    with cached_folder("host-root-1") as (folder, empty):
        if empty:
            options = ("--variant=minbase", f"--include={_PACKAGES}")
            subprocess.run(["debootstrap", *options, "bookworm", folder], check=True, capture_output=True)
    return folder


def binaries():
    """Mounted on every host as /opt/real."""
    kubernetes, etcd = ensure(programs.KUBERNETES_SERVER), ensure(programs.ETCD)
    found = {name: kubernetes / name for name in ("kubeadm", "kubelet", *CONTROL_PLANE)}
    found |= {
        "kubectl": ensure(programs.KUBECTL) / "kubectl",
        "etcd": etcd / "etcd",
        "etcdctl": etcd / "etcdctl",
    }
    busybox = (root() / "bin/busybox").read_bytes()
    with cached_folder(f"host-programs-{RELEASE}-3") as (folder, empty):
        if empty:
            for name, path in found.items():
                shutil.copy(path, folder / name)
            for name in ("kubeadm", "kubelet"):
                (folder / f"{name}-{RELEASE}").symlink_to(name)
                newer = folder / f"{name}-{NEXT_RELEASE}"
                newer.write_bytes(found[name].read_bytes().replace(RELEASE.encode(), NEXT_RELEASE.encode()))
                newer.chmod(0o755)
            _write_image(folder / "node.tar", _node_names(), {"bin/busybox": busybox, **_flannel()})
            _write_image(folder / "server.tar", _server_names(folder), _server_files(folder, busybox))
    return folder


def _node_names():
    flannel = ("flannel:v0.28.9", "flannel-cni-plugin:v1.9.1-flannel3")
    others = (
        pins.PAUSE_IMAGE,
        "test.invalid/busybox:1",
        "registry.k8s.io/networking/kube-network-policies:v1.0.0",
    )
    return [*others, *(f"ghcr.io/flannel-io/{name}" for name in flannel)]


def _server_names(folder):
    listing = [folder / "kubeadm", "config", "images", "list", "--kubernetes-version", RELEASE]
    names = set(subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split())
    return sorted((names | {name.replace(RELEASE, NEXT_RELEASE) for name in names}) - {pins.PAUSE_IMAGE})


def _flannel():
    """Stand-ins for flannel's programs. They answer the chart's probes, and route nothing."""
    serve = b"#!/bin/sh\nmkdir -p /www; touch /www/healthz /www/readyz; exec httpd -f -p 8081 -h /www\n"
    idle = {"opt/bin/install-conf": b"#!/bin/sh\n", "bin/netpol": b"#!/bin/sh\nexec sleep 999999\n"}
    return {"flannel": b"", "opt/bin/flanneld": serve, **idle}


def _server_files(folder, busybox):
    files = {f"bin/{name}": (folder / name).read_bytes() for name in CONTROL_PLANE}
    etcd = {"bin/etcd": (STAND_INS / "etcd.sh").read_bytes(), "bin/etcd-3.4": (folder / "etcd").read_bytes()}
    # These programs need no library, and yet name the C library's loader.
    for loader in root().glob("usr/lib/*-linux-gnu/ld-linux*"):
        files |= {f"{lib}/{loader.name}": loader.read_bytes() for lib in ("lib", "lib64")}
    return {"bin/busybox": busybox, **files, **etcd}


def _tar(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name in links:
            entry = tarfile.TarInfo(f"bin/{name}")
            entry.type, entry.linkname = tarfile.SYMTYPE, "busybox"
            archive.addfile(entry)
    return buffer.getvalue()


def _write_image(path, names, files):
    """One image under many names, as `docker save` writes it."""
    layer = _tar(files, links=("sh", "sleep", "cp", "mkdir", "touch", "httpd"))
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], "Cmd": ["sh", "-c", "trap exit TERM; sleep 999999 & wait"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]
    documents = {"config.json": config, "manifest.json": manifest}
    path.write_bytes(_tar({"layer.tar": layer, **{k: json.dumps(v).encode() for k, v in documents.items()}}))
