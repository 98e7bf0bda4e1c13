"""Where a platform's AWS resources go, and how they are named and tagged."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pulumi

from ...config import Stack
from ...config.aws.account import Account
from ..cloud import Cloud, Iam
from ..cluster import Target

CLUSTER_TAG = "gpuyard.io/cluster"


@dataclass(frozen=True)
class Scope:
    # The platform's name, which starts every Pulumi name.
    name: str
    # The cluster's name in the account.
    cluster: str
    account: Account
    user_tags: Mapping[str, str]
    parent: pulumi.Resource

    @classmethod
    def of(cls, target: Target, stack: Stack, tags: Mapping[str, str], cluster: str | None = None) -> Scope:
        return cls(
            target.prefix, cluster or default_cluster_name(target.prefix), Account.of(stack), tags, target
        )

    def cloud(
        self,
        vpc_id: pulumi.Input[str],
        subnets: Mapping[str, pulumi.Input[str]],
        security_group_id: pulumi.Input[str],
        iam: Iam | None = None,
    ) -> Cloud:
        place = (self.account.region, self.account.partition, self.cluster)
        return Cloud(*place, vpc_id, subnets, security_group_id, self.tags(), iam)

    def opts(self, *after: pulumi.Resource) -> pulumi.ResourceOptions:
        return pulumi.ResourceOptions(parent=self.parent, depends_on=list(after))

    @property
    def invoke_opts(self) -> pulumi.InvokeOptions:
        return pulumi.InvokeOptions(parent=self.parent)

    def step_inputs(self) -> dict[str, Any]:
        """What a step needs to run the aws CLI on this cluster, as the stack's provider signs in."""
        config = {key: value for key, value in self.account.config.items() if key.startswith("aws:")}
        return {"account": pulumi.Output.secret(config), "cluster": self.cluster}

    def tags(self, part: str | None = None) -> dict[str, str]:
        named = {"Name": f"{self.cluster}-{part}"} if part else {}
        return {**self.user_tags, CLUSTER_TAG: self.cluster, **named}

    def inherited_tags(self, part: str | None = None) -> dict[str, str]:
        """Tags for what AWS makes on the stack's behalf, which the provider's default tags never reach."""
        return self.account.default_tags | self.tags(part)

    def name_prefix(self, purpose: str) -> str:
        """Short enough for an IAM role once the provider has added its suffix."""
        return f"{self.cluster[: 36 - len(purpose)]}-{purpose}-"


def default_cluster_name(name: str) -> str:
    """The stock program's one platform adds nothing to the stack's name."""
    parts = [pulumi.get_project(), pulumi.get_stack(), *([] if name == "main" else [name])]
    return re.sub(r"[^A-Za-z0-9_-]+", "-", "-".join(parts))[-63:].lstrip("-_")
