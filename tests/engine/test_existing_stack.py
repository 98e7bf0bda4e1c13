"""The `existing` target, with a sandbox standing in for someone else's cluster."""

import pytest
import yaml

from gpuyard.components.clusters.existing import Existing
from gpuyard.components.kube import wait_for
from gpuyard.config import parse
from support.clusters import make_namespace, set_pools
from support.existing import THEIR_POOLS, stack
from support.paths import full_mirror
from support.stacks import sandbox

pytestmark = pytest.mark.engine

CLASSES = "/apis/storage.k8s.io/v1/storageclasses"


@pytest.fixture(scope="module")
def kube(plane):
    set_pools(plane, parse(sandbox(pools=THEIR_POOLS)).layout)
    return plane.kube()


def names(kube, path, **query):
    return {found["metadata"]["name"] for found in kube.items(path, **query)}


def test_it_adds_what_is_lacking_and_destroy_leaves_what_was_there(
    project, plane, kube, data_mirror, tmp_path
):
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    kube.create(CLASSES, {"metadata": {"name": "theirs", "annotations": default}, "provisioner": "a/b"})
    make_namespace(kube, "ray")
    before = names(kube, "/api/v1/namespaces")
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(plane.kubeconfig_path.read_text())
    project.configure(stack(kubeconfig, data_mirror)).up()
    installed = {r["inputs"]["name"] for r in project.resources() if r["type"].endswith(":Release")}
    assert installed == {"nvidia-device-plugin", "kuberay-operator", "headlamp", "metrics-server"}
    assert names(kube, "/api/v1/nodes", labelSelector="team=ml") == {"cards.1.sandbox"}
    assert project.changes() == []

    # `kubectl config use-context` must not move the stack to another cluster.
    document = yaml.safe_load(kubeconfig.read_text())
    document["contexts"].append(document["contexts"][0] | {"name": "other"})
    kubeconfig.write_text(yaml.safe_dump(document | {"current-context": "other"}))
    refused = project.up(check=False)
    assert refused.returncode != 0
    assert "Set this key to `sandbox`" in refused.output

    project.destroy()
    assert wait_for(lambda: names(kube, "/api/v1/namespaces") == before, 120)
    assert not kube.items("/api/v1/secrets", labelSelector="owner=helm")
    assert not kube.items("/apis/ray.io/v1/rayclusters")
    assert not kube.items("/api/v1/nodes", labelSelector="team=ml")
    assert names(kube, CLASSES) == {"theirs"}
    kube.delete(f"{CLASSES}/theirs")


def test_a_missing_chart_is_an_error_before_anything_changes(project, plane, kube, tmp_path):
    result = project.configure(stack(plane.kubeconfig_path, tmp_path)).up(check=False)
    assert result.returncode != 0
    assert "gpuyard:mirror: Chart headlamp 0.45.0 is not available" in result.output
    assert "Traceback" not in result.output
    assert [resource for resource in project.resources() if resource["custom"]] == []


def test_a_second_device_plugin_is_refused(plane, kube, tmp_path):
    labels = {"app": "theirs"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "none"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    path = "/apis/apps/v1/namespaces/kube-system/daemonsets"
    kube.create(path, {"metadata": {"name": "nvidia-device-plugin-daemonset"}, "spec": spec})
    config = stack(plane.kubeconfig_path, tmp_path)
    (problem,) = Existing.problems(parse(config))
    assert list(Existing.problems(parse(config | {"gpu": {"stack": "none"}}))) == []
    kube.delete(f"{path}/nvidia-device-plugin-daemonset")
    assert str(problem).startswith("gpuyard:gpu.stack: The cluster has a device plugin, kube-system/nvidia-")


def test_up_fails_with_the_cause_when_a_pool_has_no_nodes(project, plane, kube):
    config = {
        "cluster": {"target": "existing", "context": "sandbox"},
        "pools": {"h100": {"nodeSelector": {"accelerator": "h100"}, "gpu": {}}},
        "gpu": {"stack": "none", "check": {"timeoutSeconds": 1}},
        "metricsServer": {"enabled": False},
        "storage": {"enabled": False},
    }
    project.configure(config).set_secret("gpuyard:cluster.kubeconfig", plane.kubeconfig_path.read_text())
    result = project.up(check=False)
    assert result.returncode != 0
    assert "accelerator=h100" in result.output
    assert "Traceback" not in result.output
    assert "client-key-data" not in result.output + project.state()
    project.destroy()


@pytest.mark.upstream
@pytest.mark.parametrize("gpu_stack", ["device-plugin", "operator"])
def test_the_full_charts_install_stay_and_go(project, plane, kube, gpu_stack):
    mirror = full_mirror(
        "gpu-operator-*", "nvidia-device-plugin-*", "kuberay-*", "headlamp-*", "metrics-*", "local-*"
    )
    project.configure(stack(plane.kubeconfig_path, mirror, gpu={"stack": gpu_stack})).up()
    on_the_gpu_node = names(kube, "/api/v1/pods", fieldSelector="spec.nodeName=cards.1.sandbox")
    assert any("node-feature-discovery-worker" in name for name in on_the_gpu_node)
    if gpu_stack == "device-plugin":
        assert any("gpu-feature-discovery" in name for name in on_the_gpu_node)
    assert {pod["status"]["phase"] for pod in kube.items("/api/v1/pods")} <= {"Running", "Succeeded"}
    bindings = kube.items("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings")
    assert not [b for b in bindings if b["roleRef"]["name"] == "cluster-admin" and "headlamp" in str(b)]
    assert names(kube, CLASSES) == {"local-path"}
    assert project.changes() == []
    project.destroy()
    assert wait_for(lambda: not kube.items("/api/v1/pods"), 120)
