"""Tenants' lives under the real engine, on a real API server.

A second sandbox stands in for the tenants' own API servers. The tests of this module build on each other.
"""

import os
import signal
from pathlib import Path

import pytest
import yaml

from gpuyard.components.addons.tenants.access import TUNNEL, TenantAccessStep
from gpuyard.components.addons.tenants.home import SYNCED_LABEL, TenantHomeStep
from gpuyard.components.addons.tenants.tunnel import tunnel
from gpuyard.components.addons.tenants.work import QUOTA_IN_USE, check_gpu
from gpuyard.components.crds import CRDS
from gpuyard.components.health.gpu_job import check_job
from gpuyard.components.health.gpu_run import BUSY
from gpuyard.components.helm.charts import helm
from gpuyard.components.kube import Kube, KubeError, wait_for
from gpuyard.components.machine import programs
from gpuyard.config import parse
from gpuyard.config.problems import Failure
from support.clusters import make_namespace, place, running_sandbox, set_pools
from support.stand_ins import vcluster
from support.upstream import install_crds

pytestmark = pytest.mark.engine

POOLS = {"cpu": {"count": 1}, "l4": {"count": 1, "gpu": {"count": 3}}}
LAYOUT = parse({"cluster": {"target": "sandbox"}, "pools": POOLS}).layout
TENANTS = {
    "research": {"gpus": 2, "kuberay": True},
    "teaching": {"gpus": 1, "via": "cluster-api"},
    "scratch": {"gpus": 0, "keepData": False},
}


@pytest.fixture(scope="module")
def inner(tmp_path_factory):
    with running_sandbox(tmp_path_factory.mktemp("inner"), LAYOUT) as running:
        yield running


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory, inner):
    folder = vcluster.stand_in_kubectl(tmp_path_factory.mktemp("kubectl"), inner)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
        programs.ensure.cache_clear()
        yield folder
    programs.ensure.cache_clear()


@pytest.fixture(scope="module")
def host(plane):
    set_pools(plane, LAYOUT)
    kube = plane.kube()
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    storage = {"metadata": {"name": "disk", "annotations": default}, "provisioner": "example.com/disk"}
    kube.create("/apis/storage.k8s.io/v1/storageclasses", storage)
    install_crds(kube, "cluster-api-provider-vcluster")
    vcluster.install_stand_in_cluster_crd(kube)
    return kube


@pytest.fixture(scope="module")
def deployed(new_project, plane, host, inner, kubectl, data_mirror, tmp_path_factory):
    mirror = vcluster.stand_in_mirror(data_mirror, tmp_path_factory.mktemp("charts") / "mirror", inner)
    project = new_project()
    project.env["PATH"] = f"{kubectl}{os.pathsep}{project.env['PATH']}"
    base = {
        "cluster": {"target": "existing", "kubeconfig": str(plane.kubeconfig_path), "context": "sandbox"},
        "pools": POOLS,
        "gpu": {"stack": "none"},
        "metricsServer": {"enabled": False},
        "certManager": {"enabled": False},
        "mirror": str(mirror),
    }
    project.with_tenants = lambda tenants: project.configure(base | {"tenants": tenants})
    with vcluster.StandInClusterApi(plane, next(mirror.glob("vcluster-*"))).running():
        project.with_tenants(TENANTS).up()
        yield project


def gpu_pod(gpus):
    return {"containers": [{"name": "c", "image": "x", "resources": {"limits": {"nvidia.com/gpu": gpus}}}]}


def synced(host, tenant, plural, spec):
    """What vCluster would copy to the host."""
    metadata = {"generateName": "synced-", "labels": {SYNCED_LABEL: tenant}}
    path = f"/api/v1/namespaces/tenant-{tenant}/{plural}"
    return f"{path}/{host.create(path, {'metadata': metadata, 'spec': spec})['metadata']['name']}"


def volume_of(host, tenant):
    claim = host.get(f"/api/v1/namespaces/tenant-{tenant}/persistentvolumeclaims/data-{tenant}-0")
    return host.get(f"/api/v1/persistentvolumes/{claim['spec']['volumeName']}")


def check(plane, tenant):
    job = check_job(LAYOUT[1], "gpuyard-check", "python", None)
    props = {"tenant": tenant, "pool": "l4", "gpus": 3, "job": job, "seconds": 120}
    return check_gpu({"kubeconfig": plane.kubeconfig_path.read_text(), **props})


