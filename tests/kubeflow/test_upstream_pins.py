"""What gpuyard says of the release before it has it, against the release itself."""

import json

import pytest
import yaml
from kubernetes.utils import parse_quantity

from gpuyard.components.addons.kubeflow import builds, chart
from gpuyard.components.addons.kubeflow.form import form_settings
from gpuyard.components.addons.kubeflow.layers import LAYERS
from gpuyard.components.addons.kubeflow.menu import menu_settings
from gpuyard.components.helm.charts import ChartSource
from gpuyard.components.helm.render import render
from gpuyard.config import parse
from gpuyard.config.demand import total
from gpuyard.config.pins import kubeflow as pins
from support import kubeflow

pytestmark = pytest.mark.upstream

SIDECAR_MILLICPUS, SIDECAR_MIB = 10, 40


@pytest.fixture(scope="module")
def built():
    """Upstream's objects before any patch, by layer."""
    every = [build for layer in LAYERS for build in layer.builds]
    builds.prepare(every, ChartSource(str(kubeflow.upstream_mirror())))
    return {layer.name: chart.selected(layer) for layer in LAYERS}


def document(objects, key):
    (text,) = [found["data"][key] for found in objects if key in found.get("data", {})]
    return yaml.safe_load(text)


def demand(workload):
    template = workload["spec"]["template"]
    metadata = template["metadata"].get("annotations", {}) | template["metadata"]["labels"]
    meshed = (
        workload["metadata"]["namespace"].startswith("kubeflow")
        and metadata.get("sidecar.istio.io/inject") != "false"
    )
    requests = [box.get("resources", {}).get("requests", {}) for box in template["spec"]["containers"]]
    cpus, memory = (sum(parse_quantity(r.get(key, 0)) for r in requests) for key in ("cpu", "memory"))
    one = pins.Demand(
        1, int(cpus * 1000) + meshed * SIDECAR_MILLICPUS, int(memory / 2**20) + meshed * SIDECAR_MIB
    )
    return total([one] * workload["spec"].get("replicas", 1))


def test_the_pinned_demands_are_what_the_pods_request(built):
    def of(component):
        objects = [
            found for layer in LAYERS if layer.needed_by == (component,) for found in built[layer.name]
        ]
        return total([demand(o) for o in objects if o["kind"] in ("Deployment", "StatefulSet", "DaemonSet")])

    assert {component: of(component) for component in pins.DEMANDS} == pins.DEMANDS


def test_the_pinned_images_are_upstreams(built):
    form = document(built["notebooks"], "spawner_ui_config.yaml")["spawnerFormDefaults"]
    assert {*pins.GPU_NOTEBOOKS, *pins.CPU_NOTEBOOKS} == set(form["image"]["options"])
    (torch,) = [
        found for found in built["trainer-runtimes"] if found["metadata"]["name"] == "torch-distributed"
    ]
    assert f'"{pins.TORCH_IMAGE}"' in json.dumps(torch)


def test_the_menus_links_are_upstreams(built):
    def links(items):
        return {
            link for item in items for link in (links(item["items"]) if "items" in item else [item["link"]])
        }

    for name, items in menu_settings(parse(kubeflow.stack()).kubeflow).items():
        assert links(items) <= links(document(built["dashboard"], "links")[name])


def test_splitting_a_build_loses_no_object_and_repeats_none(built):
    def identities(objects):
        return sorted((o["kind"], o["metadata"].get("namespace", ""), o["metadata"]["name"]) for o in objects)

    whole = [found for build in {b for layer in LAYERS for b in layer.builds} for found in build.objects()]
    assert identities(found for objects in built.values() for found in objects) == identities(whole)


def test_no_page_is_served_before_the_gateway_layer(built):
    routes = [found for objects in built.values() for found in objects if found["kind"] == "VirtualService"]
    gateways = {name.removeprefix("kubeflow/") for route in routes for name in route["spec"]["gateways"]}
    assert gateways == {found["metadata"]["name"] for found in built["gateway"] if found["kind"] == "Gateway"}


@pytest.mark.parametrize("minutes", [None, 60])
def test_idle_notebooks_are_stopped_only_when_asked(built, minutes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stack = parse(kubeflow.stack(notebooks={"idleMinutes": minutes}))
    values = {"settings": form_settings(stack.kubeflow.notebooks, stack.layout, [])}
    location = chart.write(next(layer for layer in LAYERS if layer.name == "notebooks"))
    objects = render(location, name="notebooks", namespace="x", values=values, kubernetes="1.36")
    (controller,) = [
        found for found in objects if found["metadata"]["name"] == "notebook-controller-deployment"
    ]
    env = {each["name"]: each for each in controller["spec"]["template"]["spec"]["containers"][0]["env"]}

    def value(name):
        source = env[name].get("valueFrom", {}).get("configMapKeyRef")
        maps = {found["metadata"]["name"]: found.get("data") for found in objects}
        return maps[source["name"]][source["key"]] if source else env[name]["value"]

    assert (value("ENABLE_CULLING"), value("CULL_IDLE_TIME")) == (
        ("true", "60") if minutes else ("false", "1440")
    )
