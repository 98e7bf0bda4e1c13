"""What `build` needs to know of the account: as AWS tells it, or as an offline plan assumes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_aws as aws

from ....config import Stack
from ....config.aws.eks_pools import EksPool
from ....config.targets.eks import EksCluster, one_group_warning
from ...aws import region
from ...aws.region import Ami
from ...aws.scope import Scope
from . import live, network
from .live import Live
from .network import Placement

ROOT_DEVICES = {"al2023": "/dev/xvda", "ubuntu": "/dev/sda1"}


@dataclass(frozen=True)
class Facts:
    live: Live
    placement: Placement
    # By pool, where it has its own.
    images: Mapping[str, Ami]
    # An add-on with no version would stay as it is when the cluster is upgraded.
    addon_versions: Mapping[str, Any]
    # The cluster's tags that the next `look` reads.
    records: Mapping[str, str]
    # Whether EKS has left a log group of the name that the stack needs.
    has_stray_logs: bool = False


@region.plain_errors()
def look(scope: Scope, stack: Stack) -> Facts:
    settings, pools, opts = stack.cluster_as(EksCluster), stack.pools_as(EksPool), scope.invoke_opts
    region.check_quotas(scope, settings.demands(stack))
    running = live.look(scope, settings)
    placement = network.look(scope, stack, region.survey(scope, pools), running)
    images = {
        name: region.own_ami(scope, name, pool, pool.image.id)
        for name, pool in pools.items()
        if pool.image.id
    }
    versions: dict[str, Any] = {
        addon: settings.addon_versions.get(addon)
        or aws.eks.get_addon_version(addon_name=addon, kubernetes_version=settings.version, opts=opts).version
        for addon in settings.addons(stack)
    }
    creator = running.tags.get(live.CREATOR_TAG) or live.principal_key(aws.get_caller_identity(opts=opts).arn)
    stray = bool(settings.logs) and not running.keeps_logs and _has_log_group(scope)
    for key, zones in placement.zones.items():
        if (
            len(zones) > 1
            and pools[key].has_gpu
            and stack.kubeflow.has("notebooks")
            and pools[key].has_group_per_zone()
        ):
            pulumi.log.warn(one_group_warning([key]))
    records = {live.ZONES_TAG: " ".join(placement.home), live.CREATOR_TAG: creator}
    return Facts(running, placement, images, versions, live.network_tag(settings) | records, stray)


def log_group_name(scope: Scope) -> str:
    return f"/aws/eks/{scope.cluster}/cluster"


def _has_log_group(scope: Scope) -> bool:
    name = log_group_name(scope)
    found = aws.cloudwatch.get_log_groups(log_group_name_prefix=name, opts=scope.invoke_opts)
    return name in (found.log_group_names or ())


def assume(scope: Scope, stack: Stack) -> Facts:
    settings, pools = stack.cluster_as(EksCluster), stack.pools_as(EksPool)
    placement = network.assume(stack, region.assume(scope, pools, settings.network.zones))
    images = {
        name: Ami(pool.image.id, ROOT_DEVICES[pool.image.family])
        for name, pool in pools.items()
        if pool.image.id
    }
    versions: dict[str, Any] = {
        addon: settings.addon_versions.get(addon, pulumi.output.UNKNOWN) for addon in settings.addons(stack)
    }
    return Facts(Live(known=False), placement, images, versions, live.network_tag(settings))
