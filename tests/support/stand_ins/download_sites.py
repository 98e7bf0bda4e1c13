"""Stand-ins for the sites that hosts download from: signed apt repositories and k3s's releases.

The packages hold small wrappers from `stand_ins/hosts/`, which start the real programs where there are any.
"""

import hashlib
import os
import re
import subprocess
import tempfile
from email.utils import formatdate
from pathlib import Path

from gpuyard.config.pins import hosts as pins

from ..hosts_image import NEXT_RELEASE, RELEASE

ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
KERNEL = os.uname().release
NEWER_KERNEL = "9.9.0-1-generic"
DRIVER = f"{pins.DRIVER_BRANCH}.1.2"

_KUBELET_UNIT = """\
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=2
[Install]
WantedBy=multi-user.target
"""


def _calls(stand_in, *arguments):
    return f'#!/bin/sh\nexec /opt/stand-ins/{stand_in} {" ".join(arguments)} "$@"\n'


def _kubernetes():
    for release in (RELEASE, NEXT_RELEASE):
        version = f"{release[1:]}-1.1"
        unit = {"lib/systemd/system/kubelet.service": _KUBELET_UNIT}
        yield "kubelet", version, {"usr/bin/kubelet": _calls("programs.sh", "kubelet", release), **unit}
        yield "kubeadm", version, {"usr/bin/kubeadm": _calls("programs.sh", "kubeadm", release)}
        yield "kubectl", version, {"usr/bin/kubectl": '#!/bin/sh\nexec /opt/real/kubectl "$@"\n'}


def _containerd():
    unit = "[Service]\nExecStart=\nExecStart=/usr/local/bin/containerd\n"
    files = {
        "usr/local/bin/containerd": _calls("programs.sh", "containerd"),
        "lib/systemd/system/containerd.service.d/stand-in.conf": unit,
    }
    # The newer one must not be chosen.
    for version in (f"{pins.CONTAINERD_SERIES}.4", "2.9.0"):
        yield "containerd.io", f"{version}-1~debian.12~bookworm", files


def _toolkit():
    programs = {
        f"usr/bin/{name}": _calls("programs.sh", name) for name in ("nvidia-ctk", "nvidia-container-runtime")
    }
    # The first release of gpuyard pins the older one, and the newer one must not be chosen.
    for version in ("1.20.0-1", f"{pins.TOOLKIT}-1", "9.0.0-1"):
        yield "nvidia-container-toolkit-base", version, programs
        for name in ("nvidia-container-toolkit", "libnvidia-container-tools", "libnvidia-container1"):
            yield name, version, {}


def _driver(tools, modules, others):
    manager = "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
    yield tools, f"{DRIVER}-1", {"usr/bin/nvidia-smi": _calls("programs.sh", "nvidia-smi")}
    for name in modules:
        yield name, f"{DRIVER}-1", {"usr/share/stand-in-nvidia-module": DRIVER}
    for name in others:
        yield name, f"{DRIVER}-1", {}
    # Neither of the other versions fits the driver.
    yield f"nvidia-fabricmanager-{pins.DRIVER_BRANCH}", f"{pins.DRIVER_BRANCH}.9.9-1", {}
    for version in (DRIVER, f"{pins.DRIVER_BRANCH}.9.9"):
        yield (
            "nvidia-fabricmanager",
            f"{version}-1",
            {"lib/systemd/system/nvidia-fabricmanager.service": manager},
        )


def _debian_driver():
    headers = [f"linux-headers-{name}" for name in {KERNEL, re.sub(r"^[^-]*(-\d+)?-", "", KERNEL)}]
    modules = ("nvidia-kernel-dkms", "nvidia-kernel-open-dkms")
    pinning = f"nvidia-driver-pinning-{pins.DRIVER_BRANCH}"
    yield from _driver("nvidia-driver-cuda", modules, (pinning, *headers))
    yield "nvidia-driver-pinning-595", "1", {}, f"Conflicts: {pinning}"


