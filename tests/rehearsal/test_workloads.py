"""The pods that each kind of object has at one time, and what add-ons do to them."""

from copy import deepcopy

import pytest
import yaml

from gpuyard.cli.rehearsal.selection import Selection
from gpuyard.components.addons.kubeflow.gpu_pods import torch_runtimes
from gpuyard.components.addons.kubeflow.trainer_pods import STEP_LABEL
from gpuyard.components.cluster import Bundled
from gpuyard.components.health.placement import requested
from gpuyard.components.preflight import Needs
from gpuyard.components.workloads import workload_of
from gpuyard.config import parse
from gpuyard.config.problems import Failure
from support import kubeflow
from support.paths import ROOT
from support.stacks import sandbox

STACK = parse(kubeflow.stack() | {"monitoring": {"enabled": True}, "tenants": {"lab": {"pools": ["a100"]}}})
FOOTPRINTS = Needs.of(STACK, Bundled()).footprints
OPERATORS = {kind: make for each in FOOTPRINTS.values() for kind, make in each.operators.items()}
TRAINER = "trainer.kubeflow.org/v1alpha1"

TEMPLATE = {"spec": {"containers": [{"name": "node", "image": "x"}]}}
JOB = {"spec": {"parallelism": 4, "template": TEMPLATE}}


def workload(version, kind, spec, others=(), **metadata):
    obj = {"apiVersion": version, "kind": kind, "metadata": {"name": "it", "namespace": "default"} | metadata}
    by_name = {other["metadata"]["name"]: other for other in others}
    return workload_of(obj | {"spec": deepcopy(spec)}, OPERATORS, lambda _, kind, name, ns: by_name.get(name))


def counts(found):
    return {pods.role: pods.count for pods in found.pod_sets}


@pytest.mark.parametrize(
    ("version", "kind", "spec", "expected"),
    [
        ("batch/v1", "Job", {"parallelism": 8, "completions": 3, "template": TEMPLATE}, {"": 3}),
        ("batch/v1", "Job", {"completions": 30, "template": TEMPLATE}, {"": 1}),
        ("batch/v1", "Job", {"parallelism": 0, "template": TEMPLATE}, {"": 0}),
        ("batch/v1", "CronJob", {"jobTemplate": JOB}, {"": 4}),
        ("apps/v1", "Deployment", {"replicas": 2, "template": TEMPLATE}, {"": 2}),
        (
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            {"replicatedJobs": [{"name": "w", "replicas": 2, "template": JOB}]},
            {"w": 8},
        ),
        ("kubeflow.org/v1", "Notebook", {"template": TEMPLATE}, {"": 1}),
        (
            "kubeflow.org/v1beta1",
            "Experiment",
            {"trialTemplate": {"trialSpec": {"apiVersion": "batch/v1", "kind": "Job", **JOB}}},
            {"suggestion": 1, "trial-": 12},
        ),
        ("monitoring.coreos.com/v1", "Prometheus", {"replicas": 2, "shards": 3}, {"prometheus": 6}),
        (TRAINER, "TrainingRuntime", {"template": JOB}, {}),
    ],
)
def test_the_pods_that_an_object_has_at_one_time(version, kind, spec, expected):
    found = workload(version, kind, spec)
    assert (counts(found), found.warnings) == (expected, [])


def test_the_pods_of_a_kind_that_no_add_on_describes_are_called_a_guess():
    spec = {"pytorchReplicaSpecs": {"Worker": {"replicas": 5, "template": TEMPLATE}}}
    found = workload("kubeflow.org/v1", "PyTorchJob", spec)
    assert counts(found) == {"Worker": 5}
    assert "a guess" in found.warnings[0]


def test_a_stopped_notebook_has_no_pod():
    stopped = {"kubeflow-resource-stopped": "2026-01-01T00:00:00Z"}
    assert counts(workload("kubeflow.org/v1", "Notebook", {"template": TEMPLATE}, annotations=stopped)) == {
        "": 0
    }


def test_an_empty_ray_group_is_on_demand_only_under_the_autoscaler():
    groups = [{"groupName": "idle", "template": TEMPLATE}]
    spec = {"headGroupSpec": {"template": TEMPLATE}, "workerGroupSpecs": groups}
    for autoscaled, expected in ((True, "Ray workers"), (False, None)):
        idle = workload("ray.io/v1", "RayCluster", spec | {"enableInTreeAutoscaling": autoscaled}).pod_sets[1]
        assert (idle.count, idle.on_demand) == (0, expected)


def runtime(*jobs, policy=None, **more):
    spec = {"template": {"spec": {"replicatedJobs": list(jobs), **more}}}
    return {"metadata": {"name": "own"}, "spec": spec | ({} if policy is None else {"mlPolicy": policy})}


def step(name, label=None, **more):
    metadata = {"labels": {STEP_LABEL: label}} if label else {}
    return {
        "name": name,
        "template": {"metadata": metadata, "spec": {"template": deepcopy(TEMPLATE)}},
        **more,
    }


def train(runtime, **spec):
    return workload(
        TRAINER, "TrainJob", {"runtimeRef": {"name": runtime["metadata"]["name"]}} | spec, [runtime]
    )


def test_the_example_train_job_is_its_runtime_s_pod_at_its_own_size():
    spec = yaml.safe_load((ROOT / "examples/trainjob/trainjob.yaml").read_text())["spec"]
    spec["trainer"]["numNodes"] = 3
    found = workload(TRAINER, "TrainJob", spec, torch_runtimes(STACK.gpu_pools, None))
    assert (counts(found), found.warnings) == ({"node": 3}, [])
    assert requested(found.pod_sets[0].template["spec"])["nvidia.com/gpu"] == 1


