"""The cluster as it runs now. What the first `up` chose is kept in its tags, so that it stays chosen."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, get_args

import pulumi
import pulumi_aws as aws

from ....config import Problem, StackError
from ....config.problems import Failure
from ....config.targets.eks import AddonName, EksCluster
from ....config.versions import upgrade_refusal
from ...aws import cli
from ...aws.scope import CLUSTER_TAG, Scope

CREATOR_TAG, NETWORK_TAG, ZONES_TAG = "gpuyard.io/creator", "gpuyard.io/network", "gpuyard.io/zones"
OWN_SUBNETS = "own-subnets"
# Ends a pool's name within its group's. No pool's name has it, so `train` never matches `train-spot`.
GROUP_SEPARATOR = "_"


# Between a group's key and its timestamp, in every other attempt to start it.
RETRY_MARK = "r"


@dataclass(frozen=True)
class LiveGroup:
    name: str
    min: int
    max: int
    desired: int
    instance_types: tuple[str, ...]
    # Empty for a CPU pool whose zone the stack named.
    chosen_zones: tuple[str, ...]
    status: str
    # None with an image of its own, whose version EKS does not follow.
    version: str | None
    strategy: str | None
    # Whether the group that it was to replace is still there. After a killed run, the state has that one.
    has_predecessor: bool = False

    @property
    def failed(self) -> bool:
        """Whether it never started. EKS can do nothing with such a group but delete it."""
        return self.status == "CREATE_FAILED"

    @property
    def next_prefix(self) -> str:
        """The start of its name, or for a failed group another, which makes Pulumi replace it."""
        key, _, suffix = self.name.rpartition(GROUP_SEPARATOR)
        return f"{key}{GROUP_SEPARATOR}{RETRY_MARK if suffix.startswith(RETRY_MARK) != self.failed else ''}"


@dataclass(frozen=True)
class Live:
    """The running cluster. It is empty before the first `up`."""

    tags: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, LiveGroup] = field(default_factory=dict)
    # False under `gpuyard plan`, which cannot tell a first `up` from a later one.
    known: bool = True
    keeps_logs: bool = False

    def groups_of(self, pool: str) -> dict[str, LiveGroup]:
        return {key: group for key, group in self.groups.items() if key.partition(GROUP_SEPARATOR)[0] == pool}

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
    if cluster.status == "FAILED":
        raise Failure(
            f"EKS failed to make {scope.cluster}, and cannot mend it. Run `pulumi destroy`, then `up`."
        )
    groups = _groups(scope)
    for warning in [*_group_faults(scope, groups, cluster.version), *_addon_faults(scope)]:
        pulumi.log.warn(warning)
    return Live(tags, groups, keeps_logs=bool(cluster.enabled_cluster_log_types))


def network_tag(settings: EksCluster) -> dict[str, str]:
    return {NETWORK_TAG: _network(settings)}


def principal_key(arn: str) -> str:
    """A principal as a tag's value. It is the same for a role and its sessions, whose ARNs lack the path."""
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
    """The node groups, by key. Names end in a timestamp, and of two in mid-replacement the newer counts."""
    groups: dict[str, LiveGroup] = {}
    opts = scope.invoke_opts
    names = aws.eks.get_node_groups(cluster_name=scope.cluster, opts=opts).names or ()
    for name in sorted(names, key=lambda name: name.rpartition(GROUP_SEPARATOR)[2].removeprefix(RETRY_MARK)):
        group = aws.eks.get_node_group(cluster_name=scope.cluster, node_group_name=name, opts=opts)
        (sizes,) = group.scaling_configs
        groups[name.rpartition(GROUP_SEPARATOR)[0]] = LiveGroup(
            name,
            int(sizes.min_size),
            int(sizes.max_size),
            int(sizes.desired_size),
            tuple(group.instance_types or ()),
            tuple((group.tags or {}).get(ZONES_TAG, "").split()),
            group.status,
            None if group.ami_type == "CUSTOM" else group.version,
            next((config.get("update_strategy") for config in group.update_configs or ()), None),
            name.rpartition(GROUP_SEPARATOR)[0] in groups,
        )
    return groups


def _group_faults(scope: Scope, groups: Mapping[str, LiveGroup], version: str) -> Iterator[str]:
    for key, group in groups.items():
        why = f"`aws eks describe-nodegroup --cluster-name {scope.cluster} --nodegroup-name {group.name}`"
        if group.failed:
            yield f"Node group {key} failed to start, so `up` makes it again. Until then, {why} says why."
        elif group.status in ("DEGRADED", "DELETE_FAILED"):
            yield f"Node group {key} is {group.status}, most often for want of capacity or quota. See {why}."
        elif group.version not in (None, version):
            yield (
                f"Node group {key} runs {group.version} under a control plane of {version}. "
                "If an upgrade failed, `pulumi up --refresh` finishes it."
            )


def _addon_faults(scope: Scope) -> list[str]:
    """Warnings of unhealthy add-ons, which only the aws CLI tells. One that never started is refused."""
    cluster = ("--cluster-name", scope.cluster)

    def describe(name: str) -> Any:
        return cli.call(scope.account, "eks", "describe-addon", *cluster, "--addon-name", name)["addon"]

    try:
        with ThreadPoolExecutor() as threads:
            addons = list(
                threads.map(describe, cli.call(scope.account, "eks", "list-addons", *cluster)["addons"])
            )
    except Failure as failure:
        return [f"The health of EKS's add-ons was not checked. {failure}"]
    warnings = []
    for addon in addons:
        name, status = addon["addonName"], addon["status"]
        issues = " ".join(issue["message"] for issue in addon.get("health", {}).get("issues", ()))
        if status == "CREATE_FAILED" and name in get_args(AddonName):
            delete = f"aws eks delete-addon {' '.join(cluster)} --addon-name {name}"
            raise Failure(
                f"EKS failed to install {name}. {issues}\nRun `{delete}`, then `pulumi up --refresh`."
            )
        if status == "DEGRADED" or status.endswith("_FAILED"):
            warnings.append(f"EKS's add-on {name} is {status}. {issues}")
    return warnings
