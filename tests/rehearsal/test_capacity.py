"""Whether the untainted nodes hold the pods that the footprints declare."""

import shutil

import pytest

from gpuyard.cli.main import application
from gpuyard.components import capacity
from gpuyard.components.cluster import Bundled
from gpuyard.components.preflight import Needs
from gpuyard.config import StackError, load_file, parse
from support import kubeflow
from support.paths import ROOT, STACKS
from support.stacks import planned, sandbox


def warnings(stack):
    return capacity.check(stack, Needs.of(stack, Bundled()).footprints)


def cpu_pool(cpus, gib, **size):
    return {"cpu": {"cpus": cpus, "memoryGiB": gib, **size}}


def test_a_node_with_too_few_addresses_for_the_platform_is_refused_before_any_resource():
    with pytest.raises(StackError, match=r"gpuyard:kubeflow.components: .* and 29 pods\. .* is kubeflow"):
        planned(load_file(ROOT / "tests/rehearsal/cases/too-many-pods.yaml"))


@pytest.mark.parametrize("command", ["plan", "doctor", "report", "rehearse"])
def test_each_command_takes_such_a_stack_for_invalid(command, tmp_path, monkeypatch):
    file = shutil.copy(ROOT / "tests/rehearsal/cases/too-many-pods.yaml", tmp_path / "Pulumi.dev.yaml")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StackError, match=r"gpuyard:kubeflow\.components"):
        application()([command] if command == "report" else [command, str(file)], standalone_mode=False)


def test_a_cluster_too_small_for_kubeflow_s_components_is_refused():
    small = {"pools": cpu_pool(2, 8), "ray": False}
    with pytest.raises(StackError, match=r"hold 1\.9 CPUs, 7\.4 GiB"):
        warnings(parse(kubeflow.stack(**small)))
    assert warnings(parse(kubeflow.stack(**small, components=["notebooks"]))) == []


def test_a_tight_cluster_is_warned_of_unless_it_can_grow():
    (warning,) = warnings(parse(kubeflow.stack(pools=cpu_pool(4, 12))))
    assert "likely to use" in warning
    assert warnings(parse(kubeflow.stack(pools=cpu_pool(4, 12, min=1, max=2)))) == []


def test_without_an_add_on_that_must_fit_a_shortage_is_a_warning():
    (warning,) = warnings(parse(sandbox(pools=cpu_pool(2, 1), monitoring={"enabled": True})))
    assert warning.startswith("The platform requests")


def test_a_target_s_own_add_on_counts_beside_it():
    needs = Needs.of(load_file(STACKS / "eks-autoscale.yaml"), Bundled())
    assert [pods.name for pods in needs.footprints["the cluster's autoscaler"].pods] == ["cluster-autoscaler"]
    assert "cluster-autoscaler" in {chart.name for chart in needs.charts}


def test_each_node_has_its_own_daemon_set_pods():
    def need(nodes):
        pools = {"system": {"instanceTypes": ["m6i.large"], "count": nodes}}
        stack = parse({"aws:region": "us-east-1", "cluster": {"target": "eks"}, "pools": pools})
        footprints = Needs.of(stack, Bundled()).footprints
        found = capacity.Capacity(footprints, capacity.planned_nodes(stack))
        return sum(found.demand(footprint).pods for footprint in footprints.values())

    assert need(3) - need(1) >= 2 * 4


@pytest.mark.parametrize("name", ["eks-platform", "eks-autoscale", "ec2-k3s"])
def test_the_acceptance_stacks_have_room(name):
    stack = load_file(STACKS / f"{name}.yaml")
    assert capacity.planned_nodes(stack)
    assert warnings(stack) == []
