"""`pulumi destroy` meets faults on someone else's cluster, for which a sandbox stands in."""

import random
import subprocess

import pytest

from gpuyard.components.kube import wait_for
from gpuyard.config import parse
from support import processes
from support.clusters import running_sandbox
from support.existing import THEIR_POOLS, stack
from support.paths import GPUYARD
from support.stacks import sandbox

pytestmark = pytest.mark.engine

STEPS = (" deleting (0s)", " deleted (")
# Each run goes on from the one before, so these are steps after the last kill.
POINTS = random.Random(8).choices(range(2, 8), k=3)


@pytest.fixture
def theirs(tmp_path):
    with running_sandbox(tmp_path / "plane", parse(sandbox(pools=THEIR_POOLS)).layout) as plane:
        yield plane


@pytest.fixture
def deployed(project, theirs, data_mirror):
    project.configure(stack(theirs.kubeconfig_path, data_mirror)).up()
    assert all(traces(theirs.kube()).values())
    return project


def traces(kube):
    return {
        "namespaces": kube.items("/api/v1/namespaces", labelSelector="app.kubernetes.io/part-of=gpuyard"),
        "releases": kube.items("/api/v1/secrets", labelSelector="owner=helm"),
        "ray": kube.items("/apis/ray.io/v1/rayclusters"),
        "labelled": kube.items("/api/v1/nodes", labelSelector="team=ml"),
    }


def assert_nothing_is_left(project, kube):
    assert project.resources() == []
    assert wait_for(lambda: not any(traces(kube).values()), 120), traces(kube)


def test_a_killed_destroy_is_finished_by_the_next(deployed, theirs):
    where = {"cwd": deployed.folder, "env": deployed.env}
    command = ["pulumi", "destroy", "-yf", "-s", "dev", "--config-file", deployed.local.config_file]
    for point in POINTS:
        assert processes.kill_at(command, STEPS, point, **where)
        for side_file in deployed.local.folder.glob("state/**/*.attrs"):
            if not side_file.stat().st_size:
                side_file.unlink()
        deployed.local.pulumi("cancel", "--yes")
        subprocess.run([GPUYARD, "recover", "-s", "dev"], **where, check=True)
    deployed.destroy()
    assert_nothing_is_left(deployed, theirs.kube())


def test_destroy_forgets_nothing_while_the_api_server_is_down_and_ends_once_it_is_back(deployed, theirs):
    theirs.stop()
    refused = deployed.destroy(check=False)
    assert refused.returncode != 0
    assert "unreachable" in refused.output
    theirs.start()
    deployed.destroy()
    assert_nothing_is_left(deployed, theirs.kube())


def test_a_cluster_that_is_gone_for_good_is_forgotten_only_when_asked(deployed, theirs):
    theirs.remove()
    assert deployed.destroy(check=False).returncode != 0
    deployed.env["PULUMI_K8S_DELETE_UNREACHABLE"] = "true"
    deployed.run("refresh", "--yes", "--skip-preview")
    deployed.destroy()
    assert deployed.resources() == []
