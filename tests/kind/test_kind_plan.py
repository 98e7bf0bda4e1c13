import pytest

from gpuyard.config import load_file
from gpuyard.config.pins import kind as pins
from support.paths import ROOT, STACKS
from support.stacks import planned

POOL = {"count": 2, "gpu": {"count": 1}}


def kind(pool=None, name="workers", **cluster):
    return {"cluster": {"target": "kind", **cluster}, "pools": {name: POOL | (pool or {})}}


def triggers(stack):
    return planned(stack).one("Command", "main-cluster").inputs["triggers"]


def test_the_workstation_stack_installs_nothing_until_every_worker_has_its_cards():
    graph = planned(load_file(STACKS / "kind-vcluster.yaml"))
    assert [worker["cards"] for worker in graph.plan.outputs["kind"]["workers"].values()] == [[0], [1], [2]]
    operator = graph.releases["gpu-operator"]
    assert operator.inputs["values"]["driver"] == operator.inputs["values"]["toolkit"] == {"enabled": False}
    steps = [graph.one("KindNodes"), *graph.all("local:Command")]
    assert len(steps) == 7 and all(graph.waits_for(operator, step) for step in steps)
    assert "local-path-provisioner" not in graph.releases
    assert graph.plan.outputs["kubeconfig"] == "[secret]"


def test_without_gpus_it_is_a_plain_cluster_that_runs_ray_and_kubeflow():
    platform = {"ray": {"enabled": True}, "kubeflow": {"enabled": True}}
    graph = planned({"cluster": {"target": "kind"}, "pools": {"cpu": {}}, **platform})
    assert [step.name for step in graph.all("Command")] == ["main-access", "main-cluster", "main-host"]
    assert "nvidia-container-devices" not in graph.one("Command", "main-cluster").inputs["stdin"]
    assert graph.all("RayCluster") and any("kubeflow" in release.name for release in graph.releases.values())
    assert "nvidia-device-plugin" not in graph.releases


def test_the_starter_stack_plans():
    assert planned(load_file(ROOT / "cli/templates/kind.yaml")).all("RayCluster")


def test_gpu_operator_is_kept_off_the_nodes_that_have_no_card():
    stack = kind()
    stack["pools"]["cpu"] = {}
    nodes = planned(stack).one("KindNodes").inputs["nodes"]
    barred = [name for name, marks in nodes.items() if "nvidia.com/gpu.deploy.operands" in marks["labels"]]
    assert barred == ["gpuyard-main-control-plane", "gpuyard-main-worker"]


@pytest.mark.parametrize(
    "edited",
    [
        kind({"count": 3}),
        kind({"cards": [1, 2]}),
        kind({"shareCards": True}),
        kind(version="1.35"),
        kind(nodeImage="example.com/node:v1.36.2"),
        kind(apiPort=7443),
        kind(host="192.0.2.1"),
    ],
)
def test_what_kind_cannot_change_replaces_the_cluster(edited):
    assert triggers(edited) != triggers(kind())


def test_nothing_else_does_not_even_a_new_pin(monkeypatch):
    before = triggers(kind())
    monkeypatch.setitem(pins.NODE_IMAGES, "1.36", "kindest/node:v1.36.9")
    pool = {"labels": {"a": "b"}, "taints": ["c"], "cards": [0, 1], "gpu": {"timeSlicing": 4}}
    assert triggers(kind(pool, name="renamed", configureHost=True, apiAddress="localhost")) == before
