import subprocess
import sys
from itertools import permutations

import pytest

from gpuyard.components import Addon, Platform
from gpuyard.components.planning import record
from gpuyard.config import parse
from support.paths import ROOT
from support.stacks import Graph, planned, sandbox

EVERYTHING = sandbox(ray={"enabled": True}, dashboard={"enabled": True})


@pytest.fixture(scope="module")
def graph():
    return planned(EVERYTHING)


def test_releases_that_do_not_need_each_other_go_side_by_side(graph):
    assert len(graph.releases) == 5
    assert not [pair for pair in permutations(graph.releases.values(), 2) if graph.waits_for(*pair)]


def test_helms_validation_is_off_and_no_older_release_is_upgraded_for_that(graph):
    for release in graph.releases.values():
        assert release.inputs["disableOpenapiValidation"] is True
        assert release.options["ignoreChanges"] == ["disableOpenapiValidation"]


def test_real_dependencies_are_chained(graph):
    plugin, operator = graph.releases["nvidia-device-plugin"], graph.releases["kuberay-operator"]
    assert graph.waits_for(operator, graph.one("ChartCrds"))
    assert graph.waits_for(graph.one("RayCluster"), operator)
    assert graph.waits_for(graph.one("RayCluster"), plugin)
    assert graph.waits_for(graph.one("gpuyard:GpuCheck"), plugin)


def test_everything_in_the_cluster_comes_after_its_nodes_and_its_namespace(graph):
    namespaces = {space.inputs["metadata"]["name"]: space for space in graph.all("v1:Namespace")}
    inside = [resource for resource in graph.plan.resources if resource.type.startswith("kubernetes:")]
    assert len(inside) > 15
    for resource in inside:
        assert graph.waits_for(resource, graph.one("SimulatedNodes"))
        space = resource.inputs.get("namespace") or resource.inputs["metadata"].get("namespace")
        assert space in (None, "kube-system") or graph.waits_for(resource, namespaces[space])


def test_every_release_is_pinned_named_and_awaited(graph):
    for release in graph.releases.values():
        assert release.inputs["version"][-1].isdigit()
        assert release.inputs["timeout"] >= 900
        assert not release.inputs.get("skipAwait")


def test_an_add_on_takes_a_version_and_values():
    gpu = {"stack": "operator", "version": "26.7.1", "values": {"driver": {"version": "580.173.02"}}}
    inputs = planned(sandbox(gpu=gpu)).releases["gpu-operator"].inputs
    assert inputs["version"] == "v26.7.1"
    assert inputs["values"]["driver"] == {"enabled": False, "version": "580.173.02"}


def test_values_of_a_section_that_holds_a_secret_stay_secret():
    stack = parse(sandbox(gpu={"values": {"podAnnotations": {"key": "hunter2"}}}), secrets=[("gpuyard:gpu",)])
    values = planned(stack).releases["nvidia-device-plugin"].inputs["values"]
    assert values["podAnnotations"] == {"key": "[secret]"}


def test_the_dashboard_has_no_standing_rights_and_its_viewer_only_reads(graph):
    assert graph.releases["headlamp"].inputs["values"]["clusterRoleBinding"] == {"create": False}
    roles = {binding.inputs["roleRef"]["name"] for binding in graph.all("ClusterRoleBinding")}
    assert roles == {"view", "gpuyard-cluster-reader"}
    rules = graph.one("v1:ClusterRole", "main-dashboard").inputs["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}


def test_the_basics_can_be_turned_off():
    graph = planned(sandbox(storage={"enabled": False}, metricsServer={"enabled": False}))
    assert list(graph.releases) == ["nvidia-device-plugin"]


def test_outputs_tell_what_to_do_next(graph):
    outputs = graph.plan.outputs
    assert outputs["kubeconfig"] == "[secret]"
    assert outputs["open"]["ray"]["command"] == "kubectl -n ray port-forward service/ray-head-svc 8265:8265"
    assert "create token" in outputs["open"]["dashboard"]["signIn"]
    assert "scheduled, not executed" in outputs["notice"]


def test_reordering_the_stack_changes_nothing(graph):
    reordered = dict(reversed(EVERYTHING.items())) | {"pools": dict(reversed(EVERYTHING["pools"].items()))}
    assert planned(reordered).plan == graph.plan


def test_two_platforms_and_an_add_on_of_ones_own_share_a_program():
    class Team(Addon):
        key = "team"

        @classmethod
        def wanted(cls, stack, bundled):
            return True

        def build(self):
            return [self.namespace("team")]

    both = Graph(record(lambda: [Platform("a", EVERYTHING), Platform("b", EVERYTHING, extra_addons=[Team])]))
    assert [ray.name for ray in both.all("RayCluster")] == ["a-ray", "b-ray"]
    assert both.one("Namespace", "b-team-team").options["provider"].endswith("::b")


def test_a_plan_imports_no_client_or_sdk_that_it_does_not_use():
    script = (
        "import sys; from gpuyard.cli.main import application;"
        "application()(['plan', 'Pulumi.dev.yaml'], standalone_mode=False);"
        "print({'kubernetes', 'pulumi_kubernetes', 'pulumi_aws'} & set(sys.modules))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )
    assert result.stdout.splitlines()[-1] == "{'pulumi_kubernetes'}"
