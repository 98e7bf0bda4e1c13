"""A kind cluster's life under the real engine, with the real kind, on a stand-in workstation.

A sandbox stands in for the API server in its control plane.
"""

import os

import pytest
import yaml

from gpuyard.components.machine.programs import program
from gpuyard.components.sandbox import nodes
from gpuyard.config.pins.kind import KIND
from support.clusters import running_sandbox
from support.stand_ins import command_provider
from support.stand_ins.workstation import FRESH, Workstation, need_mount_namespaces

pytestmark = pytest.mark.engine

CONTROL_PLANE_TAINT = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}


def answers_for(machine, plane, *workers):
    """Make the sandbox the API server of the next cluster that the machine makes."""
    kube = plane.kube()
    for name in ("control-plane", *workers):
        taints = [CONTROL_PLANE_TAINT] if name == "control-plane" else []
        kube.create(
            "/api/v1/nodes", {"metadata": {"name": f"gpuyard-main-{name}"}, "spec": {"taints": taints}}
        )
        status = nodes.node_status({"capacity": {}, "allocatable": {}})["status"]
        kube.patch(f"/api/v1/nodes/gpuyard-main-{name}/status", {"status": status})
    port = kube.server.rpartition(":")[2]
    inside = plane.kubeconfig_path.read_text().replace(kube.server, "https://gpuyard-main-control-plane:6443")
    machine.change(adminConf=inside, apiPort=port)
    return kube


def marks(kube, name):
    node = kube.get(f"/api/v1/nodes/gpuyard-main-{name}")
    taints = [taint["key"] for taint in node["spec"].get("taints", []) if "not-ready" not in taint["key"]]
    return node["metadata"].get("labels", {}), taints


def test_a_workstation_from_first_up_to_destroy(project, tmp_path, data_mirror):
    need_mount_namespaces()
    machine = Workstation(tmp_path / "machine", **FRESH, nodeScriptsRun=True)
    command_provider.install(project)
    own_kubeconfig = tmp_path / "own-kubeconfig"
    own_kubeconfig.write_text("current-context: mine\n")
    project.env |= {
        "PATH": os.pathsep.join([str(machine.bin), str(program(KIND).parent), project.env["PATH"]]),
        "DOCKER_HOST": machine.env["DOCKER_HOST"],
        "KUBECONFIG": str(own_kubeconfig),
    }

    def configure(pool, **cluster):
        rest = {"gpu": {"check": {"enabled": False}}, "metricsServer": {"enabled": False}}
        pools = {"workers": {"count": 2, "gpu": {"count": 1}} | pool}
        return project.configure(
            {"cluster": {"target": "kind", **cluster}, "pools": pools, "mirror": str(data_mirror), **rest}
        )

    refused = configure({}).up(check=False)
    assert refused.returncode and "sudo systemctl restart containerd docker" in refused.output
    assert machine.calls("sudo") == [] and machine.nodes() == {}

    with running_sandbox(tmp_path / "first") as first, running_sandbox(tmp_path / "second") as second:
        kube = answers_for(machine, first, "worker", "worker2")
        output = configure({"labels": {"old": "yes"}, "taints": ["old"]}, configureHost=True).up().output
        assert [machine.devices(f"gpuyard-main-{node}") for node in ("worker", "worker2")] == [
            ["nvidia2"],
            ["nvidia0"],
        ]
        assert marks(kube, "worker2")[1] == ["nvidia.com/gpu", "old"]
        assert marks(kube, "control-plane")[1] == []
        assert project.kube().get("/api/v1/namespaces/nvidia-device-plugin")
        key = yaml.safe_load(project.outputs()["kubeconfig"])["users"][0]["user"]["client-key-data"]
        assert key[40:80] not in output + project.state()
        assert project.changes() == []

        # Labels and taints change in place, and one that someone else set stays.
        node = "/api/v1/nodes/gpuyard-main-worker"
        theirs = {"key": "theirs", "effect": "NoSchedule"}
        kube.patch(node, {"spec": {"taints": [*kube.get(node)["spec"]["taints"], theirs]}})
        made = len(machine.calls("docker run"))
        configure({"labels": {"new": "yes"}}, downloads={"kind": "https://mirror.example.com"}).up()
        labels, taints = marks(kube, "worker")
        assert "new" in labels and "old" not in labels and taints == ["theirs", "nvidia.com/gpu"]
        assert len(machine.calls("docker run")) == made and machine.calls("docker rm") == []

        # Another size shows as a new cluster, and everything is installed in it again.
        replaced = {(kind, name) for op, kind, name in configure({"count": 1}).changes() if op == "replace"}
        assert {
            ("command:local:Command", "main-cluster"),
            ("kubernetes:helm.sh/v3:Release", "main-gpu"),
        } <= replaced
        kube = answers_for(machine, second, "worker")
        project.up()
        assert list(machine.nodes()) == ["gpuyard-main-control-plane", "gpuyard-main-worker"]
        assert machine.devices("gpuyard-main-worker") == ["nvidia2"]
        assert kube.items("/api/v1/namespaces/nvidia-device-plugin/secrets", labelSelector="owner=helm")

    # With the API server gone, too.
    project.destroy()
    assert machine.nodes() == {}
    assert own_kubeconfig.read_text() == "current-context: mine\n"


def test_a_plain_cluster_over_ssh(project, tmp_path, plane):
    machine = Workstation(tmp_path / "machine", cards=[])
    calls = command_provider.install(project)
    answers_for(machine, plane, "worker")
    with machine.over_ssh() as access:
        stack = {"cluster": {"target": "kind", **access}, "metricsServer": {"enabled": False}}
        project.configure(stack | {"pools": {"cpu": {}}}).up()
        assert machine.nodes()["gpuyard-main-control-plane"]["publish"] == ["127.0.0.1:6443:6443/TCP"]
        assert marks(project.kube(), "control-plane")[1] == [CONTROL_PLANE_TAINT["key"]]
        assert {call["host"] for call in calls()} == {"127.0.0.1"}

        # The machine has no card, and that is found before the old cluster is deleted.
        before = machine.nodes()
        refused = project.configure(stack | {"pools": {"gpu": {"gpu": {}}}, "gpu": {"stack": "none"}}).up(
            check=False
        )
        assert refused.returncode and "Install NVIDIA's driver" in refused.output
        assert machine.nodes() == before

        project.destroy()
        assert machine.nodes() == {}
