"""The full vcluster, cert-manager and cluster-api-operator charts, on a sandbox."""

import pytest
import yaml

from gpuyard.components.addons.tenants.cluster_api import cluster_spec
from gpuyard.components.crds import CRDS
from gpuyard.components.kube import is_true, wait_for
from support.paths import full_mirror
from support.stacks import sandbox

pytestmark = [pytest.mark.engine, pytest.mark.upstream]


def test_the_full_charts_install_and_a_removed_tenant_keeps_its_volume(project):
    mirror = full_mirror("vcluster-*", "cert-manager-*", "cluster-api-operator-*", "local-path-provisioner-*")
    tenants = {"research": {"gpus": 1, "pools": ["l4"]}, "teaching": {"gpus": 1, "via": "cluster-api"}}
    base = {"mirror": str(mirror), "gpu": {"stack": "none"}, "metricsServer": {"enabled": False}}
    output = project.configure(sandbox(tenants=tenants, **base)).up().output
    assert "Tenant research is simulated" in output and "Tenant teaching is simulated" in output

    kube, home = project.kube(), "/api/v1/namespaces/tenant-research"
    pod = kube.get(f"{home}/pods/research-0")["spec"]
    assert [container["image"] for container in pod["initContainers"] + pod["containers"]] == [
        "ghcr.io/loft-sh/kubernetes:v1.36.0",
        "ghcr.io/loft-sh/vcluster-oss:0.36.1",
    ]
    assert kube.items(f"{home}/limitranges") == []
    assert kube.items("/apis/operator.cluster.x-k8s.io/v1alpha2/infrastructureproviders")

    project.configure(sandbox(**base)).up()
    assert kube.items(f"{home}/pods") == []
    assert kube.get(f"{home}/persistentvolumeclaims/data-research-0")["status"]["phase"] == "Bound"


def test_cluster_apis_own_crd_takes_our_cluster(request):
    """The file is in config/crd/bases of Cluster API's repository."""
    file = "cluster.x-k8s.io_clusters.yaml"
    crd = yaml.load((full_mirror(file) / file).read_bytes(), yaml.CSafeLoader)
    kube, path = request.getfixturevalue("plane").kube(), f"{CRDS}/{crd['metadata']['name']}"
    kube.apply(path, crd)
    assert wait_for(lambda: is_true(kube.get(path), "Established"), 60)
    cluster = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": "a"}}
    clusters = "/apis/cluster.x-k8s.io/v1beta2/namespaces/default/clusters"
    made = kube.create(clusters, cluster | {"spec": cluster_spec("a")}, fieldValidation="Strict")
    assert made["spec"] == cluster_spec("a")
