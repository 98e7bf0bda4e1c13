"""Headlamp. It has no rights of its own: each visitor signs in with a token."""

from __future__ import annotations

from typing import Any

import pulumi
from pulumi_kubernetes.core.v1 import ServiceAccount
from pulumi_kubernetes.rbac.v1 import ClusterRole, ClusterRoleBinding

from ...config import Stack
from ...config.demand import Demand
from ...config.pins import charts
from ..addon import PART_OF, Addon, Endpoint
from ..changes.hazards import STATELESS_CHART
from ..footprint import Footprint, Pods
from ..helm.releases import Values

NAMESPACE = "headlamp"
VIEWER = "viewer"
CLUSTER_READER = "gpuyard-cluster-reader"

# What the built-in `view` role leaves out. Neither of them shows Secrets.
_READABLE = {
    "": ["nodes", "persistentvolumes"],
    "apiextensions.k8s.io": ["customresourcedefinitions"],
    "metrics.k8s.io": ["nodes", "pods"],
    "ray.io": ["rayclusters", "rayjobs", "rayservices"],
    "storage.k8s.io": ["storageclasses"],
}


def headlamp_values() -> Values:
    return {
        "fullnameOverride": "headlamp",
        "clusterRoleBinding": {"create": False},
        "config": {"unsafeUseServiceAccountToken": False},
        "service": {"type": "ClusterIP"},
    }


class Dashboard(Addon):
    key = "dashboard"
    section = "dashboard"
    chart = charts.HEADLAMP
    pages = ("dashboard",)
    hazards = STATELESS_CHART

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(namespaces=[NAMESPACE], pods=[Pods("headlamp", Demand(1))])

    def build(self) -> list[pulumi.Resource | None]:
        namespace = self.namespace(NAMESPACE)
        release = self.release(namespace=NAMESPACE, values=headlamp_values(), after=[namespace])
        if release:
            sign_in = f"kubectl -n {NAMESPACE} create token {VIEWER}"
            self.endpoints["dashboard"] = Endpoint(NAMESPACE, "headlamp", 80, 4466, sign_in)
        return [release, *self._viewer(namespace)]

    def _viewer(self, namespace: pulumi.Resource) -> list[pulumi.Resource]:
        def metadata(name: str, **more: str) -> Any:
            return {"name": name, "labels": PART_OF, **more}

        account = ServiceAccount(
            f"{self.prefix}-{VIEWER}",
            metadata=metadata(VIEWER, namespace=NAMESPACE),
            opts=self.opts(namespace),
        )
        rules: Any = [
            {"api_groups": [group], "resources": resources, "verbs": ["get", "list", "watch"]}
            for group, resources in _READABLE.items()
        ]
        role = ClusterRole(self.prefix, metadata=metadata(CLUSTER_READER), rules=rules, opts=self.opts())
        return [
            ClusterRoleBinding(
                f"{self.prefix}-{role_name}",
                metadata=metadata(f"gpuyard-dashboard-{role_name}"),
                role_ref={"api_group": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role_name},
                subjects=[{"kind": "ServiceAccount", "name": VIEWER, "namespace": NAMESPACE}],
                opts=self.opts(account, role),
            )
            for role_name in ("view", CLUSTER_READER)
        ]


ADDONS = (Dashboard,)
