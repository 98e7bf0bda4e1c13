"""How large a Ray worker can be and still fit its node."""

from dataclasses import dataclass

from ....config.addons.ray import RayHead
from ....config.demand import Demand
from ....config.nodes import Node
from ....config.pools import Pool

# Workers leave at least this much of a machine to the kernel, the kubelet and whatever else runs on it.
RESERVED_CPUS, RESERVED_GIB, RESERVED_SHARE = 0.75, 1.5, 0.1
# And at least this much of what is allocatable to DaemonSets.
DAEMON_CPUS, DAEMON_GIB = 0.5, 0.75
# What the autoscaler beside the head asks for.
AUTOSCALER_CPUS, AUTOSCALER_GIB = 0.25, 0.5
# Where a node's size is not known, a worker reserves little and has no limit.
UNKNOWN_CPUS, UNKNOWN_GIB, UNKNOWN_TASKS = 0.5, 1, 4


@dataclass(frozen=True)
class WorkerSize:
    per_node: int
    gpus: int
    millicpus: int
    # The CPUs that Ray may hand to tasks.
    task_cpus: int
    mib: int
    memory_limited: bool


def head_demand(head: RayHead) -> Demand:
    """What the head's pod requests, with the autoscaler in it."""
    return Demand(
        1, int((head.cpus + AUTOSCALER_CPUS) * 1000), int((head.memory_gib / 2 + AUTOSCALER_GIB) * 1024)
    )


def worker_size(pool: Pool, head: RayHead) -> WorkerSize:
    """A worker of a node's whole cards, or of one slice or MIG instance: a process can use only one."""
    shared = pool.gpu is not None and (pool.gpu.mig is not None or pool.gpu.time_slicing > 1)
    per_node = pool.gpu.allocatable if pool.gpu and shared else 1
    gpus = pool.gpu.allocatable // per_node if pool.gpu else 0
    # An untainted node also runs the head, the operators and people's own pods.
    head_cpus, head_gib, share = (
        (head.cpus + AUTOSCALER_CPUS, head.memory_gib / 2 + AUTOSCALER_GIB, 0.5)
        if pool.is_open
        else (0, 0, 1)
    )
    cpus = (_usable_cpus(pool, pool.cpus) - head_cpus) * share if pool.cpus else UNKNOWN_CPUS
    usable = usable_gib(pool)
    gib = UNKNOWN_GIB if usable is None else (usable - head_gib) * share
    tasks = int(pool.cpus * share) if pool.cpus else UNKNOWN_TASKS * (pool.gpu.count if pool.gpu else 1)
    mib = int(gib * 1024 / per_node)
    return WorkerSize(
        per_node=per_node,
        gpus=gpus,
        millicpus=max(int(cpus * 1000 / per_node), 10),
        task_cpus=max(tasks // per_node, 1),
        mib=max(mib, 64),
        # Ray does not even start in less.
        memory_limited=pool.memory_gib is not None and mib >= 1024,
    )


def usable_gib(pool: Pool) -> float | None:
    """The most memory that users' pods should request of one node. None where its size is unknown."""
    if pool.memory_gib is None:
        return None
    return min(pool.memory_gib * (1 - RESERVED_SHARE) - RESERVED_GIB, Node.of(pool).mib / 1024 - DAEMON_GIB)


def _usable_cpus(pool: Pool, cpus: int) -> float:
    return min(cpus * 0.98 - RESERVED_CPUS, Node.of(pool).millicpus / 1000 - DAEMON_CPUS)
