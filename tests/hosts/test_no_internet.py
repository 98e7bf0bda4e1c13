"""Mirrors of every registry, and the lists of what hosts fetch."""

import subprocess
import tomllib
from base64 import b64decode

import pytest
import yaml

from gpuyard.components.artifacts import ContainerImage, Download, Unlisted
from gpuyard.components.clusters import k3s, kubeadm
from gpuyard.components.hosts import registries
from gpuyard.components.machine.programs import program
from gpuyard.config import parse
from gpuyard.config.pins.programs import KUBERNETES_SERVER

CA = "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----"
FIRST, LAST = "https://near", "https://far/v2/all"
LOGIN = {"username": "me", "password": "secret"}


def stack(target="k3s", fallback=True, gpu=None, **cluster):
    listed = {"*": {"mirrors": [FIRST, LAST], "fallback": fallback}, "far": {"ca": CA, **LOGIN}}
    listed |= {"ghcr.io": LOGIN, "quay.io": {"ca": CA}}
    pools = {"all": {"role": "server", "hosts": ["10.0.0.1"], "gpu": gpu}}
    return parse({"cluster": {"target": target, "registries": listed, **cluster}, "pools": pools})


def hosts_files(**keys):
    lines = registries.containerd_hosts(stack("kubeadm", **keys).cluster.registries).splitlines()
    return {name: tomllib.loads(b64decode(text).decode()) for name, text in map(str.split, lines)}


@pytest.mark.parametrize("fallback", [True, False])
def test_k3s_mirrors_also_the_registries_that_have_settings_of_their_own(fallback):
    checked = stack(fallback=fallback)
    written = yaml.safe_load(registries.k3s_registries(checked.cluster.registries))
    assert written["mirrors"] == {name: {"endpoint": [FIRST, LAST]} for name in ("*", "ghcr.io", "quay.io")}
    assert written["configs"].keys() == ({"far", "ghcr.io", "quay.io"} if fallback else {"far"})
    config = k3s.node_config(checked, server=False, gpu=False, wireguard=False)
    assert config.get("disable-default-registry-endpoint", False) is not fallback


def test_containerd_mirrors_every_registry_and_then_tries_the_registry():
    files = hosts_files()
    assert files.keys() == {"_default", "far", "quay.io"}
    for name in ("_default", "quay.io"):
        assert list(files[name]["host"]) == [FIRST, LAST] and "server" not in files[name]


def test_with_no_fallback_the_last_mirror_is_containerds_server():
    files = hosts_files(fallback=False)
    for file in (files["_default"], files["quay.io"]):
        assert (list(file["host"]), file["server"]) == ([FIRST], LAST)
        assert file["override_path"] and file["ca"].endswith("/far.crt")
    assert files["far"].keys() == {"ca"}


def found(target, kind, **keys):
    checked = stack(target.__name__.lower(), **keys)
    return [artifact for artifact in target.artifacts(checked) if isinstance(artifact, kind)]


def test_k3s_lists_its_files_where_hosts_look_and_only_the_images_that_it_runs():
    downloads = found(k3s.K3s, Download, version="1.36", gpu={})
    (binary,) = [download for download in downloads if download.path == "v1.36.6+k3s1/k3s"]
    assert binary.url.endswith("/v1.36.6%2Bk3s1/k3s")
    assert {download.key.rpartition(".")[2] for download in downloads} == {"k3s", "toolkit", "driver"}
    plain, with_ingress = (str(found(k3s.K3s, ContainerImage, packaged=parts)) for parts in ([], ["traefik"]))
    assert "coredns" in plain and "traefik" not in plain and "traefik" in with_ingress


def test_another_k3s_release_says_where_its_images_are_listed():
    assert found(k3s.K3s, ContainerImage, release="v1.36.1+k3s1") == []
    assert "v1.36.1%2Bk3s1/k3s-images.txt" in str(found(k3s.K3s, Unlisted, release="v1.36.1+k3s1"))


@pytest.mark.contract
def test_kubeadm_names_the_images_that_are_listed():
    release = f"v{KUBERNETES_SERVER.version}"
    line = [
        program(KUBERNETES_SERVER, "kubeadm"),
        "config",
        "images",
        "list",
        "--kubernetes-version",
        release,
    ]
    listed = found(kubeadm.Kubeadm, ContainerImage, version=release[1:].rpartition(".")[0], release=release)
    assert {image.name for image in listed} == set(subprocess.check_output(line, text=True).split())
