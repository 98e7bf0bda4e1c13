"""Our picture of a TrainJob's pods, beside the JobSet that Trainer's own code makes of it."""

import json
import subprocess

import pytest

from gpuyard.components.addons.kubeflow import builds, chart
from gpuyard.components.addons.kubeflow.gpu_pods import torch_runtimes
from gpuyard.components.addons.kubeflow.layers import LAYERS
from gpuyard.components.addons.kubeflow.trainer_pods import train_job
from gpuyard.components.health.placement import requested
from gpuyard.components.helm.charts import ChartSource
from gpuyard.config import parse
from support import kubeflow
from support.go_programs import go_program

pytestmark = [pytest.mark.contract, pytest.mark.upstream]

PLACED = {"nodeSelector": {"pool": "a"}, "tolerations": [{"key": "a", "operator": "Exists"}]}
PATCH = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": PLACED}}}}]}
JOBS = {
    "plain": {"trainer": {}},
    "one node": {"trainer": {"numNodes": 1}},
    "sized": {"trainer": {"numNodes": 4, "resourcesPerNode": {"limits": {"nvidia.com/gpu": "2"}}}},
    "without a GPU": {"trainer": {"resourcesPerNode": {"requests": {"cpu": "2"}}}},
    "empty resources": {"trainer": {"numNodes": 2, "resourcesPerNode": {}}},
    "patched": {
        "trainer": {},
        "runtimePatches": [{"manager": "a.b/c", "trainingRuntimeSpec": {"template": {"spec": PATCH}}}],
    },
}


@pytest.fixture(scope="module")
def runtimes():
    """Upstream's, and those that gpuyard makes for its pools."""
    layers = [layer for layer in LAYERS if layer.needed_by == ("trainer",)]
    mirror = ChartSource(str(kubeflow.upstream_mirror()))
    builds.prepare([build for layer in layers for build in layer.builds], mirror)
    found = [
        each for layer in layers for each in chart.selected(layer) if each["kind"] == "ClusterTrainingRuntime"
    ]
    assert any("mpi" in each["spec"]["mlPolicy"] for each in found)
    return [*found, *torch_runtimes(parse(kubeflow.stack()).gpu_pools, None)]


def summary(count, pod):
    return (
        count,
        requested(pod),
        *(pod.get(key) or None for key in ("nodeSelector", "tolerations", "affinity")),
    )


def by_trainer(job, runtime):
    program = go_program("gpuyard/tests/trainer", module="trainer")
    given = json.dumps({"job": job, "runtime": runtime})
    made = json.loads(
        subprocess.run([program], input=given, stdout=subprocess.PIPE, text=True, check=True).stdout
    )
    (job_set,) = [each for each in made if each["kind"] == "JobSet"]
    specs = {
        each["name"]: (each.get("replicas", 1), each["template"]["spec"])
        for each in job_set["spec"]["replicatedJobs"]
    }
    return {
        name: summary(jobs * spec["parallelism"], spec["template"]["spec"])
        for name, (jobs, spec) in specs.items()
    }


@pytest.mark.parametrize("name", JOBS)
def test_trainer_makes_the_pods_that_a_rehearsal_counts(runtimes, name):
    for runtime in runtimes:
        job = {
            "apiVersion": runtime["apiVersion"],
            "kind": "TrainJob",
            "metadata": {"name": "job", "namespace": "default"},
            "spec": {"runtimeRef": {"name": runtime["metadata"]["name"]}, **JOBS[name]},
        }
        sets = train_job(job, lambda *_, found=runtime: found).pod_sets
        ours = {pods.role: summary(pods.count, pods.template["spec"]) for pods in sets}
        assert ours == by_trainer(job, runtime), runtime["metadata"]["name"]
