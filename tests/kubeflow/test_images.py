"""Kubeflow's images: the user's replacements, the list for mirrors, and the default notebook's CUDA."""

import json

import pytest

from gpuyard.components.addons.kubeflow import Kubeflow, fit
from gpuyard.components.artifacts import ContainerImage
from gpuyard.config import parse
from gpuyard.config.pins.kubeflow import CUDA_12_NOTEBOOK, GPU_NOTEBOOKS, TORCH_IMAGE
from gpuyard.config.pins.kubeflow_images import ISTIO_PROXY
from support.stacks import planned, problems, sandbox

DIGEST = "@sha256:" + "a" * 64


def stack(gpu=None, **kubeflow):
    pools = {"cpu": {"count": 2}, "p": {"gpu": gpu or {}}}
    return sandbox(pools=pools, kubeflow={"enabled": True, "users": ["a@example.com"], **kubeflow})


@pytest.mark.parametrize(
    ("images", "stock", "used"),
    [
        ({"docker.io/istio": "r.example/mesh"}, ISTIO_PROXY, "r.example/mesh/proxyv2:1.30.1"),
        ({"istio/proxyv2": "r.example/proxy:2"}, ISTIO_PROXY, "r.example/proxy:2"),
        ({"docker.io": "r.example:5000"}, "mysql:8.4", "r.example:5000/library/mysql:8.4"),
        (
            {"docker.io": "localhost:5000"},
            "chrislusf/seaweedfs:4.00",
            "localhost:5000/chrislusf/seaweedfs:4.00",
        ),
        ({"docker.io": "a.example", "mysql": "b.example/db"}, "mysql:8.4", "b.example/db:8.4"),
        ({"mysql": "mysql:9"}, "mysql:8.4", "mysql:9"),
        ({"mysql:8.4": "mysql:8.4.7"}, "mysql:8.4", "mysql:8.4.7"),
        ({"mysql:8.4": "r.example/mysql"}, "mysql:8.4", "r.example/mysql:8.4"),
        ({"mysql:8.4": f"mysql{DIGEST}"}, "mysql:8.4", f"mysql{DIGEST}"),
        ({"mysql:8.4": "mysql:8.4.7"}, "mysql:8.0", "mysql:8.0"),
    ],
)
def test_the_longest_key_replaces_its_part_of_the_name(images, stock, used):
    assert parse(stack(images=images)).kubeflow.image(stock) == used


@pytest.mark.parametrize(
    ("images", "said"),
    [
        ({"docker.io/istio/proxy": "r.example/p"}, f"Did you mean `{ISTIO_PROXY}`"),
        ({"ghcr.io/kubeflow": "r.example/kubeflow:v1"}, "Remove the tag"),
    ],
)
def test_a_replacement_that_could_not_work_is_refused(images, said):
    (found,) = problems(stack(images=images)).values()
    assert said in found


def test_replacements_reach_the_releases_and_the_list_of_images():
    config = stack(images={"docker.io": "r.example/hub", "ghcr.io": "r.example/gh"})
    releases = {name: release.inputs.get("values") for name, release in planned(config).releases.items()}
    assert releases["kubeflow-istio"]["images"][ISTIO_PROXY] == "r.example/hub/istio/proxyv2:1.30.1"
    assert releases["kubeflow-notebooks"]["settings"]["image"]["value"].startswith("r.example/gh/kubeflow/")
    assert f"r.example/hub/{TORCH_IMAGE}" in json.dumps(releases["kubeflow-trainer-runtimes"]["objects"])
    listed = {each.name for each in Kubeflow.artifacts(parse(config)) if isinstance(each, ContainerImage)}
    assert {"r.example/hub/istio/proxyv2:1.30.1", "r.example/gh/kubeflow/kfp-launcher:2.16.1"} <= listed
    assert not any(name.startswith(("ghcr.io", "docker.io", "mysql")) for name in listed)


def test_only_the_chosen_components_images_are_listed():
    config = stack(components=["notebooks"], notebooks={"images": ["r.example/lab:1"]})
    listed = {each.name for each in Kubeflow.artifacts(parse(config))}
    assert {"r.example/lab:1", ISTIO_PROXY, GPU_NOTEBOOKS[0]} <= listed
    assert not any("katib" in name or "kfp" in name for name in listed)


@pytest.mark.parametrize(
    ("config", "warned"),
    [
        (stack({"model": "v100"}), True),
        (stack({"model": "gtx-1080-ti"}, images={"ghcr.io": "r.example"}), True),
        (stack({"model": "t4"}), False),
        (stack({"model": "v100"}, notebooks={"images": [CUDA_12_NOTEBOOK]}), False),
        (stack({"model": "v100"}, images={GPU_NOTEBOOKS[0]: CUDA_12_NOTEBOOK}), False),
        (stack({"model": "v100"}, components=["pipelines"]), False),
    ],
)
def test_a_declared_card_that_cannot_run_the_default_notebook_gets_a_warning(config, warned):
    assert any("CUDA 13" in each and CUDA_12_NOTEBOOK in each for each in parse(config).warnings()) == warned


@pytest.mark.parametrize(
    ("gpu", "verdict", "said"),
    [
        ({}, "passed on NVIDIA A10, CUDA 12.2", "the driver of pool p lacks. Install 580"),
        ({}, "passed on Tesla V100-SXM2-16GB, CUDA 13.0", "the v100 of pool p cannot run"),
        ({}, "passed on NVIDIA H200, CUDA 13.0", None),
        ({}, "not run: every GPU is in use", None),
        ({"model": "v100"}, "passed on Tesla V100-SXM2-16GB, CUDA 12.2", None),
    ],
)
def test_the_gpu_checks_verdict_shows_a_kept_driver_or_an_undeclared_card(gpu, verdict, said):
    checked = parse(stack(gpu))
    warning = fit.old_cuda(checked, checked.gpu_pools[0], verdict)
    assert said in warning if said else warning is None
