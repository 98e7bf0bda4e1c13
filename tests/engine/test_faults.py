"""`gpuyard up` meets faults, and running it again reaches the same end state."""

import json
import random
import shutil
import subprocess

import pytest

from gpuyard.components.kube import wait_for
from gpuyard.components.sandbox.control_plane import ControlPlane
from support import processes
from support.paths import GPUYARD
from support.stacks import sandbox

pytestmark = pytest.mark.engine

# A stand-in for the charts' own workloads, so that Helm has something to wait for and to fail on.
WORKLOAD = """
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.testReplicas | default 1 }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: stand-in, image: none}]}
"""
STACK = sandbox(cluster={"target": "sandbox", "podStartSeconds": 1}, dashboard={"enabled": True})
STEPS = (" creating (0s)", " created (")
# An undisturbed run prints more steps than this.
LAST_STEP = 45
POINTS = sorted(random.Random(8).sample(range(2, LAST_STEP), 10))


@pytest.fixture(scope="module")
def stack(tmp_path_factory, data_mirror):
    mirror = shutil.copytree(data_mirror, tmp_path_factory.mktemp("own") / "mirror")
    for chart in mirror.iterdir():
        (chart / "templates").mkdir()
        (chart / "templates/workload.yaml").write_text(WORKLOAD)
    return STACK | {"mirror": str(mirror)}


def gpuyard(project, command, status=0):
    result = subprocess.run(
        [GPUYARD, command], cwd=project.folder, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def kube_of(project):
    return ControlPlane(project.local.folder / "sandboxes/main").kube()


def end_state(project):
    kube = kube_of(project)
    deployed = kube.items("/api/v1/secrets", labelSelector="owner=helm,status=deployed")
    return {
        "resources": sorted(resource["urn"] for resource in project.resources()),
        "pending": json.loads(project.state())["deployment"].get("pending_operations"),
        "releases": sorted(secret["metadata"]["labels"]["name"] for secret in deployed),
        "ready": sorted(
            (found["metadata"]["name"], found["status"].get("readyReplicas"))
            for found in kube.items("/apis/apps/v1/deployments")
        ),
        "processes": len(processes.naming(project.local.folder)),
    }


@pytest.fixture(scope="module")
def undisturbed(new_project, stack):
    project = new_project().configure(stack)
    gpuyard(project, "up")
    state = end_state(project)
    assert (len(state["releases"]), len(state["ready"]), state["processes"]) == (4, 4, 5)
    gpuyard(project, "down")
    return state


@pytest.mark.parametrize("point", POINTS)
def test_a_killed_up_is_finished_by_the_next(project, stack, undisturbed, point):
    project.configure(stack)
    assert processes.kill_at([GPUYARD, "up", "--verbose"], STEPS, point, cwd=project.folder)
    gpuyard(project, "up")
    assert end_state(project) == undisturbed


def test_a_kill_in_the_middle_of_writing_the_state_loses_nothing(project, stack):
    local = project.configure(stack).local
    before = project.state()
    (side_file,) = local.folder.glob("state/.pulumi/stacks/test/dev.json.attrs")
    side_file.write_bytes(b"")
    assert "checkpoint: EOF" in local.pulumi("stack", "export", capture_output=True).stderr
    lock = local.folder / "state/.pulumi/locks/organization/test/dev/killed.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.write_text('{"pid": 4194305}')
    local.recover()
    assert project.state() == before


def test_a_killed_upgrade_loses_nothing_with_the_users_own_backend(project, stack, undisturbed):
    project.configure(stack).up()
    kube, maps = kube_of(project), "/api/v1/namespaces/kube-system/configmaps"
    before = kube.get(f"{maps}/metrics-server")["metadata"]["uid"]
    slow = {"cluster": {"target": "sandbox", "podStartSeconds": 600}}
    project.configure(stack | slow | {"metricsServer": {"values": {"testReplicas": 2}}})
    command = ["pulumi", "up", "-yf", "-s", "dev", "--config-file", project.local.config_file]
    with subprocess.Popen(command, cwd=project.folder, env=project.env, stdout=subprocess.DEVNULL) as running:
        assert wait_for(lambda: kube.items("/api/v1/secrets", labelSelector="status=pending-upgrade"), 120)
        assert "Another run is at work" in gpuyard(project, "up", status=1)
        processes.kill_family(running.pid)
    project.local.pulumi("cancel", "--yes")
    recovered = subprocess.run(
        [GPUYARD, "recover", "-s", "dev"], cwd=project.folder, env=project.env, capture_output=True, text=True
    )
    assert "kube-system/metrics-server was cut off" in recovered.stdout, recovered.stderr
    project.configure(stack).up()
    assert end_state(project) == undisturbed
    assert kube.get(f"{maps}/metrics-server")["metadata"]["uid"] == before


def test_a_release_that_fails_half_way_is_finished_once_it_is_put_right(project, stack, undisturbed):
    project.configure(stack | {"metricsServer": {"values": {"testReplicas": -1}}})
    assert "spec.replicas" in gpuyard(project, "up", status=1)
    assert kube_of(project).get("/api/v1/namespaces/kube-system/configmaps/metrics-server")
    gpuyard(project.configure(stack), "up")
    assert end_state(project) == undisturbed
