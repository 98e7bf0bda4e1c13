"""Elastic Fabric Adapters, AWS's network for training over several nodes, as pods see them."""

from .pools import Pool

EFA_RESOURCE, HUGEPAGES = "vpc.amazonaws.com/efa", "hugepages-2Mi"
# What EFA's installer sets aside on large nodes, and AWS's samples request of it.
NODE_PAGES, POD_HUGEPAGES = 5128, "5120Mi"


def node_resources(adapters: int) -> dict[str, int]:
    return {EFA_RESOURCE: adapters, HUGEPAGES: NODE_PAGES * 2**21}


def has_efa(pool: Pool) -> bool:
    return EFA_RESOURCE in pool.extended


def efa_limits(pool: Pool) -> dict[str, str]:
    """The limits of a pod that takes all of a node's adapters. Empty where the pool has none."""
    return {EFA_RESOURCE: str(pool.extended[EFA_RESOURCE]), HUGEPAGES: POD_HUGEPAGES} if has_efa(pool) else {}
