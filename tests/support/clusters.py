"""A sandbox without Pulumi: a real API server and scheduler for a test to use directly."""

from contextlib import contextmanager

from gpuyard.components.kube import condition, wait_for
from gpuyard.components.sandbox import nodes
from gpuyard.components.sandbox.control_plane import ControlPlane
from gpuyard.components.sandbox.resources import NodesStep


@contextmanager
def running_sandbox(folder, pools=()):
    plane = ControlPlane(folder)
    try:
        plane.start()
        set_pools(plane, pools)
        yield plane
    finally:
        plane.remove()


def set_pools(plane, pools):
    NodesStep().apply({"folder": plane.folder, "nodes": nodes.describe(pools)}, None)


def make_namespace(kube, name):
    kube.apply(
        f"/api/v1/namespaces/{name}", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    )
    assert wait_for(lambda: kube.get(f"/api/v1/namespaces/{name}/serviceaccounts/default"), 60)


def place(kube, spec, namespace="default", seconds=60):
    """Create a pod, and return it once it has a node or after `seconds` without one."""
    pods = f"/api/v1/namespaces/{namespace}/pods"
    name = kube.create(pods, {"metadata": {"generateName": "test-"}, "spec": spec})["metadata"]["name"]
    wait_for(lambda: kube.get(f"{pods}/{name}")["spec"].get("nodeName"), seconds, 0.2)
    assert wait_for(lambda: condition(kube.get(f"{pods}/{name}"), "PodScheduled"), 60, 0.2)
    return kube.get(f"{pods}/{name}")


def pool_of(kube, pod):
    """The pool of the node that a pod is on, or None."""
    name = pod["spec"].get("nodeName")
    return name and nodes.annotations(kube.get(f"/api/v1/nodes/{name}"))[nodes.SIMULATED]
