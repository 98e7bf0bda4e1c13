"""Roles for pods through Pod Identity, and access entries for IAM principals."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pulumi
import pulumi_aws as aws

from ....config.targets.eks import EksCluster
from ...aws.scope import Scope
from ...cloud import Statement
from . import roles
from .live import principal_key

KINDS = ("admin", "previewer", "member")


class EksIam:
    """The `Iam` of an EKS cluster. It starts with what the stack's own settings ask for."""

    def __init__(
        self, scope: Scope, settings: EksCluster, cluster: aws.eks.Cluster, creator: str | None
    ) -> None:
        self._scope, self._cluster = scope, cluster
        # EKS has made an entry for the creator, and refuses a second.
        self._admitted = {creator}
        self._roles = {
            entry: roles.role(scope, f"pods-{entry}", roles.PODS, policies)
            for entry, policies in settings.pod_roles.items()
        }
        # These must outlast whatever admins and pods put in the cluster.
        self.resources: list[pulumi.Resource] = [
            *(grant for arn in settings.admins for grant in self._grant(arn, "admin", "ClusterAdmin")),
            # It reads everything, Secrets too, since Helm keeps releases in them. It can change nothing.
            *(grant for arn in settings.previewers for grant in self._grant(arn, "previewer", "AdminView")),
            *(
                self._associate(scope, f"pods-{key}", key, role)
                for key, role in self._roles.items()
                if "/" in key
            ),
        ]

    def pod_role(
        self,
        key: str,
        account: str,
        parent: pulumi.Resource,
        *,
        policies: Iterable[str] = (),
        statements: Sequence[Statement] = (),
    ) -> pulumi.Resource:
        scope = replace(self._scope, parent=parent)
        role = roles.role(scope, key, roles.PODS, policies, statements)
        association: pulumi.Resource = self._associate(scope, key, account, role)
        return association

    def share_role(self, entry: str, accounts: Iterable[str]) -> list[pulumi.Resource]:
        scope, role = self._scope, self._roles.get(entry)
        others = sorted(set(accounts) - self._roles.keys())
        return (
            [self._associate(scope, f"pods-{account}", account, role) for account in others] if role else []
        )

    def admit(self, principal: str, groups: Iterable[str]) -> list[pulumi.Resource]:
        return list(self._entries(principal, "member", sorted(groups)))

    def _associate(
        self, scope: Scope, key: str, account: str, role: roles.Role
    ) -> aws.eks.PodIdentityAssociation:
        namespace, _, service_account = account.partition("/")
        return aws.eks.PodIdentityAssociation(
            f"{scope.name}-{key}",
            cluster_name=self._cluster.name,
            namespace=namespace,
            service_account=service_account,
            role_arn=role.arn,
            tags=scope.tags(),
            opts=scope.opts(*role.grants),
        )

    def _entries(self, arn: str, kind: str, groups: Sequence[str] = ()) -> list[aws.eks.AccessEntry]:
        """The principal's access entry, unless it has one."""
        if principal_key(arn) in self._admitted:
            return []
        self._admitted.add(principal_key(arn))
        scope = self._scope
        # A principal that moves from one list to another keeps its entry, since EKS refuses a second.
        others = [pulumi.Alias(name=_name(scope, other, arn)) for other in KINDS if other != kind]
        entry = aws.eks.AccessEntry(
            _name(scope, kind, arn),
            cluster_name=self._cluster.name,
            principal_arn=arn,
            kubernetes_groups=groups or None,
            type="STANDARD",
            tags=scope.tags(),
            opts=scope.opts().merge(pulumi.ResourceOptions(aliases=others)),
        )
        return [entry]

    def _grant(self, arn: str, kind: str, policy: str) -> list[pulumi.Resource]:
        scope = self._scope
        return [
            aws.eks.AccessPolicyAssociation(
                _name(scope, kind, arn),
                cluster_name=self._cluster.name,
                principal_arn=entry.principal_arn,
                policy_arn=f"arn:{scope.account.partition}:eks::aws:cluster-access-policy/AmazonEKS{policy}Policy",
                access_scope={"type": "cluster"},
                opts=scope.opts(),
            )
            for entry in self._entries(arn, kind)
        ]


def _name(scope: Scope, kind: str, arn: str) -> str:
    return f"{scope.name}-{kind}-{arn.partition('::')[2].replace(':', '-')}"
