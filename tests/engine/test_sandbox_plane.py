"""The sandbox itself: who may reach it, what it may reach, and what its simulator does."""

import socket
import stat

import psutil
import pytest
import requests

from gpuyard.components.kube import KubeError, wait_for
from gpuyard.config import parse
from support.clusters import place, pool_of, set_pools
from support.stacks import sandbox

pytestmark = pytest.mark.engine

POOLS = {"cpu": {}, "l4": {"min": 0, "max": 2, "gpu": {}}}


@pytest.fixture(scope="module")
def kube(plane):
    set_pools(plane, parse(sandbox(pools=POOLS)).layout)
    return plane.kube()


def connections(plane):
    return [found for daemon in plane.daemons for found in daemon.running().net_connections("inet")]


def pod(**limits):
    return {"containers": [{"name": "c", "image": "none", "resources": {"limits": limits}}]}


def test_it_listens_on_loopback_only_and_turns_strangers_away(plane, kube):
    listening = [found.laddr for found in connections(plane) if found.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening] == ["127.0.0.1"] * 3
    for address in listening:
        url = f"https://127.0.0.1:{address.port}"
        if url == kube.server:
            assert requests.get(f"{url}/api", verify=plane.folder / "ca.crt", timeout=30).status_code == 401
        else:
            with pytest.raises(requests.ConnectionError):
                requests.get(f"{url}/version", verify=plane.folder / "ca.crt", timeout=30)
    assert stat.S_IMODE(plane.kubeconfig_path.stat().st_mode) == 0o600


def test_the_api_server_dials_no_node(kube):
    """A node's proxy goes the same way as that of a pod or a Service, and may have a loopback address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = listener.getsockname()[1]
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        kube.patch("/api/v1/nodes/cpu.1.sandbox/status", {"status": status})
        name = place(kube, pod())["metadata"]["name"]
        with pytest.raises(KubeError, match=r"nowhere\.sock"):
            kube.get(f"/api/v1/namespaces/default/pods/{name}/log")
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_webhook_or_aggregated_api_with_no_pod_blocks_nothing(kube):
    service = {"namespace": "default", "name": "nobody"}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    hook = {"name": "a.example.com", "clientConfig": {"service": service}, "rules": [rule]}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    kube.create(hooks, {"metadata": {"name": "closed"}, "webhooks": [hook]})
    apis = "/apis/apiregistration.k8s.io/v1/apiservices"
    spec = {"service": service, "group": "example.com", "version": "v1", "groupPriorityMinimum": 1}
    kube.create(apis, {"metadata": {"name": "v1.example.com"}, "spec": spec | {"versionPriority": 1}})
    assert wait_for(lambda: kube.get(f"{apis}/v1.example.com") is None, 60)
    assert pool_of(kube, place(kube, pod())) == "cpu"


def test_a_gpu_pod_wakes_one_node_which_goes_when_the_pod_does(kube):
    def gpu_nodes():
        return kube.items("/api/v1/nodes", labelSelector="gpuyard.io/pool=l4")

    assert gpu_nodes() == []
    placed = place(kube, pod(**{"nvidia.com/gpu": "1"}))
    path = f"/api/v1/namespaces/default/pods/{placed['metadata']['name']}"
    assert wait_for(lambda: kube.get(path)["status"]["phase"] == "Running", 60)
    assert (pool_of(kube, placed), len(gpu_nodes())) == ("l4", 1)
    kube.delete(path)
    assert wait_for(lambda: kube.get(path) is None and not gpu_nodes(), 90)


def test_a_claim_is_bound_once_it_has_a_class(kube):
    kube.create(
        "/apis/storage.k8s.io/v1/storageclasses", {"metadata": {"name": "disk"}, "provisioner": "a/b"}
    )
    claims = "/api/v1/namespaces/default/persistentvolumeclaims"
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    kube.create(claims, {"metadata": {"name": "classless"}, "spec": spec})
    kube.create(claims, {"metadata": {"name": "classed"}, "spec": spec | {"storageClassName": "disk"}})
    assert wait_for(lambda: kube.get(f"{claims}/classed")["status"]["phase"] == "Bound", 90)
    assert kube.get(f"{claims}/classless")["status"]["phase"] == "Pending"
