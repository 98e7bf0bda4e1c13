"""What a pool with EFA needs of EC2: a security group, a placement group, and its network interfaces."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_aws as aws

from ....config.aws.eks_pools import EksPool
from ...aws.scope import Scope


@dataclass(frozen=True)
class EfaGroup:
    id: pulumi.Output[str]
    rules: list[pulumi.Resource]


def security_group(scope: Scope, vpc_id: pulumi.Input[str]) -> EfaGroup:
    """One that is open to itself both ways. EFA's traffic has no IP address, so no range can match it.

    EKS may give its own group these rules by itself, and AWS refuses a rule twice.
    """
    name = f"{scope.name}-efa"
    group = aws.ec2.SecurityGroup(
        name,
        name_prefix=scope.name_prefix("efa"),
        description="gpuyard nodes with EFA",
        vpc_id=vpc_id,
        tags=scope.tags("efa"),
        opts=scope.opts(),
    )
    rule: dict[str, Any] = {
        "security_group_id": group.id,
        "referenced_security_group_id": group.id,
        "ip_protocol": "-1",
        "tags": scope.tags(),
        "opts": scope.opts(),
    }
    return EfaGroup(
        group.id,
        [aws.vpc.SecurityGroupIngressRule(name, **rule), aws.vpc.SecurityGroupEgressRule(name, **rule)],
    )


def placement_group(scope: Scope, pool: str, zone: str) -> aws.ec2.PlacementGroup:
    """A pool's placement group, named for its zone since one that has instances cannot serve another."""
    return aws.ec2.PlacementGroup(
        f"{scope.name}-{pool}",
        name=f"{scope.cluster}-{pool}-{zone}",
        strategy="cluster",
        tags=scope.tags(),
        opts=scope.opts(),
    )


def interfaces(pool: EksPool, security_groups: list[pulumi.Input[str]]) -> list[dict[str, Any]]:
    """One ordinary interface, and on each card that can have one an EFA that takes no address."""
    places = [(0, 0, "interface"), *((card, 0 if card else 1, "efa-only") for card in pool.efa_cards)]
    return [
        {
            "network_card_index": card,
            "device_index": device,
            "interface_type": kind,
            "security_groups": security_groups,
            "delete_on_termination": "true",
        }
        for card, device, kind in places
    ]
