"""The EKS cluster, its key and logs, and who may use it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from ....config.aws.values import is_private
from ....config.targets.eks import EksCluster
from ...aws.scope import Scope
from ...cloud import allow
from . import roles
from .facts import Facts, log_group_name
from .iam import EksIam
from .leftovers import Leftovers
from .live import CREATOR_TAG
from .network import ClusterSubnets

LOG_DAYS = 30
KEY_ACTIONS = ("kms:Decrypt", "kms:DescribeKey", "kms:Encrypt", "kms:ListGrants")


@dataclass(frozen=True)
class ControlPlane:
    cluster: aws.eks.Cluster
    iam: EksIam
    # What lets admins and pods in. It must outlast whatever they put in the cluster.
    access: list[pulumi.Resource]


def build(scope: Scope, settings: EksCluster, subnets: ClusterSubnets, facts: Facts) -> ControlPlane:
    key = aws.kms.Key(
        scope.name,
        description=f"Encrypts the secrets of the EKS cluster {scope.cluster}",
        enable_key_rotation=True,
        tags=scope.tags("secrets"),
        opts=scope.opts(),
    )
    policies = roles.managed(scope, "AmazonEKSClusterPolicy")
    role = roles.role(scope, "cluster", "eks.amazonaws.com", policies, [allow(KEY_ACTIONS, key.arn)])
    leftovers = Leftovers(scope, *subnets.routing, *(subnets.efa.rules if subnets.efa else ()))
    cluster = aws.eks.Cluster(
        scope.name,
        name=scope.cluster,
        version=settings.version,
        role_arn=role.arn,
        vpc_config={
            "subnet_ids": subnets.control_plane,
            # Otherwise nodes would go out through NAT, and have to be on the allow-list.
            "endpoint_private_access": True,
            "endpoint_public_access": bool(settings.public_cidrs),
            "public_access_cidrs": settings.public_cidrs or None,
        },
        # Left out, the provider sends false, and nobody could get in.
        access_config={"authentication_mode": "API", "bootstrap_cluster_creator_admin_permissions": True},
        bootstrap_self_managed_addons=False,
        encryption_config={"provider": {"key_arn": key.arn}, "resources": ["secrets"]},
        enabled_cluster_log_types=sorted(settings.logs),
        # STANDARD would have AWS upgrade the cluster unasked.
        upgrade_policy={"support_type": "EXTENDED"},
        tags=scope.tags() | dict(facts.records),
        opts=scope.opts(*role.grants, *_log_groups(scope, settings, facts), leftovers),
    )
    iam = EksIam(scope, settings, cluster, facts.records.get(CREATOR_TAG))
    return ControlPlane(cluster, iam, [*iam.resources, *_private_callers(scope, settings, cluster)])


def _log_groups(scope: Scope, settings: EksCluster, facts: Facts) -> Iterator[pulumi.Resource]:
    """The control plane's log group. The one that EKS would make keeps logs for ever.

    EKS makes it again for a destroyed cluster's last lines. That one is imported as it is, and gets its
    retention and tags at the next `up`.
    """
    name = log_group_name(scope)
    adopt = pulumi.ResourceOptions(import_=name, ignore_changes=["retentionInDays", "tags", "tagsAll"])
    if settings.logs:
        yield aws.cloudwatch.LogGroup(
            scope.name,
            name=name,
            retention_in_days=LOG_DAYS,
            tags=scope.tags(),
            opts=scope.opts().merge(adopt) if facts.has_stray_logs else scope.opts(),
        )


def _private_callers(
    scope: Scope, settings: EksCluster, cluster: aws.eks.Cluster
) -> Iterator[pulumi.Resource]:
    for cidr in filter(is_private, settings.allowed_cidrs):
        yield aws.vpc.SecurityGroupIngressRule(
            f"{scope.name}-api-{cidr}",
            security_group_id=cluster.vpc_config.cluster_security_group_id,
            description="Kubernetes API",
            ip_protocol="tcp",
            from_port=443,
            to_port=443,
            cidr_ipv4=cidr,
            tags=scope.tags(),
            opts=scope.opts(),
        )
