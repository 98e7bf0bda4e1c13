"""What the offline report says of everyday edits, on the acceptance stacks and on the examples."""

import pytest

from gpuyard.cli.report.markdown import markdown
from gpuyard.components.changes.hazards import Kind
from support.paths import ROOT, STACKS
from support.report import GONE, config_of, edited, report_on

ACCEPTANCE = ("ec2-k3s", "eks-autoscale", "eks-platform", "k3s-ray-kubeflow", "kind-vcluster", "kubeadm-lab")
NEW_HOSTS = {"gpu": {"count": 1}, "hosts": [{"address": "192.0.2.90", "privateAddress": "198.51.100.90"}]}
NEW_GROUP = {"instanceTypes": ["g6.xlarge"], "min": 0, "max": 2}

# A stack, an edit, and by kind the start of a sentence at the report's top. Notices may be left out.
CASES = [
    ("eks-autoscale", {"pools.aaa": NEW_GROUP | {"zone": "us-east-1f"}}, {}),
    ("eks-autoscale", {"pools.a10g.max": 9, "pools.a10g.min": 1, "pools.system.max": 3}, {}),
    (
        "eks-autoscale",
        {"cluster.allowedCidrs": ["203.0.113.0/24"], "cluster.network.nat": "per-zone"},
        {"access": "Gives access to the Kubernetes API to `203.0.113.0/24`"},
    ),
    ("eks-autoscale", {"pools.a10g.max": 2}, {"restart": "Ends the GPU nodes of pool `a10g`"}),
    ("eks-autoscale", {"pools.a10g": GONE}, {"restart": "Drains and removes the GPU nodes of pool `a10g`"}),
    ("eks-autoscale", {"pools.a10g.diskGiB": 300}, {"restart": "Drains the GPU nodes of pool `a10g`,"}),
    ("eks-autoscale", {"pools.a10g.zone": "us-east-1a"}, {"restart": "Drains and removes the GPU nodes"}),
    (
        "eks-autoscale",
        {"pools.simulator.image.id": "ami-0123456789abcdef1"},
        {"restart": "Drains the GPU nodes of pool `simulator`,"},
    ),
    ("eks-autoscale", {"pools.system.diskGiB": 90}, {"notice": "Drains the nodes of pool `system`"}),
    ("eks-autoscale", {"aws:region": "us-west-2"}, {"cluster": "Destroys the EKS cluster"}),
    ("eks-autoscale", {"cluster.name": "other"}, {"cluster": "Destroys the EKS cluster"}),
    (
        "eks-autoscale",
        {"cluster.network.cidr": "10.9.0.0/16"},
        {"cluster": "Changes `gpuyard:cluster.network`", "refused": "A cluster's VPC"},
    ),
    ("eks-platform", {"pools.aaa": NEW_GROUP, "pools.notebooks.gpu.timeSlicing": 2}, {}),
    ("eks-platform", {"dashboard.enabled": False}, {"notice": "Deletes namespace `headlamp`."}),
    ("eks-platform", {"ray.enabled": False}, {"notice": "Deletes the Ray cluster"}),
    (
        "eks-platform",
        {"monitoring.enabled": False},
        {"data": "Deletes the volumes in namespace `monitoring`"},
    ),
    (
        "eks-platform",
        {"monitoring.storageGiB": 0},
        {"data": "Deletes the oldest metrics", "unknown": "Changes `grafana.persistence"},
    ),
    (
        "eks-platform",
        {"kubeflow.enabled": False},
        {
            "notice": "Removes Kubeflow's `katib`",
            "restart": "Turns off Kubeflow's",
            "access": "Takes a sign-in",
        },
    ),
    (
        "eks-platform",
        {"kubeflow.users": ["ml@example.com"], "kubeflow.deleteData": True},
        {
            "notice": "Removes the Kubeflow user with namespace `kubeflow-data-example-com`",
            "access": "Takes a sign-in",
        },
    ),
    (
        "k3s-ray-kubeflow",
        {"pools.aaa": NEW_HOSTS, "kubeflow.users": ["a@example.com", "ml@example.com"]},
        {"access": "Gives a sign-in to Kubeflow to `a@example.com`"},
    ),
    ("k3s-ray-kubeflow", {"cluster.ssh.user": "other", "cluster.ssh.privateKeyPath": "~/.ssh/other"}, {}),
    (
        "k3s-ray-kubeflow",
        {"pools.rtx3090.hosts": [{"address": "192.0.2.12", "privateAddress": "198.51.100.12"}]},
        {"data": "Wipes worker `192.0.2.11`, with the local volumes"},
    ),
    (
        "k3s-ray-kubeflow",
        {"pools.control.hosts": [{"address": "192.0.2.99", "privateAddress": "198.51.100.99"}]},
        {
            "cluster": "Leaves none",
            "server": "Wipes server `192.0.2.10`",
            "refused": "No server of the cluster",
        },
    ),
    (
        "k3s-ray-kubeflow",
        {
            "pools.control.hosts": [
                {"address": "192.0.2.99", "id": "192.0.2.10", "privateAddress": "198.51.100.10"}
            ]
        },
        {},
    ),
    (
        "k3s-ray-kubeflow",
        {"cluster.target": "kubeadm"},
        {"cluster": "Destroys the cluster", "server": "Wipes server", "data": "Wipes workers"},
    ),
    ("kubeadm-lab", {"pools.gtx1650.hosts": ["192.0.2.2", "192.0.2.21", "192.0.2.22"]}, {}),
    ("k3s", {"pools.servers.hosts": [f"203.0.113.{n}" for n in (1, 2, 11, 12, 13)]}, {}),
    (
        "kubeadm-lab",
        {"pools.gtx1650": GONE, "pools.desks": {"gpu": {"count": 1}, "hosts": ["192.0.2.21", "192.0.2.22"]}},
        {},
    ),
    (
        "kubeadm-lab",
        {"pools.gtx1650.hosts": ["192.0.2.21", {"address": "192.0.2.22", "dead": True}]},
        {"notice": "Drops worker `192.0.2.22` from the cluster, and wipes nothing"},
    ),
    ("kubeadm-lab", {"pools.jetson": GONE}, {"data": "Wipes worker `192.0.2.23`"}),
    (
        "kubeadm-lab",
        {"cluster.podCidr": "10.128.0.0/13"},
        {"cluster": "Changes `gpuyard:cluster.podCidr`", "refused": "gpuyard:cluster.podCidr"},
    ),
    (
        "kubeadm-lab",
        {"pools.gtx1650.taints": ["team=a:NoExecute"]},
        {"restart": "A new taint evicts the pods of pool `gtx1650`"},
    ),
    ("ec2-k3s", {"pools.l4.count": 5, "pools.l4.diskGiB": 500, "pools.control.count": 3}, {}),
    ("ec2-k3s", {"pools.aaa": {"instanceTypes": ["g5.xlarge"], "count": 1, "zone": "us-east-1f"}}, {}),
    ("ec2-k3s", {"cluster.allowedCidrs": ["198.51.100.0/24"]}, {"access": "Gives access to port 22"}),
    ("ec2-k3s", {"pools.l4.count": 1}, {"data": "Wipes worker `l4-2`"}),
    ("ec2-k3s", {"pools.l4.diskGiB": 100}, {"refused": "AWS cannot shrink the disks of `l4-1` and `l4-2`"}),
    (
        "ec2-k3s",
        {"pools.l4.instanceTypes": ["g6.2xlarge"]},
        {"restart": "Stops and starts GPU nodes `l4-1` and `l4-2`"},
    ),
    ("ec2-k3s", {"pools.control.instanceTypes": ["m7g.large"]}, {"server": "Wipes server `control-1`"}),
    (
        "ec2-k3s",
        {"aws:region": "us-west-2"},
        {"cluster": "Leaves none", "server": "Wipes server `control-1`", "data": "Wipes workers"},
    ),
    (
        "ec2-k3s",
        {"cluster.vpcCidr": "10.9.0.0/16"},
        {"cluster": "Changes `gpuyard:cluster.vpcCidr`", "refused": "The VMs are in"},
    ),
    ("kind-vcluster", {"tenants.aaa": {"gpus": 0}, "tenants.research.gpus": 1}, {}),
    (
        "kind-vcluster",
        {"tenants.research": GONE},
        {"tenant": "Removes the virtual cluster of tenant `research`"},
    ),
    ("kind-vcluster", {"tenants.teaching.via": "chart"}, {"refused": "gpuyard:tenants.teaching.via"}),
    ("kind-vcluster", {"pools.workers.count": 4}, {"cluster": "Destroys the kind cluster"}),
    ("kind-vcluster", {"cluster.version": "1.35"}, {"cluster": "Destroys the kind cluster"}),
    ("kind", {"tenants.ci": GONE}, {"tenant": "Destroys the virtual cluster of tenant `ci`"}),
    (
        "k3s",
        {"pools.servers.hosts": ["203.0.113.12", "203.0.113.13", "203.0.113.14"]},
        {"server": "Wipes server `203.0.113.11`"},
    ),
    ("existing", {"pools.h100.gpu.timeSlicing": 2, "pools.general.count": 1}, {}),
    ("existing", {"cluster.context": "other"}, {"cluster": "Moves the stack to another cluster"}),
    ("sandbox", {"pools.a100.gpu.mig": "1g.10gb"}, {"restart": "Changes the MIG layout of pool `a100`"}),
    ("sandbox", {"gpu.values.driver.enabled": True}, {"restart": "May change the NVIDIA driver"}),
]


