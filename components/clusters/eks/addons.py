"""EKS's managed add-ons. No node turns Ready without the first three, and the other two need a node."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
import pulumi_aws as aws
from pulumi_kubernetes.storage.v1 import StorageClass

from ...aws.scope import Scope
from . import roles

STORAGE_CLASS = "gp3"

Versions = Mapping[str, Any]


def before_nodes(scope: Scope, cluster: aws.eks.Cluster, chosen: Versions) -> list[pulumi.Resource]:
    agent = _addon(scope, cluster, "eks-pod-identity-agent", chosen, [])
    role = roles.role(scope, "vpc-cni", roles.PODS, roles.managed(scope, "AmazonEKS_CNI_Policy"))
    values = {
        "enableNetworkPolicy": "true",
        "env": {"ADDITIONAL_ENI_TAGS": json.dumps(scope.inherited_tags(), sort_keys=True)},
    }
    cni = _addon(scope, cluster, "vpc-cni", chosen, [agent], values, ("aws-node", role))
    return [agent, cni, _addon(scope, cluster, "kube-proxy", chosen, [])]


def after_nodes(
    scope: Scope, cluster: aws.eks.Cluster, chosen: Versions, nodes: Sequence[pulumi.Resource]
) -> list[pulumi.Resource]:
    dns = _addon(scope, cluster, "coredns", chosen, nodes)
    role = roles.role(
        scope, "ebs-csi", roles.PODS, roles.managed(scope, "service-role/AmazonEBSCSIDriverPolicy")
    )
    # The driver takes its tags as one comma-separated flag, and does not start with a reserved one.
    tags = {
        key: value
        for key, value in scope.inherited_tags().items()
        if "," not in key + value and not key.startswith("kubernetes.io")
    }
    values = {"controller": {"extraVolumeTags": tags}}
    return [
        dns,
        _addon(scope, cluster, "aws-ebs-csi-driver", chosen, [dns], values, ("ebs-csi-controller-sa", role)),
    ]


def _addon(
    scope: Scope,
    cluster: aws.eks.Cluster,
    name: str,
    chosen: Versions,
    after: Sequence[pulumi.Resource],
    values: Mapping[str, Any] | None = None,
    identity: tuple[str, roles.Role] | None = None,
) -> aws.eks.Addon:
    return aws.eks.Addon(
        f"{scope.name}-{name}",
        cluster_name=cluster.name,
        addon_name=name,
        addon_version=chosen[name],
        configuration_values=values and json.dumps(values, sort_keys=True),
        pod_identity_associations=identity
        and [{"service_account": identity[0], "role_arn": identity[1].arn}],
        resolve_conflicts_on_create="OVERWRITE",
        resolve_conflicts_on_update="OVERWRITE",
        tags=scope.tags(),
        opts=scope.opts(*after, *(identity[1].grants if identity else ())),
    )


def storage_class(name: str, opts: pulumi.ResourceOptions) -> StorageClass:
    return StorageClass(
        f"{name}-{STORAGE_CLASS}",
        metadata={
            "name": STORAGE_CLASS,
            "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
        },
        provisioner="ebs.csi.aws.com",
        parameters={"type": "gp3", "encrypted": "true"},
        # A volume is in one zone, so it is made where its first pod lands.
        volume_binding_mode="WaitForFirstConsumer",
        allow_volume_expansion=True,
        opts=opts,
    )
