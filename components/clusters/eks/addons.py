"""EKS's managed add-ons. No node turns Ready without the first three, and the others need a node."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pulumi
import pulumi_aws as aws
from pulumi_kubernetes.storage.v1 import StorageClass

from ....config.pools import Pool, tolerations
from ....config.targets.eks import NODE_MONITOR
from ...aws.scope import Scope
from ...footprint import DEFAULT_CLASS
from . import roles
from .drift import DriftChecks

STORAGE_CLASS = "gp3"


@dataclass(frozen=True)
class ManagedAddons:
    scope: Scope
    cluster: aws.eks.Cluster
    versions: Mapping[str, Any]
    drift: DriftChecks

    def before_nodes(self) -> list[pulumi.Resource]:
        scope, agent = self.scope, self._addon("eks-pod-identity-agent", [])
        role = roles.role(scope, "vpc-cni", roles.PODS, roles.managed(scope, "AmazonEKS_CNI_Policy"))
        values = {
            "enableNetworkPolicy": "true",
            "env": {"ADDITIONAL_ENI_TAGS": json.dumps(scope.inherited_tags(), sort_keys=True)},
        }
        return [
            agent,
            self._addon("vpc-cni", [agent], values, ("aws-node", role)),
            self._addon("kube-proxy", []),
        ]

    def after_nodes(self, nodes: Sequence[pulumi.Resource], pools: Sequence[Pool]) -> list[pulumi.Resource]:
        scope, dns = self.scope, self._addon("coredns", nodes)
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
        made = [dns, self._addon("aws-ebs-csi-driver", [dns], values, ("ebs-csi-controller-sa", role))]
        if NODE_MONITOR in self.versions:
            # The part that reads GPUs tolerates no taint by itself.
            made.append(self._addon(NODE_MONITOR, [dns], {"dcgmAgent": {"tolerations": tolerations(pools)}}))
        return made

    def _addon(
        self,
        name: str,
        after: Sequence[pulumi.Resource],
        values: Mapping[str, Any] | None = None,
        identity: tuple[str, roles.Role] | None = None,
    ) -> aws.eks.Addon:
        scope = self.scope
        addon = aws.eks.Addon(
            f"{scope.name}-{name}",
            cluster_name=self.cluster.name,
            addon_name=name,
            addon_version=self.drift.after_cluster(self.versions[name]),
            configuration_values=values and json.dumps(values, sort_keys=True),
            pod_identity_associations=identity
            and [{"service_account": identity[0], "role_arn": identity[1].arn}],
            resolve_conflicts_on_create="OVERWRITE",
            resolve_conflicts_on_update="OVERWRITE",
            tags=scope.tags(),
            opts=scope.opts(*after, *(identity[1].grants if identity else ())),
        )
        self.drift.addon(addon, name, self.versions[name])
        return addon


def storage_class(name: str, opts: pulumi.ResourceOptions) -> StorageClass:
    return StorageClass(
        f"{name}-{STORAGE_CLASS}",
        metadata={"name": STORAGE_CLASS, "annotations": {DEFAULT_CLASS: "true"}},
        provisioner="ebs.csi.aws.com",
        parameters={"type": "gp3", "encrypted": "true"},
        # A volume is in one zone, so it is made where its first pod lands.
        volume_binding_mode="WaitForFirstConsumer",
        allow_volume_expansion=True,
        opts=opts,
    )
