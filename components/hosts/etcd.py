"""Taking a k3s server out of etcd, through the Kubernetes API, since its host may be dead."""

from ...config.problems import Failure
from ..kube import Kube, Object, is_true, wait_for
from .node_api import NODES, OWNED, annotations

ROLE = "node-role.kubernetes.io/etcd"
REMOVE, REMOVED = "etcd.k3s.cattle.io/remove", "etcd.k3s.cattle.io/removed-node-name"


def removal_refusal(nodes: list[Object], name: str) -> str | None:
    """Why etcd, whose members are these nodes, might not survive the removal of one."""
    staying = {
        node["metadata"]["name"]: node
        for node in nodes
        if node["metadata"]["name"] != name and REMOVED not in annotations(node)
    }
    # A server that was removed, and joined again by itself, comes back without its pool's labels.
    if strays := sorted(other for other, node in staying.items() if OWNED not in annotations(node)):
        return (
            f"etcd has a member that the stack does not: {', '.join(strays)}. Run `sudo gpuyard-uninstall` "
            "there, and then `kubectl delete node`."
        )
    down = sorted(other for other, node in staying.items() if not is_true(node, "Ready"))
    if down and 2 * len(down) >= len(staying):
        return (
            f"Without it etcd would have no quorum, as {', '.join(down)} is not Ready. Bring that back, or "
            "drop it first, in an `up` of its own."
        )
    return None


def leave(kube: Kube, name: str, seconds: int) -> None:
    """Have k3s take the member out while it can still vote: the last but one could not be taken out later."""
    refusal = None

    def has_left() -> bool:
        nonlocal refusal
        node = kube.get(f"{NODES}/{name}")
        if node is None or REMOVED in annotations(node):
            return True
        refusal = removal_refusal(kube.items(NODES, labelSelector=ROLE), name)
        # k3s clears the request when etcd refuses it, as it does just after another member has changed.
        if not refusal and annotations(node).get(REMOVE) != "true":
            kube.patch(f"{NODES}/{name}", {"metadata": {"annotations": {REMOVE: "true"}}})
        return False

    if not wait_for(has_left, seconds, 1):
        cure = refusal or "Check that the other servers are Ready, and see `journalctl -u k3s` on them."
        raise Failure(f"Server {name} has not left etcd after {seconds} seconds. {cure}")
