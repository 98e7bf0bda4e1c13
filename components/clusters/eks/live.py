"""The cluster as it runs now. What the first `up` chose is kept in its tags, so that it stays chosen."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import pulumi_aws as aws

from ....config import Problem, StackError
from ....config.targets.eks import EksCluster
from ....config.versions import upgrade_refusal
from ...aws.scope import CLUSTER_TAG, Scope

CREATOR_TAG, NETWORK_TAG, ZONES_TAG = "gpuyard.io/creator", "gpuyard.io/network", "gpuyard.io/zones"
OWN_SUBNETS = "own-subnets"
# Ends a pool's name within its group's. No pool's name has it, so `train` never matches `train-spot`.
GROUP_SEPARATOR = "_"


@dataclass(frozen=True)
class LiveGroup:
    min: int
    max: int
    desired: int
    instance_types: tuple[str, ...]
    # Empty where the stack named the zone.
    chosen_zones: tuple[str, ...]


@dataclass(frozen=True)
class Live:
    """The running cluster. It is empty before the first `up`."""

    tags: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, LiveGroup] = field(default_factory=dict)
    # False under `gpuyard plan`, which cannot tell a first `up` from a later one.
    known: bool = True

    @property
    def zones(self) -> tuple[str, ...]:
        return tuple(self.tags.get(ZONES_TAG, "").split())


def look(scope: Scope, settings: EksCluster) -> Live:
    if scope.cluster not in (aws.eks.get_clusters(opts=scope.invoke_opts).names or ()):
        return Live()
    cluster = aws.eks.get_cluster(name=scope.cluster, opts=scope.invoke_opts)
    tags = cluster.tags or {}
    if CLUSTER_TAG not in tags:
        cure = f"The account has a cluster named {scope.cluster} that gpuyard did not make. Set another name."
        raise StackError([Problem(("cluster", "name"), cure)])
    if problems := list(_impossible_changes(settings, cluster.version, Live(tags))):
        raise StackError(problems)
    return Live(tags, _groups(scope))


def network_tag(settings: EksCluster) -> dict[str, str]:
    return {NETWORK_TAG: _network(settings)}


def principal_key(arn: str) -> str:
    """The same for a role and for its sessions, whose ARNs lack the role's path. Fit for a tag's value."""
    _, _, _, _, account, resource = arn.split(":", 5)
    kind, *path = resource.split("/")
    name = f"role/{path[0]}" if kind == "assumed-role" else "/".join([kind, *path[-1:]])
    return f"{account}:{name}".replace(",", " ")


def _network(settings: EksCluster) -> str:
    return OWN_SUBNETS if settings.network.subnets else settings.network.cidr


def _impossible_changes(settings: EksCluster, version: str, live: Live) -> Iterator[Problem]:
    if refusal := upgrade_refusal(version, settings.version):
        yield Problem(("cluster", "version"), refusal)
    cure = "Changing that would replace the cluster. Put it back, or run `pulumi destroy` first."
    if (network := live.tags.get(NETWORK_TAG, _network(settings))) != _network(settings):
        was = "your own subnets" if network == OWN_SUBNETS else f"a VPC of {network}"
        yield Problem(("cluster", "network"), f"The cluster was made in {was}. {cure}")
    elif settings.network.zones and live.zones and set(settings.network.zones) != set(live.zones):
        yield Problem(
            ("cluster", "network", "zones"), f"The cluster was made in {', '.join(live.zones)}. {cure}"
        )


def _groups(scope: Scope) -> dict[str, LiveGroup]:
    """Names end in a timestamp, so of two groups in mid-replacement the newer one counts."""
    groups = {}
    for name in sorted(
        aws.eks.get_node_groups(cluster_name=scope.cluster, opts=scope.invoke_opts).names or ()
    ):
        group = aws.eks.get_node_group(
            cluster_name=scope.cluster, node_group_name=name, opts=scope.invoke_opts
        )
        (sizes,) = group.scaling_configs
        groups[name.rpartition(GROUP_SEPARATOR)[0]] = LiveGroup(
            int(sizes.min_size),
            int(sizes.max_size),
            int(sizes.desired_size),
            tuple(group.instance_types or ()),
            tuple((group.tags or {}).get(ZONES_TAG, "").split()),
        )
    return groups
