"""The three drivers' full charts and Kubeflow's manifests, on a sandbox."""

import pytest

from support.paths import full_mirror
from support.stacks import sandbox

pytestmark = [pytest.mark.engine, pytest.mark.upstream]

VOLUMES = {
    "checkpoints": {"efs": {}, "mountPath": "/checkpoints"},
    "datasets": {"s3": {"bucket": "example-datasets"}, "mountPath": "/datasets"},
    "data": {"nfs": {"server": "192.0.2.20", "path": "/srv"}, "mountPath": "/data"},
}


def test_each_driver_is_on_every_node_and_a_users_claims_are_bound(project):
    mirror = full_mirror(
        "aws-efs-csi-driver-*", "aws-mountpoint-*", "csi-driver-nfs-*", "community-distribution-*"
    )
    kubeflow = {"enabled": True, "components": ["notebooks"], "users": ["ann@example.com"]}
    project.configure(sandbox(mirror=str(mirror), volumes=VOLUMES, kubeflow=kubeflow)).up()
    kube, space = project.kube(), "namespaces/kubeflow-ann-example-com"
    ready = {
        each["metadata"]["name"]: each["status"]["numberReady"]
        for each in kube.items("/apis/apps/v1/namespaces/kube-system/daemonsets")
    }
    assert ready == {"efs-csi-node": 2, "s3-csi-node": 2, "csi-nfs-node": 2, "istio-cni-node": 2}
    claims = kube.items(f"/api/v1/{space}/persistentvolumeclaims")
    assert {each["metadata"]["name"]: each["status"]["phase"] for each in claims} == dict.fromkeys(
        VOLUMES, "Bound"
    )
    default = kube.get(f"/apis/kubeflow.org/v1alpha1/{space}/poddefaults/volumes")
    assert {each["mountPath"] for each in default["spec"]["volumeMounts"]} == {
        "/checkpoints",
        "/datasets",
        "/data",
    }
    assert project.changes() == []