def stack(name):
    return config_of((STACKS if name in ACCEPTANCE else ROOT / "examples/stacks") / f"{name}.yaml")


def check(report, expected):
    kinds = {hazard.kind for hazard in report.hazards}
    assert kinds - {Kind.NOTICE} == expected.keys() - {Kind.NOTICE}, list(map(str, report.hazards))
    for kind, start in expected.items():
        said = [str(hazard) for hazard in report.hazards if hazard.kind == kind]
        assert any(sentence.startswith(start) for sentence in said), said
        assert start in markdown(report).partition("####")[0]
    assert report.destroys == bool(expected.keys() & {"cluster", "server", "tenant", "data"})


def backwards(value):
    if isinstance(value, dict):
        return {key: backwards(item) for key, item in reversed(value.items())}
    return [backwards(item) for item in reversed(value)] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("name", "edit", "expected"), CASES, ids=[f"{name}:{','.join(edit)}" for name, edit, _ in CASES]
)
def test_an_edit(name, edit, expected):
    report = report_on(stack(name), edited(stack(name), edit))
    assert report.diff.changed
    check(report, expected)


@pytest.mark.parametrize("name", ACCEPTANCE)
def test_reordering_changes_nothing(name):
    report = report_on(stack(name), backwards(stack(name)))
    assert (report.diff.changed, report.hazards) == ([], [])


