"""`gpuyard images`, `mirror --for`, and what `doctor` asks of a mirror."""

import json

import pytest
import yaml

from gpuyard.components.helm.charts import helm
from gpuyard.components.images import _named_in, full_name
from support.command_line import gpuyard, write_stack
from support.paths import ROOT, STACKS, full_mirror
from support.stacks import sandbox


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("busybox", "docker.io/library/busybox:latest"),
        ("docker.io/busybox:1", "docker.io/library/busybox:1"),
        ("rayproject/ray:2", "docker.io/rayproject/ray:2"),
        ("localhost:5000/app", "localhost:5000/app:latest"),
        (f"quay.io/a/b@sha256:{'0' * 64}", f"quay.io/a/b@sha256:{'0' * 64}"),
    ],
)
def test_a_name_is_completed_as_a_runtime_would(short, full):
    assert full_name(short) == full


def test_images_are_found_where_operators_are_told_of_them():
    container = {
        "name": "operator",
        "image": "operator",
        "args": [
            "--reloader=quay.io/a/reloader:v1",
            "--docs=https://example.com/a/b:c",
            "--listen=0.0.0.0:80",
        ],
        "env": [{"name": "LAUNCHER", "value": "ghcr.io/a/launcher:2"}],
    }
    objects = [
        {"kind": "Pod", "spec": {"containers": [container, {"name": "istio-proxy", "image": "auto"}]}},
        {"kind": "ConfigMap", "data": {"helper.yaml": "containers:\n- image: busybox:1.37\n"}},
        {"kind": "ClusterPolicy", "spec": {"vgpuManager": {"image": "vgpu-manager"}}},
        {"kind": "CustomResourceDefinition", "spec": {"description": "such as quay.io/an/example:1"}},
    ]
    assert {*_named_in(objects)} == {
        "operator",
        "quay.io/a/reloader:v1",
        "ghcr.io/a/launcher:2",
        "busybox:1.37",
    }


@pytest.mark.contract
def test_the_list_follows_the_stack_and_the_mirror_gets_it_too(tmp_path, data_mirror):
    model = {"chart": str(ROOT / "examples/charts/model"), "namespace": "models"}
    model["values"] = {"pool": "l4", "image": "example.com/ours/vllm:1", "apiKey": {"secure": "v1:AAAA"}}
    ray = {"enabled": True, "gpuImage": "example.com/ours/ray:2"}
    file = write_stack(tmp_path / "Pulumi.dev.yaml", sandbox(ray=ray, charts={"chat": model}))
    refused = gpuyard("images", file)
    assert (refused.returncode, refused.stdout) == (1, "") and "gpuyard mirror" in refused.stderr
    found = json.loads(gpuyard("images", file, "--mirror", data_mirror, "--json").stdout)
    users = {image["name"]: image["usedBy"] for image in found["images"]}
    assert (users["example.com/ours/vllm:1"], users["example.com/ours/ray:2"]) == (["chat"], ["main-ray"])

    folder = tmp_path / "mirror"
    for name in ("kuberay-operator", "metrics-server", "local-path-provisioner", "nvidia-device-plugin"):
        helm("package", str(next(data_mirror.glob(f"{name}-*"))), "--destination", str(folder))
    filled = gpuyard("mirror", folder, "--for", file)
    assert filled.returncode == 0, filled.output
    assert (folder / "images.txt").read_text().splitlines() == list(users)
    hauled = yaml.safe_load((folder / "hauler.yaml").read_text())["spec"]["images"]
    assert [image["name"] for image in hauled] == list(users)


@pytest.mark.upstream
def test_the_full_platforms_list_has_what_its_operators_start():
    mirror = full_mirror("gpu-operator-*", "cluster-autoscaler-*")
    result = gpuyard("images", STACKS / "eks-platform.yaml", "--mirror", mirror)
    assert result.returncode == 0, result.stderr
    repositories = {name.rpartition(":")[0].rpartition("/")[2] for name in result.stdout.split()}
    started = {"proxyv2", "kfp-launcher", "argoexec", "k8s-mig-manager", "prometheus-config-reloader"}
    assert started | {"cert-manager-acmesolver", "prometheus", "ray"} <= repositories
    assert not [name for name in result.stdout.split() if "vgpu" in name or "staging" in name]
