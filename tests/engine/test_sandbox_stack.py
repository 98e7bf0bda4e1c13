"""A sandbox stack through its life, on the real engine, Kubernetes provider and API server.

The tests of this file follow one another.
"""

import copy
import shutil
import subprocess
from base64 import b64decode

import pytest
import yaml

from gpuyard.components.crds import CRDS
from gpuyard.components.kube import KubeError, wait_for
from gpuyard.components.sandbox.control_plane import ControlPlane
from gpuyard.config.pins import charts
from support import processes
from support.clusters import pool_of
from support.tools import kuberay_operator

pytestmark = pytest.mark.engine

RAY_CLUSTER = "/apis/ray.io/v1/namespaces/ray/rayclusters/ray"
PLANTED = "planted-secret-value"
STACK = {
    "cluster": {"target": "sandbox"},
    "pools": {
        "cpu": {"cpus": 4, "memoryGiB": 16},
        "l4": {"cpus": 4, "memoryGiB": 16, "gpu": {"timeSlicing": 2}},
        "a100": {"min": 0, "max": 2, "gpu": {"count": 2}, "taints": ["team=ml:NoExecute"]},
    },
    "gpu": {"stack": "operator"},
    "ray": {"enabled": True},
    "dashboard": {"enabled": True},
}


@pytest.fixture(scope="module")
def mirror(tmp_path_factory, data_mirror):
    return shutil.copytree(data_mirror, tmp_path_factory.mktemp("own") / "mirror")


def configure(project, mirror, **changes):
    project.configure(STACK | {"mirror": str(mirror)} | changes)
    project.set_secret("gpuyard:gpu.values.daemonsets.annotations.key", PLANTED)


@pytest.fixture(scope="module")
def deployed(new_project, mirror):
    project = new_project()
    configure(project, mirror)
    project.first_output = project.up().output
    project.plane = ControlPlane(project.local.folder / "sandboxes/main")
    project.api = project.plane.kube()
    return project


def releases(kube):
    found = kube.items("/api/v1/secrets", labelSelector="owner=helm,status=deployed")
    return {secret["metadata"]["labels"]["name"] for secret in found}


def test_up_installs_every_release_and_says_that_nothing_executes(deployed):
    assert releases(deployed.api) == {
        "gpu-operator",
        "kuberay-operator",
        "headlamp",
        "metrics-server",
        "local-path-provisioner",
    }
    assert "scheduled, not executed" in deployed.first_output
    assert deployed.outputs()["gpuCheck"] == {"l4": "simulated: scheduled, not executed"}


def test_no_secret_is_in_the_output_or_the_state(deployed):
    token = deployed.api.get("/api/v1/namespaces/ray/secrets/ray")["data"]["auth_token"]
    key = yaml.safe_load(deployed.plane.kubeconfig_path.read_text())["users"][0]["user"]["client-key-data"]
    exposed = deployed.first_output + deployed.state()
    for secret in (PLANTED, token, b64decode(token).decode(), key):
        assert secret not in exposed


def test_a_second_up_changes_nothing(deployed):
    deployed.up("--expect-no-changes")
    assert deployed.changes() == []


def test_the_real_crd_takes_our_ray_cluster_under_strict_validation(deployed):
    (inputs,) = [r["inputs"] for r in deployed.resources() if r["type"] == "kubernetes:ray.io/v1:RayCluster"]
    deployed.api.apply(RAY_CLUSTER, inputs, fieldValidation="Strict", dryRun="All")
    misspelt = copy.deepcopy(inputs)
    misspelt["spec"]["autoscalerOptions"]["idleSeconds"] = 1
    with pytest.raises(KubeError, match="idleSeconds"):
        deployed.api.apply(RAY_CLUSTER, misspelt, fieldValidation="Strict", dryRun="All")


