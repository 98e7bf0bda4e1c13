"""Which zones and subnets the control plane and each pool use."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import pulumi
import pulumi_aws as aws

from ....config import Problem, Stack, StackError
from ....config.aws.eks_pools import EksPool
from ....config.aws.zones import NO_EKS_ZONE_IDS, best_zones
from ....config.targets.eks import DEFAULT_ZONE_COUNT, EksCluster, Network
from ...aws import region
from ...aws.scope import Scope
from ...aws.vpc import Vpc
from . import efa
from .efa import EfaGroup
from .groups import Group, divide
from .live import Live

SUBNETS_KEY = ("cluster", "network", "subnets")


@dataclass(frozen=True)
class Placement:
    # The control plane's zones.
    home: tuple[str, ...]
    # By pool.
    groups: Mapping[str, list[Group]]
    # The zone of each of the user's own subnets.
    own: Mapping[str, str]
    # The zones that an offline plan has made up.
    assumed: frozenset[str]
    # The pools for which it cannot tell which of the user's subnets they get.
    unplaced: frozenset[str] = frozenset()
    # The VPC of those subnets.
    own_vpc: Any = None

    @property
    def zones(self) -> dict[str, tuple[str, ...]]:
        """Each group's zones, by its key."""
        return {group.key: group.zones for groups in self.groups.values() for group in groups}


@dataclass(frozen=True)
class ClusterSubnets:
    vpc_id: pulumi.Input[str]
    control_plane: list[pulumi.Input[str]]
    # By the group's key.
    groups: Mapping[str, list[pulumi.Input[str]]]
    routing: list[pulumi.Resource]
    # One for each zone.
    by_zone: Mapping[str, pulumi.Input[str]]
    efa: EfaGroup | None = None


def look(scope: Scope, stack: Stack, found: region.Region, live: Live) -> Placement:
    ids = sorted(stack.cluster_as(EksCluster).network.subnets)
    subnets = {subnet: aws.ec2.get_subnet(id=subnet, opts=scope.invoke_opts) for subnet in ids}
    if len({subnet.vpc_id for subnet in subnets.values()}) > 1:
        raise StackError([Problem(SUBNETS_KEY, "These are in different VPCs. Give subnets of one.")])
    own = {subnet_id: subnet.availability_zone for subnet_id, subnet in subnets.items()}
    placement = _place(stack, found, own, live)
    zones = {name: {z for group in groups for z in group.zones} for name, groups in placement.groups.items()}
    if own and (strays := sorted({name for name, each in placement.groups.items() if _has_stray(each, own)})):
        cure = "None of gpuyard:cluster.network.subnets is where this pool can run. Add one in {}."
        raise StackError(
            Problem(("pools", name), cure.format(" or ".join(sorted(zones[name] - set(own.values())))))
            for name in strays
        )
    return replace(placement, own_vpc=next((subnet.vpc_id for subnet in subnets.values()), None))


def _has_stray(groups: list[Group], own: Mapping[str, str]) -> bool:
    return any(set(group.zones).isdisjoint(own.values()) for group in groups)


def assume(stack: Stack, found: region.Region) -> Placement:
    own = dict(zip(sorted(stack.cluster_as(EksCluster).network.subnets), cycle(found.zones)))
    pinned = frozenset(name for name, pool in stack.pools_as(EksPool).items() if pool.zone)
    return replace(_place(stack, found, own, Live()), unplaced=pinned, own_vpc=pulumi.output.UNKNOWN)


def _place(stack: Stack, found: region.Region, own: Mapping[str, str], live: Live) -> Placement:
    network = stack.cluster_as(EksCluster).network
    usable = [zone for zone, zone_id in found.zones.items() if zone_id not in NO_EKS_ZONE_IDS]
    home = _own_home(own, usable, live) if own else _new_home(network, usable, found, live)
    near = tuple(sorted(set(own.values()))) or home
    groups = {
        name: divide(
            name, pool, tuple(sorted(found.offered[name].intersection(near) or found.offered[name])), live
        )
        for name, pool in stack.pools_as(EksPool).items()
    }
    return Placement(home, groups, own, found.assumed)


def _new_home(network: Network, usable: list[str], found: region.Region, live: Live) -> tuple[str, ...]:
    if refused := sorted(set(network.zones) - set(usable)):
        cure = f"EKS cannot use {', '.join(refused)} in this account. Choose from: {', '.join(usable)}."
        raise StackError([Problem(("cluster", "network", "zones"), cure)])
    return tuple(sorted(network.zones)) or live.zones or best_zones(usable, found.offered, DEFAULT_ZONE_COUNT)


def _own_home(own: Mapping[str, str], usable: list[str], live: Live) -> tuple[str, ...]:
    """A subnet in a further zone serves nodes only: the control plane's zones are fixed."""
    zones = set(own.values()) & set(usable)
    if lost := sorted(set(live.zones) - zones):
        raise StackError(
            [Problem(SUBNETS_KEY, f"The control plane needs a subnet in {', '.join(lost)}. Keep one.")]
        )
    if len(zones) < 2:
        raise StackError(
            [Problem(SUBNETS_KEY, f"EKS needs subnets in two of these zones: {', '.join(usable)}.")]
        )
    return live.zones or tuple(sorted(zones))


def build(scope: Scope, stack: Stack, placement: Placement) -> ClusterSubnets:
    subnets = _in_own_subnets(placement) if placement.own else _in_new_vpc(scope, stack, placement)
    if any(pool.efa for pool in stack.pools_as(EksPool).values()):
        return replace(subnets, efa=efa.security_group(scope, subnets.vpc_id))
    return subnets


def _in_new_vpc(scope: Scope, stack: Stack, placement: Placement) -> ClusterSubnets:
    network, home = stack.cluster_as(EksCluster).network, placement.home
    zones = set(home).union(*placement.zones.values())
    vpc, lean = Vpc(scope, network.cidr, placement.assumed), network.nat == "none"
    public = vpc.public(zones, give_addresses=lean)
    # The control plane is in private subnets even with no NAT, so that a change of `nat` leaves it alone.
    private = vpc.private(zones, public, {"single": home[:1], "per-zone": home, "none": ()}[network.nat])
    nodes = public if lean else private
    return ClusterSubnets(
        vpc.id,
        [private.ids[zone] for zone in home],
        {name: [nodes.ids[zone] for zone in chosen] for name, chosen in placement.zones.items()},
        [*nodes.routing, vpc.s3_endpoint([*public.tables, *private.tables])],
        private.ids,
    )


def _in_own_subnets(placement: Placement) -> ClusterSubnets:
    def within(zones: tuple[str, ...]) -> list[pulumi.Input[str]]:
        return [subnet for subnet, zone in placement.own.items() if zone in zones]

    unknown: Any = [pulumi.output.UNKNOWN]
    pools = {
        name: unknown if name in placement.unplaced else within(zones)
        for name, zones in placement.zones.items()
    }
    by_zone = {zone: subnet for subnet, zone in sorted(placement.own.items(), reverse=True)}
    return ClusterSubnets(placement.own_vpc, within(placement.home), pools, [], by_zone)
