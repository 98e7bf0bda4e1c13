"""What an add-on may know of the AWS account under its cluster, and may ask of it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pulumi

Statement = dict[str, Any]


def allow(actions: Sequence[str], resource: Any = "*", **more: Any) -> Statement:
    """A statement of an IAM policy. `resource` is an ARN or a list of them, and may hold outputs."""
    return {"Effect": "Allow", "Action": list(actions), "Resource": resource, **more}


class Iam(Protocol):
    """IAM roles for pods, and IAM principals in Kubernetes.

    A service account is written `namespace/name`, and has one role at most. Only pods that are made after
    the returned resources get the role, so whatever makes those pods must wait for them.
    """

    def pod_role(
        self,
        key: str,
        account: str,
        parent: pulumi.Resource,
        *,
        policies: Iterable[str] = (),
        statements: Sequence[Statement] = (),
    ) -> pulumi.Resource:
        """Give a service account a new role. `key` is part of resource names, and unique under `parent`."""

    def share_role(self, entry: str, accounts: Iterable[str]) -> list[pulumi.Resource]:
        """Give service accounts the role of an entry of the stack's `podRoles`, if it has that entry.

        An account with an entry of its own keeps that one.
        """

    def admit(self, principal: str, groups: Iterable[str]) -> list[pulumi.Resource]:
        """Let an IAM role or user sign in to Kubernetes in these groups. Call it once for each principal.

        One that the cluster's own settings let in, or that created the cluster, stays as it is.
        """


@dataclass(frozen=True)
class Cloud:
    """The cluster's place in AWS. A resource whose parent is the add-on uses the platform's AWS provider."""

    region: str
    # The second part of an ARN.
    partition: str
    cluster_name: str
    vpc_id: pulumi.Input[str]
    # One subnet for each zone that can have nodes, by zone. `gpuyard plan` assumes the zones' names.
    subnets: Mapping[str, pulumi.Input[str]]
    # Every node is in it.
    security_group_id: pulumi.Input[str]
    # For every AWS resource that takes tags.
    tags: Mapping[str, str]
    # None on VMs, where pods cannot have roles.
    iam: Iam | None = None

    def managed_policy(self, name: str) -> str:
        """The ARN of one of AWS's own policies, such as `service-role/AmazonEFSCSIDriverPolicy`."""
        return f"arn:{self.partition}:iam::aws:policy/{name}"

    def opts(self, parent: pulumi.Resource, *after: pulumi.Resource) -> pulumi.ResourceOptions:
        """Options for an AWS resource, which needs neither the Kubernetes provider nor any node."""
        return pulumi.ResourceOptions(parent=parent, depends_on=list(after))
