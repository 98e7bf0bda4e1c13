"""The room on a running cluster's nodes, for a stack that does not give their sizes."""

from ....config import Stack
from ....config.addons.kubeflow_room import shortage, tightness, total
from ....config.pins.kubeflow import Demand
from ....config.problems import Failure


def lack_of_room(stack: Stack, kubeconfig: str) -> str | None:
    from kubernetes.utils import parse_quantity

    from ...kube import Kube

    try:
        nodes = Kube(kubeconfig, timeout=5).items("/api/v1/nodes")
    except Failure:
        # Whatever needs the cluster will say so.
        return None
    sizes = [
        [parse_quantity(node["status"]["allocatable"][key]) for key in ("pods", "cpu", "memory")]
        for node in nodes
        if "allocatable" in node["status"] and not any(map(_keeps_off, node["spec"].get("taints") or []))
    ]
    room = total([Demand(int(pods), int(cpus * 1000), int(memory / 2**20)) for pods, cpus, memory in sizes])
    return shortage(stack, room) or tightness(stack, room)


def _keeps_off(taint: dict[str, str]) -> bool:
    """Kubernetes' own taints, such as not-ready, pass."""
    return taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith("node.kubernetes.io/")