def test_the_gpu_check_and_kuberay_ran_inside_and_a_second_up_has_nothing_to_do(deployed, host, inner):
    tenants = deployed.outputs()["tenants"]
    assert tenants["research"]["gpuCheck"] == tenants["teaching"]["gpuCheck"]
    assert "simulated" in tenants["research"]["gpuCheck"]
    assert inner.kube().get(f"{CRDS}/rayclusters.ray.io") and not host.get(f"{CRDS}/rayclusters.ray.io")
    assert "kuberay-operator" in helm("list", "-A", "--kubeconfig", str(inner.kubeconfig_path))
    assert deployed.changes() == []


def test_the_handed_out_file_opens_its_tunnel_and_nothing_else_on_the_host(deployed):
    config = yaml.safe_load(deployed.outputs()["kubeconfig-research"])
    credentials = [value for user in config["users"] for value in user["user"].values()]
    assert len(credentials) == 3 and not any(value[-60:] in deployed.state() for value in credentials)
    limited = Kube(yaml.safe_dump(config | {"current-context": TUNNEL}))

    def may(verb, resource, name, namespace="tenant-research", subresource=""):
        asked = {"verb": verb, "resource": resource, "subresource": subresource}
        spec = {"resourceAttributes": asked | {"name": name, "namespace": namespace}}
        review = limited.create("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]

    assert may("get", "pods", "research-0") and may("create", "pods", "research-0", subresource="portforward")
    assert not may("create", "pods", "teaching-0", "tenant-teaching", "portforward")
    assert not may("create", "pods", "research-0", subresource="exec")
    assert not may("delete", "resourcequotas", "gpuyard")


def test_a_kubeconfig_that_vcluster_has_renewed_is_due_to_be_read_again(deployed, plane):
    current = deployed.outputs()["kubeconfig-research"]
    server = yaml.safe_load(current)["clusters"][0]["cluster"]["server"]
    state = {"kubeconfig": plane.kubeconfig_path.read_text(), "tenant": "research", "tunnel": True}
    drifted = TenantAccessStep().drifted
    assert not drifted(state | {"server": server, "tenantKubeconfig": current})
    assert drifted(state | {"server": server, "tenantKubeconfig": "an older one"})


def test_a_new_token_shuts_out_the_old_file_and_makes_a_new_one(deployed):
    def opens(text):
        limited = Kube(yaml.safe_dump(yaml.safe_load(text) | {"current-context": TUNNEL}))
        return limited.answers("/api/v1/namespaces/tenant-scratch/pods/scratch-0")

    old = deployed.outputs()["kubeconfig-scratch"]
    assert opens(old)
    (urn,) = [r["urn"] for r in deployed.resources() if r["urn"].endswith(":Secret::main-tenant-scratch")]
    deployed.up("--replace", urn)
    assert opens(deployed.outputs()["kubeconfig-scratch"]) and wait_for(lambda: not opens(old), 60)


def test_the_host_refuses_a_privileged_pod(deployed, host):
    container = {"name": "c", "image": "x", "securityContext": {"privileged": True}}
    with pytest.raises(KubeError, match="violates PodSecurity"):
        synced(host, "research", "pods", {"containers": [container]})


def test_the_host_refuses_a_pod_over_the_quota(deployed, host, plane):
    with pytest.raises(KubeError, match="exceeded quota"):
        synced(host, "scratch", "pods", gpu_pod(1))
    assert place(host, gpu_pod(2), "tenant-research")["spec"]["nodeName"]
    with pytest.raises(KubeError, match=r"exceeded quota.*requests\.nvidia\.com/gpu=2"):
        synced(host, "research", "pods", gpu_pod(1))
    assert check(plane, "research") == QUOTA_IN_USE


def test_the_check_does_not_wait_for_gpus_that_others_hold(deployed, host, plane):
    pod = place(host, gpu_pod(1))
    assert check(plane, "teaching") == BUSY
    host.delete(f"/api/v1/namespaces/default/pods/{pod['metadata']['name']}")


def test_a_tunnel_outlives_kubectl_and_leaves_nothing_behind(deployed, plane, kubectl):
    def newest():
        return int((kubectl / "calls").read_text().splitlines()[-1].split()[0])

    with tunnel(plane.kubeconfig_path.read_text(), "research") as kubeconfig:
        first = newest()
        os.kill(first, signal.SIGKILL)
        assert wait_for(lambda: newest() != first and Kube(kubeconfig.read_text()).answers("/readyz"), 60)
    assert not kubeconfig.parent.exists() and not Path(f"/proc/{newest()}").exists()


def test_a_new_route_is_refused_in_the_preview(deployed):
    changed = TENANTS | {"research": TENANTS["research"] | {"via": "cluster-api"}}
    result = deployed.with_tenants(changed).run("preview", check=False)
    assert result.returncode and "gpuyard:tenants.research.via" in result.output


def test_removal_keeps_volumes_frees_gpus_and_leaves_the_others_alone(deployed, host, inner):
    pod = synced(host, "teaching", "pods", gpu_pod(1))
    service = synced(host, "teaching", "services", {"ports": [{"port": 80}]})
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = synced(host, "teaching", "persistentvolumeclaims", size)
    before, other = (
        volume_of(host, "teaching"),
        host.get("/api/v1/namespaces/tenant-research/pods/research-0"),
    )
    # The simulator would delete a released volume whatever its reclaim policy.
    change = {"metadata": {"annotations": None}, "spec": {"persistentVolumeReclaimPolicy": "Delete"}}
    host.patch(f"/api/v1/persistentvolumes/{before['metadata']['name']}", change)

    deployed.with_tenants({"research": {"gpus": 2}}).up()

    after = volume_of(host, "teaching")
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert after["spec"]["claimRef"]["uid"] != before["spec"]["claimRef"]["uid"]
    assert (after["status"]["phase"], after["spec"]["persistentVolumeReclaimPolicy"]) == ("Bound", "Delete")
    assert host.get(claim) and not host.get(service) and wait_for(lambda: not host.get(pod), 60)
    assert host.get("/api/v1/namespaces/tenant-scratch") is None
    assert host.get("/api/v1/namespaces/tenant-research/pods/research-0") == other
    assert "kuberay-operator" not in helm("list", "-A", "--kubeconfig", str(inner.kubeconfig_path))


def test_a_tenant_comes_back_on_its_volume_by_the_other_route(deployed, host):
    kept = {tenant: volume_of(host, tenant)["metadata"]["uid"] for tenant in ("research", "teaching")}
    deployed.with_tenants({"teaching": {"gpus": 0}}).up()
    assert host.get("/api/v1/namespaces/tenant-teaching/pods/teaching-0")["status"]["phase"] == "Running"
    assert {tenant: volume_of(host, tenant)["metadata"]["uid"] for tenant in kept} == kept


def test_a_namespace_of_someone_else_is_neither_taken_nor_deleted(host, plane):
    props = {"kubeconfig": plane.kubeconfig_path.read_text(), "privileged": False, "keepData": False}
    make_namespace(host, "tenant-theirs")
    with pytest.raises(Failure, match="did not make it"):
        TenantHomeStep().apply(props | {"tenant": "theirs", "owner": "one"}, None)
    TenantHomeStep().apply(props | {"tenant": "ours", "owner": "one"}, None)
    with pytest.raises(Failure, match="in use by one"):
        TenantHomeStep().apply(props | {"tenant": "ours", "owner": "two"}, None)
    for tenant in ("theirs", "ours"):
        TenantHomeStep().remove(props | {"tenant": tenant, "owner": "two"})
        assert host.get(f"/api/v1/namespaces/tenant-{tenant}")["status"]["phase"] == "Active"


def test_a_tenant_that_does_not_start_says_why(host, plane):
    make_namespace(host, "tenant-stuck")
    spec = {"containers": [{"name": "c", "image": "x"}], "nodeSelector": {"no": "such"}}
    pods = "/api/v1/namespaces/tenant-stuck/pods"
    host.create(pods, {"metadata": {"name": "stuck-0"}, "spec": spec})
    assert wait_for(lambda: host.get(f"{pods}/stuck-0")["status"].get("conditions"), 60)
    props = {"kubeconfig": plane.kubeconfig_path.read_text(), "tenant": "stuck", "via": "chart", "seconds": 1}
    with pytest.raises(Failure, match=r"Tenant stuck did not start\. It cannot be scheduled"):
        TenantAccessStep().apply(props, None)
