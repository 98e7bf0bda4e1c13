"""IAM roles."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_aws as aws

from ...aws.scope import Scope
from ...cloud import Statement

PODS = "pods.eks.amazonaws.com"


@dataclass(frozen=True)
class Role:
    arn: pulumi.Output[str]
    # Whatever uses the role waits for these, so that it keeps its permissions until it is gone.
    grants: list[pulumi.Resource]


def managed(scope: Scope, *names: str) -> list[str]:
    return [f"arn:{scope.account.partition}:iam::aws:policy/{name}" for name in names]


def role(
    scope: Scope, key: str, service: str, policies: Iterable[str] = (), statements: Sequence[Statement] = ()
) -> Role:
    name = f"{scope.name}-{key}"
    actions = ["sts:AssumeRole", *(["sts:TagSession"] if service == PODS else [])]
    trust = {"Effect": "Allow", "Principal": {"Service": service}, "Action": actions}
    made = aws.iam.Role(
        name,
        name_prefix=scope.name_prefix(key.partition("/")[0][:16]),
        assume_role_policy=json.dumps(_document([trust])),
        tags=scope.tags(),
        opts=scope.opts(),
    )
    grants: list[pulumi.Resource] = [
        aws.iam.RolePolicyAttachment(
            f"{name}-{arn.partition('::')[2].replace(':policy', '').removeprefix('aws/')}",
            role=made.name,
            policy_arn=arn,
            opts=scope.opts(),
        )
        for arn in sorted(set(policies))
    ]
    if statements:
        policy = pulumi.Output.json_dumps(_document(statements))
        grants.append(aws.iam.RolePolicy(name, name=key, role=made.name, policy=policy, opts=scope.opts()))
    return Role(made.arn, grants)


def _document(statements: Sequence[Statement]) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": list(statements)}
