"""A pool's node as Kubernetes sees it: its labels, and what pods can have of it.

The sandbox, the autoscaler's hints, Ray's sizes and the capacity check all read this one description.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from .demand import Demand
from .pools import Gpu, Pool

# Taken where the stack gives no size. CPUs and memory are for each card, if there are any.
DEFAULT_CPUS, DEFAULT_GIB, DEFAULT_DISK_GIB, DEFAULT_PODS = 8, 32, 200, 110
# What firmware and the kernel keep: a line through EKS nodes of 4 GiB and of 1 TiB.
KERNEL_SHARE, KERNEL_MIB = 0.031, 261

HOSTNAME_LABEL = "kubernetes.io/hostname"
INSTANCE_TYPE_LABEL = "node.kubernetes.io/instance-type"
ZONE_LABEL = "topology.kubernetes.io/zone"


@dataclass(frozen=True)
class Node:
    """A node's allocatable room: the kernel's and the kubelet's parts are off, and DaemonSets' are not."""

    millicpus: int
    mib: int
    disk_mib: int
    pods: int
    # GPUs, network devices and hugepages (in bytes), by resource name.
    extended: Mapping[str, int] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    # The labels that feature discovery adds once the node runs.
    discovered: Mapping[str, str] = field(default_factory=dict)
    # Its name in Kubernetes, where the stack fixes one.
    name: str | None = None

    @classmethod
    def of(cls, pool: Pool) -> "Node":
        """What all of a pool's nodes have. `ClusterSettings.nodes` adds the labels of the target."""
        cards, reserved = pool.gpu.count if pool.gpu else 1, pool.reserved
        machine_mib = (pool.memory_gib or DEFAULT_GIB * cards) * 1024
        huge_mib = sum(size for name, size in pool.extended.items() if name.startswith("hugepages-")) >> 20
        disk_mib = (pool.disk_gib or DEFAULT_DISK_GIB) * 1024
        platform = {"kubernetes.io/os": "linux", "kubernetes.io/arch": pool.arch or "amd64"}
        return cls(
            millicpus=(pool.cpus or DEFAULT_CPUS * cards) * 1000 - reserved.millicpus,
            mib=max(round(machine_mib * (1 - KERNEL_SHARE)) - KERNEL_MIB - reserved.mib - huge_mib, 0),
            disk_mib=int(disk_mib * (1 - reserved.disk_share)) - reserved.disk_mib,
            pods=pool.max_pods or DEFAULT_PODS,
            extended={**(pool.gpu.resources if pool.gpu else {}), **pool.extended},
            labels={**platform, **{f"beta.{key}": value for key, value in platform.items()}, **pool.labels},
            discovered=_discovered(pool.gpu) if pool.gpu else {},
        )

    def labelled(self, labels: Mapping[str, str]) -> "Node":
        return replace(self, labels={**labels, **self.labels})

    def less(self, taken: Demand) -> "Node":
        left = self.millicpus - taken.millicpus, self.mib - taken.mib, self.pods - taken.pods
        return replace(self, millicpus=max(left[0], 0), mib=max(left[1], 0), pods=max(left[2], 0))

    @property
    def allocatable(self) -> dict[str, str]:
        """As a Node's status spells it."""
        return {
            "cpu": f"{self.millicpus}m",
            "memory": f"{self.mib}Mi",
            "ephemeral-storage": f"{self.disk_mib}Mi",
            "pods": str(self.pods),
            **{name: str(amount) for name, amount in self.extended.items()},
        }


def _discovered(gpu: Gpu) -> dict[str, str]:
    """Those of feature discovery's labels that follow from the stack. A Jetson's GPU is not on PCI."""
    if gpu.is_jetson:
        return {}
    shared = gpu.time_slicing > 1
    profile = gpu.layout.instances[0][0] if gpu.layout and not gpu.is_mixed else None
    labels = {
        "feature.node.kubernetes.io/pci-10de.present": "true",
        "nvidia.com/gpu.count": str(gpu.allocatable // gpu.time_slicing if profile else gpu.count),
        "nvidia.com/gpu.replicas": str(gpu.time_slicing),
        "nvidia.com/gpu.sharing-strategy": "time-slicing" if shared else "none",
    }
    suffix = (f"-MIG-{profile}" if profile else "") + ("-SHARED" if shared else "")
    by_card = [
        {
            "nvidia.com/gpu.product": card.product and card.product.replace(" ", "-") + suffix,
            "nvidia.com/gpu.family": card.architecture,
            "nvidia.com/gpu.compute.major": str(card.capability[0]),
            "nvidia.com/gpu.compute.minor": str(card.capability[1]),
            "nvidia.com/mig.capable": str(bool(card.mig)).lower(),
        }.items()
        for card in gpu.cards
    ]
    agreed = [pair for pair in chain(*by_card[:1]) if all(pair in other for other in by_card)]
    return labels | {key: value for key, value in agreed if value}
