"""The user's tags on what EKS makes by itself, which inherits none from the cluster or its node groups."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from urllib.parse import quote

import pulumi_aws as aws

from ...aws.scope import Scope


def tag_what_eks_makes(
    scope: Scope, cluster: aws.eks.Cluster, groups: Mapping[str, aws.eks.NodeGroup]
) -> None:
    for suffix, key, value in _tags(scope):
        aws.ec2.Tag(
            f"{scope.name}/{suffix}",
            resource_id=cluster.vpc_config.cluster_security_group_id,
            key=key,
            value=value,
            opts=scope.opts(),
        )
        for pool, group in groups.items():
            aws.autoscaling.Tag(
                f"{scope.name}-{pool}/{suffix}",
                autoscaling_group_name=group.resources[0].autoscaling_groups[0].name,
                # Instances have them from the launch template.
                tag={"key": key, "value": value, "propagate_at_launch": False},
                opts=scope.opts(),
            )


def _tags(scope: Scope) -> Iterator[tuple[str, str, str]]:
    """Each comes with its key as a part of a resource's name, where `::` would end that name."""
    for key, value in (scope.account.default_tags | dict(scope.user_tags)).items():
        # EKS names these itself.
        if key != "Name":
            yield quote(key, safe=""), key, value