def _ubuntu():
    """Only the open modules are prebuilt here, and for a newer kernel, so that each way can be tried."""
    branch, image = f"{pins.DRIVER_BRANCH}-server", f"linux-image-{NEWER_KERNEL}"
    others = (f"libnvidia-decode-{branch}", f"libnvidia-encode-{branch}", f"linux-headers-{KERNEL}")
    others += (f"nvidia-headless-no-dkms-{branch}-open", image, f"linux-modules-extra-{NEWER_KERNEL}")
    yield from _driver(f"nvidia-utils-{branch}", [f"nvidia-headless-{branch}"], others)
    module = {"usr/share/stand-in-nvidia-module": DRIVER}
    yield f"linux-modules-nvidia-{branch}-open-generic", "2", module, f"Depends: {image}"
    yield "linux-image-generic", "1", {}
    yield "linux-image-generic", "2", {}, f"Depends: {image}, linux-modules-extra-{NEWER_KERNEL}"
    yield "docker.io", "20.10", {}, "Depends: containerd (>= 1.4)"
    yield "users-own", "1", {}, "Conflicts: libnvidia-container1"


def _digest(content):
    return hashlib.sha256(content).hexdigest()


def _package(folder, name, version, files, relation=None):
    """Build a .deb, and return its entry in the index."""
    control = f"Package: {name}\nVersion: {version}\nArchitecture: {ARCH}\n"
    control += "Maintainer: tests\nDescription: stand-in\n" + (f"{relation}\n" if relation else "")
    deb = folder / f"{name}_{version}.deb"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        for path, text in {"DEBIAN/control": control, **files}.items():
            file = Path(scratch, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            file.chmod(0o755 if text.startswith("#!") else 0o644)
        subprocess.run(["dpkg-deb", "-Znone", "--build", scratch, deb], check=True, capture_output=True)
    return f"{control}Filename: {deb.name}\nSize: {deb.stat().st_size}\nSHA256: {_digest(deb.read_bytes())}\n"


def _repository(gpg, folder, key, packages, suite=None):
    folder.mkdir(parents=True)
    index = "\n".join(_package(folder, *package) for package in packages).encode()
    top, name = (
        (folder / "dists" / suite, f"stable/binary-{ARCH}/Packages") if suite else (folder, "Packages")
    )
    (top / name).parent.mkdir(parents=True, exist_ok=True)
    (top / name).write_bytes(index)
    date = formatdate(usegmt=True)
    release = f"Codename: {suite or ''}\nDate: {date}\nSHA256:\n {_digest(index)} {len(index)} {name}\n"
    (top / "InRelease").write_text(gpg("--clearsign", input=release))
    key.write_text(gpg("--armor", "--export"))


def _k3s(folder):
    for release in pins.K3S_RELEASES.values():
        program, name = _calls("k3s.py", release).encode(), "k3s" if ARCH == "amd64" else "k3s-arm64"
        (folder / release).mkdir(parents=True)
        (folder / release / name).write_bytes(program)
        sums = f"{'0' * 64}  k3s-airgap-images-{ARCH}.tar\n{_digest(program)}  {name}\n"
        (folder / release / f"sha256sum-{ARCH}.txt").write_text(sums)


def build(site):
    """Lay the sites out in one folder, each as its original is."""
    with tempfile.TemporaryDirectory() as home:

        def gpg(*arguments, input=""):
            line = ["gpg", "--homedir", home, "--batch", *arguments]
            return subprocess.run(line, input=input, check=True, capture_output=True, text=True).stdout

        gpg("--passphrase", "", "--quick-generate-key", "gpuyard tests", "ed25519", "sign")
        kubernetes = site / "kubernetes" / RELEASE.rpartition(".")[0] / "deb"
        driver = site / "driver/debian12" / ("x86_64" if ARCH == "amd64" else "sbsa")
        _repository(gpg, kubernetes, kubernetes / "Release.key", _kubernetes())
        _repository(
            gpg, site / "containerd/debian", site / "containerd/debian/gpg", _containerd(), "bookworm"
        )
        _repository(gpg, site / "toolkit/stable/deb" / ARCH, site / "toolkit/gpgkey", _toolkit())
        _repository(gpg, driver, driver / "3bf863cc.pub", _debian_driver())
        _repository(gpg, site / "ubuntu", site / "ubuntu/key", _ubuntu())
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)
    _k3s(site / "k3s")
