"""A stand-in for how cluster-autoscaler pictures an empty managed node group, and chooses among groups.

It follows the rules of `buildNodeFromTemplate` and of the priority expander in release 1.36.
"""

import re
from uuid import uuid4

from gpuyard.config.aws.catalogue import instance_types

RESOURCES = "k8s.io/cluster-autoscaler/node-template/resources/"


def template_node(name, group):
    """`group` is a node group's inputs, which are what DescribeNodegroup gives back."""
    first = group["instanceTypes"][0]
    kind = instance_types()[first]
    capacity = {
        "pods": "110",
        "cpu": str(kind.cpus),
        "memory": f"{int(kind.memory_gib * 1024)}Mi",
        # EC2 counts no GPU where an instance has part of a card.
        "nvidia.com/gpu": "0" if first.startswith("g6f.") else str(kind.gpus),
    }
    capacity |= {
        key.removeprefix(RESOURCES): value for key, value in group["tags"].items() if RESOURCES in key
    }
    generic = {"kubernetes.io/arch": kind.arch, "kubernetes.io/os": "linux", "kubernetes.io/hostname": name}
    taints = [
        taint | {"effect": taint["effect"].title().replace("_", "")}
        for taint in group["taints"]
        if taint.get("value")
    ]
    ready = {"type": "Ready", "status": "True"}
    return {
        "metadata": {"name": name, "labels": generic | group["labels"]},
        "spec": {"taints": taints},
        "status": {"capacity": capacity, "allocatable": capacity, "conditions": [ready]},
    }


def preferred(priorities, groups):
    """Of the groups that could take a pod, by pool, those that the expander leaves."""

    def rank(group):
        name = f"eks-{group['nodeGroupNamePrefix']}{'0' * 26}-{uuid4()}"
        return max(
            int(key) for key, patterns in priorities.items() if any(re.search(p, name) for p in patterns)
        )

    return {pool for pool, group in groups.items() if rank(group) == max(map(rank, groups.values()))}
