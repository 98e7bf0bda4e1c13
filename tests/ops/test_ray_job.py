"""`verify`'s job on real Ray with token sign-in, started from our RayCluster's spec, with no real GPU."""

import ctypes.util
import json
import sys

import pytest

from support.ray_processes import DASHBOARD, StandInKubeRay, island
from support.stacks import planned, sandbox

pytestmark = pytest.mark.contract

# It runs where Ray is, and prints what it saw.
CLIENT = f"""
import json, sys
from gpuyard.cli.verification.ray import RayJob
from gpuyard.config.problems import Failure

token = sys.stdin.read()
waiting, on_cpu, on_gpu = (RayJob("{DASHBOARD}", token, name) for name in ("waiting", "cpu", "gpu"))
seen = {{}}
if sys.argv[1] == "no worker":
    try:
        RayJob("{DASHBOARD}", "wrong", "refused").submit(on_gpu=True)
    except Failure as failure:
        seen["wrong token"] = str(failure)
    waiting.submit(on_gpu=True)
    while "Connected to Ray cluster" not in waiting.logs() and not waiting.ends_within(1):
        pass
    seen["ended"] = waiting.ends_within(1)
    waiting.remove()
else:
    for job in (on_cpu, on_gpu):
        job.submit(on_gpu=job is on_gpu)
    for job in (on_cpu, on_gpu):
        assert job.ends_within(600)
        try:
            seen[job.name] = job.verdict()
        except Failure as failure:
            seen[job.name] = f"failed: {{failure}}"
        job.remove()
print(json.dumps(seen))
"""


@pytest.fixture(scope="module")
def ray():
    spec = planned(sandbox(ray={"enabled": True})).one("RayCluster").inputs["spec"]
    # KubeRay takes this from the worker's limits.
    spec["workerGroupSpecs"][1]["rayStartParams"] |= {"num-gpus": "1", "num-cpus": "1"}
    with island() as place:
        cluster = StandInKubeRay(place, spec)
        cluster.start_head()
        yield cluster


def client(ray, case):
    result = ray.place.run(sys.executable, "-c", CLIENT, case, input=ray.token)
    assert [(job["status"], job["message"]) for job in ray.api("/api/jobs/")] == []
    return json.loads(result.stdout)


def test_a_job_that_waits_for_a_gpu_can_be_taken_back(ray):
    seen = client(ray, "no worker")
    assert seen["ended"] is False
    assert seen["wrong token"].startswith("Ray refuses the token")


def test_the_probe_runs_in_a_task_on_the_gpu_worker(ray):
    ray.start_worker("l4")
    seen = client(ray, "worker")
    assert seen["cpu"] == "a task ran on a worker"
    if not ctypes.util.find_library("cuda"):
        assert seen["gpu"].startswith(
            "failed: libcuda.so.1 is not in the container. The pod did not run under"
        )
