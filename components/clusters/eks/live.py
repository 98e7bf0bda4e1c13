"""The cluster as it runs now. What the first `up` chose is kept in its tags, so that it stays chosen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pulumi_aws as aws

from ....config import Problem, Stack, StackError
from ....config.targets.eks import EksCluster
from ... import mode
from ...aws.region import warn_about_quotas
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
    """Empty before the first `up`, and under `gpuyard plan`."""

    tags: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, LiveGroup] = field(default_factory=dict)

    @property
    def zones(self) -> tuple[str, ...]:
        return tuple(self.tags.get(ZONES_TAG, "").split())


def look(scope: Scope, stack: Stack) -> Live:
    if mode.planning():
        return Live()
    settings = stack.cluster_as(EksCluster)
    warn_about_quotas(scope, settings.demands(stack))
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


def records(scope: Scope, settings: EksCluster, live: Live, zones: Sequence[str]) -> dict[str, str]:
    """The tags that `look` reads at the next `up`."""
    tags = {NETWORK_TAG: _network(settings)}
    if not mode.planning():
        tags[ZONES_TAG] = " ".join(zones)
        tags[CREATOR_TAG] = live.tags.get(CREATOR_TAG) or principal_key(
            aws.get_caller_identity(opts=scope.invoke_opts).arn
        )
    return tags


def principal_key(arn: str) -> str:
    """The same for a role and for its sessions, whose ARNs lack the role's path. Fit for a tag's value."""
    _, _, _, _, account, resource = arn.split(":", 5)
    kind, *path = resource.split("/")
    name = f"role/{path[0]}" if kind == "assumed-role" else "/".join([kind, *path[-1:]])
    return f"{account}:{name}".replace(",", " ")


def _network(settings: EksCluster) -> str:
    return OWN_SUBNETS if settings.network.subnets else settings.network.cidr


def _impossible_changes(settings: EksCluster, version: str, live: Live) -> Iterator[Problem]:
    running, wanted = (int(minor.split(".")[1]) for minor in (version, settings.version))
    if not 0 <= wanted - running <= 1:
        allowed = f'"{version}" or "1.{running + 1}"'
        yield Problem(
            ("cluster", "version"),
            f"The cluster runs {version}, and moves up one minor at a time. Give {allowed}.",
        )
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