@pytest.mark.parametrize("name", ACCEPTANCE)
def test_a_label_on_every_pool_destroys_nothing(name):
    labels = {f"pools.{pool}.labels": {"example.com/team": "ml"} for pool in stack(name)["pools"]}
    report = report_on(stack(name), edited(stack(name), labels))
    assert report.diff.changed and not report.destroys and not report.refusals
    # A custom image's nodes get their labels at boot.
    assert bool(report.hazards) == (name == "eks-autoscale")


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("eks-autoscale", "Drains the GPU nodes of pool `a10g`"),
        ("ec2-k3s", "Drains GPU nodes `l4-1` and `l4-2`"),
        ("kubeadm-lab", "Restarts Kubernetes on GPU node `192.0.2.20`"),
    ],
)
def test_an_upgrade_restarts_and_a_downgrade_is_refused(name, start):
    older = edited(stack(name), {"cluster.version": "1.35"})
    check(report_on(older, stack(name)), {"restart": start})
    assert report_on(stack(name), older).refusals


def test_kubeflow_loses_data_only_once_that_is_deployed():
    armed = edited(stack("kubeadm"), {"kubeflow.deleteData": True})
    check(report_on(stack("kubeadm"), armed), {"notice": "From now on"})
    check(
        report_on(armed, edited(armed, {"kubeflow.users": ["teacher@example.com"]})),
        {
            "data": "Deletes the Kubeflow user with namespace `kubeflow-student-example-com`",
            "access": "Takes a sign-in",
        },
    )
    check(
        report_on(armed, edited(armed, {"kubeflow.components": ["notebooks"]})),
        {"data": "Deletes Kubeflow's `katib` and `pipelines`", "restart": "Turns off Kubeflow"},
    )


def test_zones_that_are_no_longer_named_stay():
    named = edited(stack("eks-autoscale"), {"cluster.network.zones": ["us-east-1d", "us-east-1f"]})
    assert not report_on(named, stack("eks-autoscale")).destroys
    assert report_on(stack("eks-autoscale"), named).destroys


def test_a_new_registry_password_restarts_nodes():
    old, new = (
        edited(stack("k3s"), {"cluster.registries": {"example.com": {"username": "ci", "password": text}}})
        for text in ("hunter2", "hunter3")
    )
    report = report_on(old, new)
    check(report, {"restart": "Drains GPU nodes `203.0.113.21` and `203.0.113.22`"})
    assert "hunter" not in markdown(report) + str(report.document())


def test_local_storage_on_eks_goes_with_its_nodes():
    local = edited(stack("eks-autoscale"), {"storage.enabled": True})
    report = report_on(local, edited(local, {"pools.system.diskGiB": 90}))
    check(report, {"data": "Deletes the local volumes on the nodes of pool `system`"})
