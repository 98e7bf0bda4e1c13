"""A launch template and a managed node group for each pool."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import pulumi
import pulumi_aws as aws

from ....config import Stack
from ....config.aws.eks_pools import EksPool
from ....config.pools import POOL_LABEL, Pool
from ....config.targets.eks import EksCluster
from ...aws.region import Ami
from ...aws.scope import Scope
from ...planning import UNKNOWN
from . import roles
from .autoscaler import template_tags
from .facts import ROOT_DEVICES
from .live import GROUP_SEPARATOR, ZONES_TAG, Live, LiveGroup
from .network import ClusterSubnets
from .user_data import Joining, restricts_gpus, user_data

DESIRED_SIZE = "scalingConfig.desiredSize"

_EFFECTS = {"NoSchedule": "NO_SCHEDULE", "PreferNoSchedule": "PREFER_NO_SCHEDULE", "NoExecute": "NO_EXECUTE"}


def ami_type(pool: Pool) -> str:
    return f"AL2023_{'ARM_64' if pool.arch == 'arm64' else 'x86_64'}_{'NVIDIA' if pool.gpu else 'STANDARD'}"


def scaling(pool: Pool, live: LiveGroup | None) -> tuple[dict[str, int], list[str]]:
    """A group's sizes, and which of its inputs to ignore.

    The desired size is the autoscaler's. But new bounds are sent along with a desired size, and an ignored
    one is the stale one in the state: it would end busy nodes, or be refused as below a raised `min`.
    """
    desired = min(max(live.desired, pool.min), pool.max) if live else pool.min
    bounds_change = live is not None and (live.min, live.max) != (pool.min, pool.max)
    sizes = {"min_size": pool.min, "max_size": pool.max, "desired_size": desired}
    return sizes, [] if bounds_change else [DESIRED_SIZE]


class NodeGroups:
    def __init__(
        self,
        scope: Scope,
        stack: Stack,
        cluster: aws.eks.Cluster,
        subnets: ClusterSubnets,
        live: Live,
        after: Sequence[pulumi.Resource],
    ) -> None:
        self._scope, self._cluster, self._subnets, self._live = scope, cluster, subnets, live
        self._pools, self._restrict_gpus = stack.pools_as(EksPool), restricts_gpus(stack)
        own = roles.managed(scope, "AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly")
        policies = [*own, *stack.cluster_as(EksCluster).node_policies]
        self._role = roles.role(scope, "node", "ec2.amazonaws.com", policies)
        self._after = [*after, *self._role.grants, *subnets.routing]

    def add(self, pool: Pool, image: Ami | None) -> aws.eks.NodeGroup:
        scope, settings = self._scope, self._pools[pool.name]
        template = self._template(pool, settings, image)
        sizes, ignored = scaling(pool, self._live.groups.get(pool.name))
        # With an image of its own, EKS refuses all three.
        stock = {
            "ami_type": ami_type(pool),
            "version": self._cluster.version,
            "release_version": settings.image.release,
        }
        return aws.eks.NodeGroup(
            f"{scope.name}-{pool.name}",
            cluster_name=self._cluster.name,
            # With no fixed name, a replacement is there before the old group is drained.
            node_group_name_prefix=f"{pool.name}{GROUP_SEPARATOR}",
            node_role_arn=self._role.arn,
            subnet_ids=self._subnets.pools[pool.name],
            capacity_type=settings.capacity.upper().replace("-", "_"),
            instance_types=None if settings.capacity == "capacity-block" else list(settings.instance_types),
            launch_template={
                "id": template.id,
                "version": template.latest_version.apply(lambda n: str(int(n))),
            },
            scaling_config=sizes,
            update_config={"max_unavailable": 1},
            labels=dict(pool.labels),
            taints=[{"key": t.key, "value": t.value, "effect": _EFFECTS[t.effect]} for t in pool.taints],
            tags=scope.tags() | template_tags(pool) | self._chosen_zones(pool, settings),
            **({} if image else stock),
            opts=scope.opts(*self._after).merge(pulumi.ResourceOptions(ignore_changes=ignored)),
        )

    def _chosen_zones(self, pool: Pool, settings: EksPool) -> dict[str, str]:
        placement = self._subnets.placement
        if settings.zone or not self._live.known:
            return {}
        return {ZONES_TAG: " ".join(placement.pools[pool.name])}

    def _template(self, pool: Pool, settings: EksPool, image: Ami | None) -> aws.ec2.LaunchTemplate:
        """It names no security group, since naming one would drop the cluster's own."""
        scope = self._scope
        disk = {
            "volume_type": "gp3",
            "volume_size": settings.disk,
            "throughput": settings.throughput,
            "encrypted": "true",
            "delete_on_termination": "true",
        }
        tags = scope.inherited_tags(pool.name) | {POOL_LABEL: pool.name}
        return aws.ec2.LaunchTemplate(
            f"{scope.name}-{pool.name}",
            # A group cannot switch between EKS's image and its own. A new template replaces it.
            name_prefix=f"{scope.cluster}-{pool.name}-{'own-image-' if image else ''}",
            update_default_version=True,
            image_id=image and image.id,
            user_data=self._user_data(pool, settings),
            block_device_mappings=[
                {"device_name": image.root_device if image else ROOT_DEVICES["al2023"], "ebs": disk}
            ],
            # One hop keeps pods away from the node's role.
            metadata_options={
                "http_endpoint": "enabled",
                "http_tokens": "required",
                "http_put_response_hop_limit": 1,
            },
            tag_specifications=[
                {"resource_type": kind, "tags": tags} for kind in ("instance", "volume", "network-interface")
            ],
            tags=scope.tags(),
            **_reservation(settings),
            opts=scope.opts(),
        )

    def _user_data(self, pool: Pool, settings: EksPool) -> pulumi.Input[str | None]:
        name, cluster = self._scope.cluster, self._cluster
        render = partial(user_data, pool, settings.image, restrict_gpus=self._restrict_gpus)
        if not settings.image.id:
            return render(None)
        if not self._live.known:
            return render(Joining(name, UNKNOWN, UNKNOWN, UNKNOWN))
        return pulumi.Output.all(
            cluster.endpoint,
            cluster.certificate_authority.data,
            cluster.kubernetes_network_config.service_ipv4_cidr,
        ).apply(lambda found: render(Joining(name, *found)))


def _reservation(settings: EksPool) -> dict[str, Any]:
    if not settings.reservation:
        return {}
    target = {"capacity_reservation_target": {"capacity_reservation_id": settings.reservation}}
    block = {
        "instance_market_options": {"market_type": "capacity-block"},
        "instance_type": settings.instance_types[0],
    }
    return {
        "capacity_reservation_specification": target,
        **(block if settings.capacity == "capacity-block" else {}),
    }
