"""Who gains or loses access, and edits that may lead to another account, cluster or zone."""

import pytest

from support.report import GONE, assert_verdict, edited, report_on, report_on_files, write_stack

ADMIN = "arn:aws:iam::111122223333:role/platform"
EKS = {
    "aws:region": "us-east-1",
    "cluster": {"target": "eks", "allowedCidrs": ["203.0.113.0/24"], "logs": ["audit"]},
    "pools": {"system": {"instanceTypes": ["m6i.2xlarge"], "min": 1, "max": 2, "zone": "us-east-1a"}},
    "monitoring": {"enabled": True},
}
BIG = {"cluster": {"target": "sandbox"}, "pools": {"cpu": {"count": 2, "cpus": 16, "memoryGiB": 64}}}
ANN = {"email": "ann@example.com", "namespace": "kubeflow-lab"}
KUBEFLOW = BIG | {"kubeflow": {"enabled": True, "components": ["notebooks"], "users": [ANN]}}
TEAMS = BIG | {"teams": {"nlp": {"members": ["ann@example.com"]}}}
EXISTING = {
    "cluster": {"target": "existing", "kubeconfig": {"secure": "v1:one"}},
    "pools": {"cpu": {"count": 1}},
}
SERVER = {"address": "192.0.2.1", "privateAddress": "10.1.0.1"}
K3S = {"cluster": {"target": "k3s"}, "pools": {"control": {"role": "server", "hosts": [SERVER]}}}

CASES = [
    (EKS, {"cluster.allowedCidrs": GONE}, {"access": "Opens the Kubernetes API to the whole internet."}),
    (EKS, {"cluster.admins": [ADMIN]}, {"access": f"Gives full control of the cluster to `{ADMIN}`"}),
    (
        EKS,
        {"cluster.podRoles": {"ray/default": ["arn:aws:iam::aws:policy/AdministratorAccess"]}},
        {"access": "`AdministratorAccess` to `ray/default`"},
    ),
    (EKS, {"cluster.logs": GONE}, {"data": "Deletes log group"}),
    (EKS, {"aws:profile": "other"}, {"unknown": "Changes `aws:profile`. That may be another account"}),
    (EKS | {"aws:allowedAccountIds": ["111122223333"]}, {"aws:profile": "other"}, {}),
    (EKS, {"aws:defaultTags": {"tags": {"team": "ml"}}, "pulumi:tags": {"team": "ml"}}, {}),
    (EKS | {"storage": {"enabled": True}}, {"pools.system.max": 1}, {"data": "local volumes"}),
    (EKS, {"pools.system.zone": "us-east-1b"}, {"detached": "left in `us-east-1a`"}),
    (edited(EKS, {"monitoring.storageGiB": 0}), {"pools.system.zone": "us-east-1b"}, {}),
    (EKS, {"pools.system.zone": GONE}, {}),
    (EKS, {"monitoring.storageGiB": 10}, {"data": "oldest metrics"}),
    (
        KUBEFLOW,
        {"kubeflow.users": [ANN | {"email": "bob@example.com"}]},
        {"access": "`bob@example.com` inherits namespace `kubeflow-lab` from `ann@example.com`"},
    ),
    (
        KUBEFLOW,
        {"kubeflow.users": ["ann@example.com"]},
        {"detached": "Moves `ann@example.com` to another namespace"},
    ),
    (
        KUBEFLOW,
        {"kubeflow.users": []},
        {"access": "away from `ann@example.com`", "notice": "volumes are kept"},
    ),
    (KUBEFLOW, {"kubeflow.components": ["dashboard"]}, {"restart": "Turns off Kubeflow's `notebooks`"}),
    (KUBEFLOW, {"kubeflow.expose.hostname": "ml.example.com"}, {"access": "from outside the cluster"}),
    (TEAMS, {"teams.nlp.members": ["bob@example.com"]}, {"access": "team `nlp` away from `ann@example.com`"}),
    (TEAMS, {"teams": GONE}, {"restart": "The volumes are kept", "access": "away from `ann@example.com`"}),
    (
        edited(TEAMS, {"teams.nlp.deleteData": True}),
        {"teams": GONE},
        {"data": "namespace of team `nlp`", "restart": "Removes team", "access": "away from"},
    ),
    (
        K3S,
        {"pools.control.hosts": [SERVER | {"privateAddress": "10.1.0.2"}]},
        {"refused": "etcd cannot follow server `192.0.2.1`"},
    ),
]


@pytest.mark.parametrize(("stack", "edit", "expected"), CASES, ids=[",".join(case[1]) for case in CASES])
def test_an_edit(stack, edit, expected):
    assert_verdict(report_on(stack, edited(stack, edit)), expected)


@pytest.mark.parametrize(
    ("edit", "heading", "says"),
    [
        ({"cluster.kubeconfig": {"secure": "v1:two"}}, "", "`gpuyard:cluster.kubeconfig`"),
        ({"cluster.context": "prod"}, "", "`gpuyard:cluster.context`"),
        ({}, "environment: [team/prod]\n", "ESC `environment`"),
    ],
)
def test_what_may_be_another_cluster(edit, heading, says, tmp_path):
    old, new = (
        write_stack(tmp_path / "old.yaml", EXISTING),
        write_stack(tmp_path / "new.yaml", edited(EXISTING, edit)),
    )
    new.write_text(heading + new.read_text())
    assert_verdict(report_on_files(old, new), {"unknown": says})
