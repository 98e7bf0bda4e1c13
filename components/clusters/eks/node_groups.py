"""A launch template for each pool, and its managed node groups."""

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
from ...aws.scope import Scope
from ...planning import UNKNOWN
from . import efa, roles
from .autoscaler import template_tags
from .drift import DriftChecks
from .facts import ROOT_DEVICES, Facts
from .group_settings import NoRebalancing, UpdateStrategy
from .groups import Group
from .live import GROUP_SEPARATOR, ZONES_TAG, LiveGroup
from .network import ClusterSubnets
from .user_data import Joining, restricts_gpus, user_data

DESIRED_SIZE = "scalingConfig.desiredSize"

_EFFECTS = {"NoSchedule": "NO_SCHEDULE", "PreferNoSchedule": "PREFER_NO_SCHEDULE", "NoExecute": "NO_EXECUTE"}


def ami_type(pool: Pool) -> str:
    return f"AL2023_{'ARM_64' if pool.arch == 'arm64' else 'x86_64'}_{'NVIDIA' if pool.gpu else 'STANDARD'}"


def scaling(group: Group, live: LiveGroup | None) -> tuple[dict[str, int], list[str]]:
    """A group's sizes, and which of its inputs to ignore.

    The desired size is the autoscaler's. But new bounds are sent along with a desired size, and an ignored
    one is the stale one in the state: it would end busy nodes, or be refused as below a raised `min`.
    """
    desired = min(max(live.desired, group.min), group.max) if live else group.min
    bounds_change = live is not None and (live.min, live.max) != (group.min, group.max)
    sizes = {"min_size": group.min, "max_size": group.max, "desired_size": desired}
    return sizes, [] if bounds_change else [DESIRED_SIZE]


