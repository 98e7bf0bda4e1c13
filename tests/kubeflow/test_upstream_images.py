"""The images in what Helm renders of the real manifests and the full charts."""

import json
import re

import pytest

from gpuyard.components.addons.gpu import GpuStack
from gpuyard.components.addons.kubeflow import builds, chart
from gpuyard.components.addons.kubeflow.layers import LAYERS
from gpuyard.components.artifacts import ContainerImage, Unlisted
from gpuyard.components.helm.charts import ChartSource
from gpuyard.components.helm.render import render, render_release
from gpuyard.config.pins import charts
from gpuyard.config.pins.kubeflow_images import BY_LAYER, ISTIO_PROXY
from support import kubeflow
from support.paths import full_mirror
from support.stacks import planned, sandbox

pytestmark = pytest.mark.upstream

RETIRED = re.compile(
    r"registry\.istio\.io|gcr\.io/(istio-|kubebuilder|ml-pipeline|google[-_]containers)|k8s\.gcr\.io"
    r"|k8s-staging|\bbitnami/"
)
# A tagged name in a known registry, or whatever a key about an image gives.
NAMED = re.compile(
    r"(?<![\w/.-])(?:[a-z.0-9]+\.io/[\w./-]+:[\w.-]+"
    r"|(?:(?<=[iI]mage\": \")|(?<=IMAGE\": \")|(?<=IMAGE\", \"value\": \"))[\w./-]*[/:][\w.:-]+)"
)


def of_layer(layer, **values):
    objects = render(chart.write(layer), name="x", namespace="x", values=values, kubernetes="1.35")
    text = json.dumps([obj for obj in objects if obj["kind"] != "CustomResourceDefinition"])
    return text.replace("\\n", " ").replace("\\", "")


@pytest.mark.parametrize(
    "layer", [layer for layer in LAYERS if "crds" not in layer.name], ids=lambda each: each.name
)
def test_a_layer_names_the_pinned_images_alone_and_each_can_be_replaced(layer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    builds.prepare(layer.builds, ChartSource(str(kubeflow.upstream_mirror())))
    pinned, text = BY_LAYER.get(layer.name, ()), of_layer(layer)
    assert not RETIRED.search(text)
    assert set(NAMED.findall(text)) == set(pinned)
    if not pinned:
        return
    images = {name: f"mirror.example.io/{name}" + ("" if ":" in name else ":1") for name in pinned}
    # The form's own choices come from the stack, already replaced.
    settings = {"image": {}} if layer.name == "notebooks" else {}
    found = set(NAMED.findall(of_layer(layer, images=images, settings=settings)))
    assert found == {new for name, new in images.items() if "/jupyter-" not in name or "web-app" in name}
    if layer.name == "istio":
        assert text.count(f'"image":"{ISTIO_PROXY}"') == 2


def rendered(config):
    mirror = full_mirror(*(f"{each.name}-*" for each in charts.ALL))
    releases = planned(config | {"mirror": str(mirror)}).releases
    return {name: render_release(release.inputs, kubernetes="1.35") for name, release in releases.items()}


@pytest.mark.parametrize("stack", ["device-plugin", "operator"])
def test_no_chart_names_a_retired_or_staging_registry(stack):
    on = {name: {"enabled": True} for name in ("ray", "dashboard", "monitoring", "certManager")}
    for name, objects in rendered(sandbox(gpu={"stack": stack}, **on)).items():
        text = json.dumps([obj for obj in objects if obj["kind"] != "CustomResourceDefinition"])
        assert not RETIRED.search(text), name


def policy(gpu, **cluster):
    config = {"cluster": {"target": "existing", **cluster}, "pools": {"p": {"gpu": gpu}}}
    objects = rendered(config | {"gpu": {"stack": "operator"}, "storage": {"enabled": False}})["gpu-operator"]
    maps = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "ConfigMap"}
    (found,) = [obj for obj in objects if obj["kind"] == "ClusterPolicy"]
    return found, maps


def test_the_operators_policy_has_the_fixed_plugin_and_names_the_config_maps_of_its_release():
    found, maps = policy({"timeSlicing": 2, "mig": {"3g.40gb": 1, "1g.10gb": 2}})
    spec = found["spec"]
    assert {spec["devicePlugin"]["config"]["name"], spec["migManager"]["config"]["name"]} <= maps
    assert not spec["mig"]
    assert {each.name.rpartition("/")[2] for each in GpuStack.images_started_by(found)} == {
        "gpu-operator:v26.7.0",
        "k8s-device-plugin:v0.20.2",
        "k8s-mig-manager:v0.15.0",
        "dcgm-exporter:4.6.0-4.8.3-distroless",
    }


def test_the_operators_driver_is_listed_as_far_as_its_name_is_known():
    found, _ = policy({"model": "v100"}, driver="operator", toolkit="operator")
    images = list(GpuStack.images_started_by(found))
    assert ContainerImage("nvcr.io/nvidia/cloud-native/k8s-driver-manager:v0.12.0") in images
    (unlisted,) = [each for each in images if isinstance(each, Unlisted)]
    assert "nvcr.io/nvidia/driver:580.173.02 " in unlisted.sentence
