"""Whether the untainted nodes have room for the chosen components of Kubeflow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..demand import Demand, total
from ..pins.kubeflow import DEMANDS

if TYPE_CHECKING:
    from ..stack import Stack

PODS_PER_NODE = 110
# What no pod can have of a node's memory.
KEPT_MIB = 512
# DNS, the network plugin, cert-manager and the operators.
SYSTEM = Demand(10, 400, 400)
# Most of Kubeflow's pods request no memory, and still use some.
UNREQUESTED_MIB = 100

_CURE = "Add or enlarge a pool without taints, or list fewer gpuyard:kubeflow.components."


def planned_room(stack: Stack) -> Demand | None:
    """What the untainted pools hold at their largest. None where the stack does not tell."""
    rooms = []
    for pool in stack.layout:
        if not pool.is_open:
            continue
        if pool.cpus is None or pool.memory_gib is None:
            return None
        node = (PODS_PER_NODE, pool.cpus * 1000, int(pool.memory_gib * 1024) - KEPT_MIB)
        rooms.append(Demand(*(amount * pool.max for amount in node)))
    return total(rooms) if rooms and stack.cluster.makes_nodes else None


def requested(stack: Stack) -> Demand:
    chosen = {*stack.kubeflow.components, *(["dashboard"] if stack.kubeflow.has("dashboard") else [])}
    demands = [SYSTEM, *(DEMANDS[component] for component in chosen)]
    if stack.ray.enabled:
        demands.append(Demand(2, int(stack.ray.head.cpus * 1000), int(stack.ray.head.memory_gib * 512)))
    return total(demands)


def shortage(stack: Stack, room: Demand) -> str | None:
    """Why some pods could never be scheduled."""
    need = requested(stack)
    if need.pods <= room.pods and need.millicpus <= room.millicpus and need.mib <= room.mib:
        return None
    return f"Kubeflow and the other add-ons request {need}, and the untainted nodes hold {room}. {_CURE}"


def tightness(stack: Stack, room: Demand) -> str | None:
    """Why pods that can be scheduled may be evicted."""
    need = requested(stack)
    mib = need.mib + need.pods * UNREQUESTED_MIB
    if mib <= room.mib:
        return None
    return (
        f"Kubeflow and the other add-ons are likely to use {mib / 1024:.1f} GiB before any notebook runs, "
        f"and the untainted nodes have {room.mib / 1024:.1f} GiB. {_CURE}"
    )