class NodeGroups:
    def __init__(
        self,
        scope: Scope,
        stack: Stack,
        cluster: aws.eks.Cluster,
        subnets: ClusterSubnets,
        facts: Facts,
        drift: DriftChecks,
        after: Sequence[pulumi.Resource],
    ) -> None:
        self._scope, self._cluster, self._subnets, self._facts, self._drift = (
            scope,
            cluster,
            subnets,
            facts,
            drift,
        )
        self._pools, self._restrict_gpus = stack.pools_as(EksPool), restricts_gpus(stack)
        own = roles.managed(scope, "AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly")
        policies = [*own, *stack.cluster_as(EksCluster).node_policies]
        self._role = roles.role(scope, "node", "ec2.amazonaws.com", policies)
        self._after = [*after, *self._role.grants, *subnets.routing]
        if scarce := [name for name, pool in self._pools.items() if pool.update_strategy == "MINIMAL"]:
            running = [group for name in scarce for group in facts.live.groups_of(name).values()]
            surging = [group.name for group in running if group.strategy != "MINIMAL" and not group.failed]
            self._after.append(UpdateStrategy(scope, scarce, surging, cluster))

    def add(self, pool: Pool) -> dict[str, aws.eks.NodeGroup]:
        """The pool's groups, by key."""
        settings, groups = self._pools[pool.name], self._facts.placement.groups[pool.name]
        fabric, after = self._fabric(pool.name, settings, groups[0].zones[0])
        template = self._template(pool, settings, fabric)
        return {group.key: self._group(pool, settings, group, template, after) for group in groups}

    def _group(
        self,
        pool: Pool,
        settings: EksPool,
        group: Group,
        template: aws.ec2.LaunchTemplate,
        after: Sequence[pulumi.Resource],
    ) -> aws.eks.NodeGroup:
        scope, known, live = self._scope, self._facts.live.known, self._facts.live.groups.get(group.key)
        sizes, ignored = scaling(group, live)
        if not known and pool.gpu and group.key == pool.name and not settings.zone:
            # `up` leaves it in the zones where it runs, however many, and a plan cannot know them.
            ignored.append("subnetIds")
        inputs: dict[str, Any] = {
            "capacity_type": settings.capacity.upper().replace("-", "_"),
            "launch_template": {
                "id": template.id,
                "version": template.latest_version.apply(lambda n: str(int(n))),
            },
            "scaling_config": sizes,
            "labels": dict(pool.labels),
            "taints": [{"key": t.key, "value": t.value, "effect": _EFFECTS[t.effect]} for t in pool.taints],
        }
        # With an image of its own, EKS refuses all three.
        if not settings.image.id:
            inputs |= {
                "ami_type": ami_type(pool),
                "version": self._cluster.version,
                "release_version": settings.image.release,
            }
        zones = {ZONES_TAG: " ".join(group.zones)} if known and (pool.gpu or not settings.zone) else {}
        # A group that never started has no job to keep, and its nodes would hold the quota.
        options = pulumi.ResourceOptions(
            ignore_changes=ignored,
            delete_before_replace=bool(live and live.failed and not live.has_predecessor) or None,
            # Nodes roll one at a time, and the provider gives a whole group an hour.
            custom_timeouts=pulumi.CustomTimeouts(update=f"{60 + 15 * group.max}m"),
        )
        if live and live.desired > group.max:
            pulumi.log.warn(
                f"Node group {group.key} runs {live.desired} nodes, and its share of the pool's `max` "
                f"becomes {group.max}. The others are ended, with their jobs."
            )
        made = aws.eks.NodeGroup(
            f"{scope.name}-{group.key}",
            cluster_name=self._cluster.name,
            # With no fixed name, a replacement is there before the old group is drained.
            node_group_name_prefix=live.next_prefix if live else f"{group.key}{GROUP_SEPARATOR}",
            node_role_arn=self._role.arn,
            subnet_ids=self._subnets.groups[group.key],
            instance_types=None if settings.capacity == "capacity-block" else list(settings.instance_types),
            update_config={"max_unavailable": 1, "update_strategy": settings.update_strategy},
            # Left out, it would stay on.
            node_repair_config={"enabled": settings.auto_repair},
            tags=scope.tags() | template_tags(pool) | zones,
            **inputs,
            opts=scope.opts(*self._after, *after).merge(options),
        )
        self._drift.group(made, group.key, inputs)
        if pool.gpu and len(group.zones) > 1 and group.max > 1:
            NoRebalancing(scope, group.key, made)
        return made

    def _fabric(
        self, name: str, settings: EksPool, zone: str
    ) -> tuple[dict[str, Any], list[pulumi.Resource]]:
        """A launch template's settings for EFA, and what must outlast its nodes."""
        if not settings.efa:
            return {}, []
        own = self._subnets.efa
        assert own is not None
        # Naming any security group drops the cluster's own, unless it is named too.
        groups: list[pulumi.Input[str]] = [self._cluster.vpc_config.cluster_security_group_id, own.id]
        fabric: dict[str, Any] = {"network_interfaces": efa.interfaces(settings, groups)}
        # A reservation has its own place already.
        if settings.reservation:
            return fabric, own.rules
        close = efa.placement_group(self._scope, name, zone)
        return fabric | {"placement": {"group_name": close.name}}, [*own.rules, close]

    def _template(self, pool: Pool, settings: EksPool, fabric: dict[str, Any]) -> aws.ec2.LaunchTemplate:
        scope, image = self._scope, self._facts.images.get(pool.name)
        disk = {
            "volume_type": "gp3",
            "volume_size": settings.disk,
            "throughput": settings.throughput,
            "encrypted": "true",
            "delete_on_termination": "true",
        }
        tags = scope.inherited_tags(pool.name) | {POOL_LABEL: pool.name}
        kind = ("own-efa-" if image else "efa-") if fabric else "own-image-" if image else ""
        return aws.ec2.LaunchTemplate(
            f"{scope.name}-{pool.name}",
            # A group cannot switch to its own image, or to other security groups. A new template replaces it.
            name_prefix=f"{scope.cluster}-{pool.name}-{kind}",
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
                {"resource_type": part, "tags": tags} for part in ("instance", "volume", "network-interface")
            ],
            tags=scope.tags(),
            **_reservation(settings),
            **fabric,
            opts=scope.opts(),
        )

    def _user_data(self, pool: Pool, settings: EksPool) -> pulumi.Input[str | None]:
        name, cluster = self._scope.cluster, self._cluster
        render = partial(user_data, pool, settings, restrict_gpus=self._restrict_gpus)
        if not settings.image.id:
            return render(None)
        if not self._facts.live.known:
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
