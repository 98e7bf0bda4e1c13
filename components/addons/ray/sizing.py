"""How large a Ray worker can be and still fit its node."""

from dataclasses import dataclass

from ....config.addons.ray import RayHead
from ....config.pools import Pool

# Left to the kernel, the kubelet and the DaemonSets.
RESERVED_CPUS, RESERVED_GIB, RESERVED_SHARE = 0.75, 1.5, 0.1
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


def worker_size(pool: Pool, head: RayHead) -> WorkerSize:
    """One worker takes a node's whole cards, or one slice or MIG instance: a process can use only one."""
    shared = pool.gpu is not None and (pool.gpu.mig is not None or pool.gpu.time_slicing > 1)
    per_node = pool.gpu.allocatable if pool.gpu and shared else 1
    gpus = pool.gpu.allocatable // per_node if pool.gpu else 0
    # An untainted node also runs the head, the operators and people's own pods.
    head_cpus, head_gib, share = (
        (head.cpus + AUTOSCALER_CPUS, head.memory_gib / 2 + AUTOSCALER_GIB, 0.5)
        if pool.is_open
        else (0, 0, 1)
    )
    cpus = _usable(pool.cpus, RESERVED_CPUS + head_cpus, 0.02) * share if pool.cpus else UNKNOWN_CPUS
    gib = (
        _usable(pool.memory_gib, RESERVED_GIB + head_gib, RESERVED_SHARE) * share
        if pool.memory_gib
        else UNKNOWN_GIB
    )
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


def _usable(total: float, fixed: float, share: float) -> float:
    return total * (1 - share) - fixed