def test_the_real_operator_and_scheduler_put_each_pod_on_its_pool(deployed, tmp_path):
    kube = deployed.api
    flags = ["--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"]
    command = [kuberay_operator(), f"--kubeconfig={deployed.plane.kubeconfig_path}", *flags]

    def placed():
        pods = kube.items("/api/v1/namespaces/ray/pods")
        found = sorted((pod["metadata"]["labels"]["ray.io/group"], pool_of(kube, pod) or "") for pod in pods)
        return len(found) == 6 and all(pool for _, pool in found) and found

    # As Ray's autoscaler does, when jobs ask for workers. The groups are a100, cpu and l4.
    scale = [
        {"op": "replace", "path": f"/spec/workerGroupSpecs/{index}/replicas", "value": count}
        for index, count in enumerate((2, 1, 2))
    ]
    kube.patch(RAY_CLUSTER, scale, "application/json-patch+json")
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as operator:
        try:
            found = wait_for(placed, 180)
        finally:
            operator.kill()
    pools = ["a100", "a100", "cpu", "cpu", "l4", "l4"]
    groups = ["a100", "a100", "cpu", "headgroup", "l4", "l4"]
    assert found == list(zip(groups, pools, strict=True)), (tmp_path / "log").read_text()[-3000:]
    assert kube.get("/api/v1/namespaces/ray/services/ray-head-svc")["spec"]["type"] == "ClusterIP"


def test_an_edit_after_autoscaling_replaces_nothing_and_crds_follow_an_upgrade(deployed, mirror):
    newer = shutil.copytree(
        mirror / f"kuberay-operator-{charts.KUBERAY_OPERATOR.version}", mirror / "kuberay-operator"
    )
    (newer / "Chart.yaml").write_text("{apiVersion: v2, name: kuberay-operator, version: 1.99.0}")
    crd = newer / "crds/ray.io_raycronjobs.yaml"
    crd.write_text(
        crd.read_text().replace("  annotations:\n", "  annotations:\n    example.com/new: here\n", 1)
    )
    pools = STACK["pools"] | {"l4": STACK["pools"]["l4"] | {"count": 2}}
    configure(deployed, mirror, pools=pools, ray={"enabled": True, "version": "1.99.0"})
    assert {operation for operation, _, _ in deployed.changes()} == {"update"}
    deployed.up()
    assert (
        deployed.api.get(f"{CRDS}/raycronjobs.ray.io")["metadata"]["annotations"]["example.com/new"] == "here"
    )
    assert len(deployed.api.items("/api/v1/nodes", labelSelector="gpuyard.io/pool=l4")) == 2
    assert deployed.api.get(RAY_CLUSTER)["spec"]["workerGroupSpecs"][2]["maxReplicas"] == 4


def test_killed_processes_come_back_with_everything(deployed):
    before = deployed.api.get(RAY_CLUSTER)["metadata"]["uid"]
    for daemon in deployed.plane.daemons:
        daemon.running().kill()
    assert wait_for(lambda: not processes.naming(deployed.plane.folder), 30)
    deployed.up("--expect-no-changes")
    assert deployed.api.get(RAY_CLUSTER)["metadata"]["uid"] == before
    assert all(daemon.running() for daemon in deployed.plane.daemons)


def test_a_chart_that_goes_missing_stops_up_and_uninstalls_nothing(deployed, mirror):
    chart = mirror / f"headlamp-{charts.HEADLAMP.version}"
    hidden = chart.rename(mirror / "hidden")
    result = deployed.up(check=False)
    hidden.rename(chart)
    assert result.returncode != 0
    assert "has no headlamp-0.45.0.tgz" in result.output
    assert "headlamp" in releases(deployed.api)


def test_a_sandbox_whose_folder_was_deleted_is_made_again(deployed):
    deployed.plane.remove()
    deployed.up()
    assert len(releases(deployed.plane.kube())) == 5
    assert deployed.plane.kube().get(RAY_CLUSTER)


def test_destroy_ends_clean_even_with_the_api_server_gone(deployed):
    deployed.plane.daemons[1].stop()
    deployed.destroy()
    assert deployed.resources() == []
    assert processes.naming(deployed.plane.folder) == []
    assert not deployed.plane.folder.exists()
