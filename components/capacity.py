"""Whether the untainted nodes have room for the pods that the target and the add-ons declare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..config import Problem, Stack, StackError
from ..config.demand import Demand, total
from ..config.nodes import Node
from ..config.problems import Failure
from .footprint import Footprint, Pods
from .kube import Kube, parse_quantity

SERVER_LABEL = "node-role.kubernetes.io/control-plane"
# Many pods request no memory, and still use some.
UNREQUESTED_MIB = 100

_CURE = "Add or enlarge a pool without taints, or leave something out."


@dataclass(frozen=True)
class Capacity:
    # By the add-on's key.
    footprints: Mapping[str, Footprint]
    # The untainted nodes.
    nodes: Sequence[Node]

    @property
    def room(self) -> Demand:
        return total(Demand(node.pods, node.millicpus, node.mib) for node in self.nodes)

    def demand(self, footprint: Footprint) -> Demand:
        return total(
            pods.demand * (sum(runs_on(pods, node) for node in self.nodes) if pods.on else 1)
            for pods in footprint.pods
        )

    def shortage(self) -> str | None:
        """Why some pods could never be scheduled."""
        demands = {key: self.demand(footprint) for key, footprint in self.footprints.items()}
        need = total(demands.values())
        if need.fits(self.room):
            return None
        key = max(demands, key=lambda key: demands[key].pods)
        return (
            f"The platform requests {need}, and the untainted nodes hold {self.room}. "
            f"The largest part is {key}, with {demands[key]}. {_CURE}"
        )

    def tightness(self) -> str | None:
        """Why pods that can be scheduled may be evicted."""
        footprints = self.footprints.values()
        count = sum(pods.demand.pods for each in footprints for pods in each.pods if not pods.on)
        mib = total(map(self.demand, footprints)).mib + count * UNREQUESTED_MIB
        if mib <= self.room.mib:
            return None
        return (
            f"The platform is likely to use {mib / 1024:.1f} GiB before any pod of yours runs, "
            f"and the untainted nodes have {self.room.mib / 1024:.1f} GiB. {_CURE}"
        )


def runs_on(pods: Pods, node: Node) -> bool:
    """Whether a DaemonSet has a pod on the node."""
    has_gpus = any(name.startswith("nvidia.com/") for name in node.extended)
    return pods.on is not None and {"GPU nodes": has_gpus, "servers": SERVER_LABEL in node.labels}.get(
        pods.on, True
    )


def planned_nodes(stack: Stack) -> list[Node]:
    """The untainted nodes, with each pool at its largest. None where the stack does not tell them all."""
    pools = [pool for pool in stack.layout if pool.is_open]
    if not stack.cluster.makes_nodes or not all(pool.cpus and pool.memory_gib for pool in pools):
        return []
    return [node for pool in pools for node in [*stack.cluster.nodes(stack, pool)[:1]] * pool.max]


def check(stack: Stack, footprints: Mapping[str, Footprint]) -> list[str]:
    """Warnings on the planned nodes. It raises `StackError` if an add-on that must fit does not."""
    if not (nodes := planned_nodes(stack)):
        return []
    capacity = Capacity(footprints, nodes)
    shortage, key = (
        capacity.shortage(),
        next((each.must_fit for each in footprints.values() if each.must_fit), ()),
    )
    if shortage and key:
        raise StackError([Problem(key, shortage)])
    return list(filter(None, [shortage or (capacity.tightness() if key else None)]))


def of_live_nodes(footprints: Mapping[str, Footprint], kubeconfig: str) -> str | None:
    """A warning on the nodes that a cluster has now. None also if it does not answer."""
    try:
        listed = Kube(kubeconfig, timeout=5).items("/api/v1/nodes")
    except Failure:
        # Whatever needs the cluster will say so.
        return None
    nodes = []
    for node in listed:
        if "allocatable" in node["status"] and not any(map(_keeps_off, node["spec"].get("taints") or [])):
            has = {name: parse_quantity(amount) for name, amount in node["status"]["allocatable"].items()}
            extended = {name: int(amount) for name, amount in has.items() if "/" in name and amount}
            sizes = int(has["cpu"] * 1000), int(has["memory"] / 2**20), 0, int(has["pods"])
            nodes.append(Node(*sizes, extended, node["metadata"].get("labels", {})))
    capacity = Capacity(footprints, nodes)
    return capacity.shortage() or capacity.tightness()


def _keeps_off(taint: Mapping[str, str]) -> bool:
    """Kubernetes' own taints, such as not-ready, pass."""
    return taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith("node.kubernetes.io/")
