"""What EKS makes of an instance: what its kubelet keeps, how many pods it takes, and its labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..nodes import DEFAULT_CPUS, DEFAULT_PODS, INSTANCE_TYPE_LABEL, ZONE_LABEL, Node
from ..pools import Pool, Reserved

if TYPE_CHECKING:
    from .eks_pools import EksPool

EBS_ZONE_LABEL = "topology.ebs.csi.aws.com/zone"
# nodeadm keeps a share of each core: so many millicores of each, from this one on.
_MILLICPUS_FROM_CORE = {1: 60, 2: 10, 3: 5, 5: 2.5}
# The file system's own share is larger on Ubuntu's ext4 than on Amazon Linux's XFS.
_DISK_SHARE = {"al2023": 0.1, "ubuntu": 0.13}


def with_kubelet(pool: Pool, settings: EksPool) -> Pool:
    """The pool with the limits that EKS's images give a kubelet."""
    kinds = settings.known_types.values()
    cpus = pool.cpus or DEFAULT_CPUS
    millicpus = sum(
        _MILLICPUS_FROM_CORE[max(first for first in _MILLICPUS_FROM_CORE if first <= core)]
        for core in range(1, cpus + 1)
    )
    # 11 MiB for each pod that the network interfaces have an address for, 255 more, and 100 for eviction.
    addresses = min(kinds, key=lambda kind: (kind.memory_gib, -kind.pods)).pods if kinds else DEFAULT_PODS
    reserved = Reserved(int(millicpus), 11 * addresses + 355, 1124, _DISK_SHARE[settings.image.family])
    pods = min((kind.pods for kind in kinds), default=None)
    # EKS caps this on its own image alone.
    if pods and not settings.image.id:
        pods = min(pods, 110 if cpus < 30 else 250)
    return replace(pool, reserved=reserved, max_pods=pods)


def nodes(pool: Pool, settings: EksPool, region: str, zones: Sequence[str]) -> list[Node]:
    """One for each zone. Each is of the first instance type, which EC2 and the autoscaler try first."""
    labels = {
        "eks.amazonaws.com/capacityType": settings.capacity.upper().replace("-", "_"),
        # The real name ends in a suffix that is chosen at `up`.
        "eks.amazonaws.com/nodegroup": pool.name + "-simulated",
        "topology.kubernetes.io/region": region,
        "failure-domain.beta.kubernetes.io/region": region,
    }
    for name in settings.instance_types[:1]:
        labels |= {INSTANCE_TYPE_LABEL: name, "beta.kubernetes.io/instance-type": name}
    keys = (ZONE_LABEL, EBS_ZONE_LABEL, "failure-domain.beta.kubernetes.io/zone")
    return [
        Node.of(pool).labelled(labels | dict.fromkeys(keys, zone))
        for zone in ([settings.zone] if settings.zone else sorted(zones))
    ]
