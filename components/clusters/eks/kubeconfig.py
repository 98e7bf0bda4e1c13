"""A kubeconfig that signs in as the stack's AWS provider does. The aws CLI cannot see Pulumi's config."""

from typing import Any

import pulumi
import pulumi_aws as aws
import yaml

from ....config.aws.account import Account
from ...aws.scope import Scope
from ...kube.kubeconfigs import one_context


def kubeconfig(scope: Scope, cluster: "aws.eks.Cluster", *, with_keys: bool) -> pulumi.Output[str]:
    text: Any = pulumi.Output.all(cluster.endpoint, cluster.certificate_authority.data).apply(
        lambda found: kubeconfig_text(scope.account, scope.cluster, found[0], found[1], with_keys=with_keys)
    )
    return pulumi.Output.secret(text)


def kubeconfig_text(account: Account, name: str, endpoint: str, authority: str, *, with_keys: bool) -> str:
    keys = account.key_env if with_keys else {}
    args = ["eks", "get-token", "--cluster-name", name, "--region", account.region, "--output", "json"]
    # As an argument, because keys in the environment would win over AWS_PROFILE.
    if account.profile and not keys:
        args += ["--profile", account.profile]
    for role in account.roles:
        args += ["--role-arn", role["roleArn"]]
    plugin: dict[str, Any] = {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "aws",
        "args": args,
    }
    if env := account.file_env | keys:
        plugin["env"] = [{"name": variable, "value": value} for variable, value in env.items()]
    server = {"server": endpoint, "certificate-authority-data": authority}
    return yaml.safe_dump(one_context(name, server, {"exec": plugin}))