def test_resources_per_node_that_drop_the_runtime_s_gpu_are_warned_of():
    *_, any_pool = torch_runtimes(STACK.gpu_pools, None)
    found = train(any_pool, trainer={"resourcesPerNode": {"requests": {"cpu": "2"}}})
    assert requested(found.pod_sets[0].template["spec"]) == {"cpu": 2}
    assert "Add nvidia.com/gpu to `resourcesPerNode.limits`" in found.warnings[0]
    assert train(any_pool, trainer={"resourcesPerNode": {}}).warnings == []


def test_an_mpi_launcher_that_trains_is_one_of_the_nodes():
    jobs = step("launcher", "trainer"), step("node")
    wanted = {"numNodes": 4, "resourcesPerNode": {"limits": {"nvidia.com/gpu": 2}}}
    found = train(runtime(*jobs, policy={"mpi": {"runLauncherAsNode": True}}), trainer=wanted)
    assert counts(found) == {"launcher": 1, "node": 3}
    assert [requested(pods.template["spec"]) for pods in found.pod_sets] == [{"nvidia.com/gpu": 2}] * 2
    assert counts(train(runtime(*jobs, policy={"mpi": {}}), trainer=wanted)) == {"launcher": 1, "node": 4}


def test_an_initializer_runs_first_and_shares_its_claim_with_the_nodes():
    first = step("dataset-initializer", "dataset-initializer")
    node = step("node", "trainer", dependsOn=[{"name": "dataset-initializer", "status": "Complete"}])
    node["template"]["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [{"name": "data"}]
    claims = [{"templates": [{"metadata": {"name": "data"}, "spec": {}}]}]
    found = train(runtime(first, node, volumeClaimPolicies=claims))
    assert [pods.runs_first for pods in found.pod_sets] == [True, False]
    (volume,), (claim,) = found.pod_sets[1].template["spec"]["volumes"], found.objects
    assert volume["persistentVolumeClaim"]["claimName"] == claim["metadata"]["name"] == "data-it"


def test_a_runtime_patch_changes_only_the_job_that_it_names():
    def patches(name):
        pod = {"nodeSelector": {"a": "b"}, "containers": [{"name": "node", "env": [{"name": "X"}]}]}
        jobs = [{"name": name, "template": {"spec": {"template": {"spec": pod}}}}]
        return [{"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}}]

    own = runtime(step("launcher"), step("node", "trainer"))
    launcher, node = (pods.template["spec"] for pods in train(own, runtimePatches=patches("node")).pod_sets)
    assert (launcher.get("nodeSelector"), node["nodeSelector"]) == (None, {"a": "b"})
    assert node["containers"] == [{"name": "node", "image": "x", "env": [{"name": "X"}]}]
    with pytest.raises(Failure, match="no job named worker"):
        train(own, runtimePatches=patches("worker"))


def test_a_user_s_pod_gets_istio_s_sidecar_unless_it_declines():
    def memory(namespace, **labels):
        found = workload("v1", "Pod", TEMPLATE["spec"], namespace=namespace, labels=labels)
        FOOTPRINTS["kubeflow"].admit(found)
        return requested(found.obj["spec"]).get("memory", 0) / 2**20

    declined = {"sidecar.istio.io/inject": "false"}
    assert [memory(kubeflow.ML), memory(kubeflow.ML, **declined), memory("default")] == [40, 0, 0]


def test_a_tenant_s_pod_is_held_to_its_pools():
    found = workload("v1", "Pod", TEMPLATE["spec"], namespace="tenant-lab")
    FOOTPRINTS["tenant"].admit(found)
    assert found.obj["spec"]["nodeSelector"] == {"gpuyard.io/pool": "a100"}
    assert {each["key"] for each in found.obj["spec"]["tolerations"]} == {"nvidia.com/gpu", "team"}


def selection():
    pools = {"cpu": {}, "l4": {"min": 0, "max": 1, "gpu": {"model": "l4"}}, "wide": {"gpu": {"count": 2}}}
    stack = parse(sandbox(pools=pools))
    nodes = {pool.name: stack.cluster.nodes(stack, pool) for pool in stack.layout}
    return Selection(stack.layout, nodes, ("nvidia.com/",))


def adapted(**spec):
    return spec, list(selection().adapt(spec))


@pytest.mark.parametrize(("gpus", "pools"), [(0, ["cpu"]), (1, ["l4", "wide"]), (2, ["wide"]), (3, [])])
def test_a_pod_that_asks_for_gpus_tolerates_their_taint_without_saying_so(gpus, pools):
    spec = {"containers": [{"resources": {"limits": {"nvidia.com/gpu": gpus} if gpus else {}}}]}
    assert [pool.name for pool in selection().pools_for(spec)] == pools
    assert (selection().why_nowhere(spec) is None) == bool(pools)


def test_a_label_that_only_a_running_node_tells_is_passed_over_and_named():
    spec, (warning,) = adapted(nodeSelector={"nvidia.com/cuda.driver.major": "580", "team": "a"})
    assert spec == {"nodeSelector": {"team": "a"}}
    assert "nvidia.com/cuda.driver.major" in warning


def test_a_discovered_label_is_said_to_wake_no_empty_pool():
    spec, (warning,) = adapted(nodeSelector={"nvidia.com/gpu.product": "NVIDIA-L4"})
    assert spec["nodeSelector"]
    assert "while l4 has no node" in warning


def test_a_node_that_the_stack_does_not_name_is_refused():
    with pytest.raises(Failure, match="give that host a `nodeName`"):
        adapted(nodeName="gpu-a")
