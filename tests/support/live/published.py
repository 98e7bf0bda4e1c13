"""Whether what gpuyard pins is still published. `missing_*` give a sentence for each that is not."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import requests

from gpuyard.components.machine.programs import program
from gpuyard.config.pins import hosts, kind
from gpuyard.config.pins.programs import Package

CRANE = Package("crane", "0.21.6", ("crane",), oldest=(0, 20), version_args=("version",))
SITES = {
    "k3s": hosts.K3S_URL,
    "kind": kind.KIND_URL,
    "kubernetes": hosts.KUBERNETES_URL,
    "containerd": hosts.CONTAINERD_URL,
    "toolkit": hosts.TOOLKIT_URL,
    "driver": hosts.DRIVER_URL,
}
SYSTEMS = (("debian", "bookworm"), ("ubuntu", "jammy"), ("ubuntu", "noble"))


def pinned_files(sites=SITES):
    for release in hosts.K3S_RELEASES.values():
        for name in ("k3s", "k3s-arm64", "sha256sum-amd64.txt", "sha256sum-arm64.txt"):
            yield f"{sites['k3s']}/{release}/{name}"
    for architecture in kind.KIND_SHA256:
        yield f"{sites['kind']}/{kind.KIND_RELEASE}/kind-linux-{architecture}"
    for minor in hosts.KUBEADM_RELEASES:
        yield f"{sites['kubernetes']}/v{minor}/deb/Release.key"
    yield from sorted({f"{sites['containerd']}/{system}/gpg" for system, _ in SYSTEMS})
    yield f"{sites['toolkit']}/gpgkey"
    yield f"{sites['driver']}/debian12/x86_64/3bf863cc.pub"


def pinned_packages(sites=SITES):
    """Each as (the address of an apt index, name, how its version starts)."""
    for minor, release in hosts.KUBEADM_RELEASES.items():
        for name in ("kubeadm", "kubectl", "kubelet"):
            yield f"{sites['kubernetes']}/v{minor}/deb/Packages", name, f"{release[1:]}-"
    for system, suite in SYSTEMS:
        index = f"{sites['containerd']}/{system}/dists/{suite}/stable/binary-amd64/Packages"
        yield index, "containerd.io", f"{hosts.CONTAINERD_SERIES}."
    yield f"{sites['toolkit']}/stable/deb/amd64/Packages", "nvidia-container-toolkit", f"{hosts.TOOLKIT}-"
    yield f"{sites['driver']}/debian12/x86_64/Packages", f"nvidia-driver-pinning-{hosts.DRIVER_BRANCH}", ""


def missing_files(urls):
    def ask(url):
        with requests.get(url, stream=True, timeout=60) as answer:
            answer.raise_for_status()

    return _failures(ask, urls)


def missing_packages(packages):
    def ask(package):
        index, name, version = package
        (answer := requests.get(index, timeout=300)).raise_for_status()
        fields = [
            dict(re.findall(r"^(\w+): (.*)", entry, re.MULTILINE)) for entry in answer.text.split("\n\n")
        ]
        if not any(each.get("Package") == name and each["Version"].startswith(version) for each in fields):
            raise OSError("the index does not list it")

    return _failures(ask, packages)


def missing_images(names, launcher=()):
    """Only manifests' headers are asked for, which Docker Hub does not count as pulls."""
    crane = program(CRANE)

    def ask(name):
        result = subprocess.run(
            [*launcher, crane, "digest", name], capture_output=True, text=True, timeout=300
        )
        if result.returncode:
            raise OSError(result.stderr.strip().splitlines()[-1])

    return _failures(ask, names)


def _failures(ask, things):
    def sentence(thing):
        try:
            return ask(thing)
        except OSError as error:
            return f"{thing}: {error}"

    with ThreadPoolExecutor(4) as threads:
        return [found for found in threads.map(sentence, things) if found]
