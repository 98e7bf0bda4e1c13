"""Cluster API with its vCluster provider, and the two objects that make a tenant through them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pulumi
import yaml
from pulumi_kubernetes.apiextensions import CustomResource

from ....config import Stack
from ....config.addons.tenants import use_cluster_api
from ....config.demand import Demand
from ....config.pins import charts
from ....config.pins import tenants as pins
from ...addon import PART_OF, Addon
from ...artifacts import Artifact, Unlisted
from ...cluster import Bundled
from ...footprint import Footprint, Pods
from ...helm.releases import TIMEOUT_SECONDS, Values
from .hazards import CLUSTER_API_HAZARDS

OPERATOR_NAMESPACE = "capi-operator-system"
INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"

CORE_SPEC = {"version": pins.CLUSTER_API}
PROVIDER_SPEC = {
    "version": pins.VCLUSTER_PROVIDER,
    "deployment": {"containers": [{"name": "kube-rbac-proxy", "imageUrl": pins.PROVIDER_SIDECAR}]},
}


def cluster_spec(tenant: str) -> Values:
    reference = {"apiGroup": INFRASTRUCTURE, "kind": "VCluster", "name": tenant}
    return {"controlPlaneRef": reference, "infrastructureRef": reference}


def vcluster_spec(chart: charts.Chart, mirror: str | None, values: Values) -> Values:
    """The provider runs Helm inside the cluster, with `--repo`, which rules out a folder or a registry."""
    repository = mirror if mirror and mirror.startswith(("http://", "https://")) else chart.repository
    return {
        "helmRelease": {
            "chart": {"name": chart.name, "repo": repository, "version": chart.version},
            "values": yaml.safe_dump(values),
        }
    }


class ClusterApi(Addon):
    key = "cluster-api"
    chart = charts.CLUSTER_API_OPERATOR
    partly_after = ("cert-manager",)
    hazards = CLUSTER_API_HAZARDS

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return use_cluster_api(stack)

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        # Cluster API itself, vCluster's provider, and kubeadm's two, which the operator adds.
        providers = Pods("providers", Demand(4), stand_in_namespace=OPERATOR_NAMESPACE)
        return Footprint(
            namespaces=[OPERATOR_NAMESPACE], pods=[Pods("operator", Demand(1, 100, 100)), providers]
        )

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield from super().artifacts(stack)
        yield Unlisted(
            "Cluster API's operator downloads its providers from GitHub, and they name their images."
        )

    def build(self) -> list[pulumi.Resource | None]:
        if {charts.CLUSTER_API_OPERATOR, charts.CERT_MANAGER} & self.site.charts.left_out:
            return []
        # The chart can name providers too, but as hooks: each upgrade would delete their namespaces,
        # and two kubeadm providers would come along at whatever version is newest.
        after = [self.namespace(OPERATOR_NAMESPACE), *self.site.ready("cert-manager")]
        operator = self.release(namespace=OPERATOR_NAMESPACE, after=after)
        core = self._declare("CoreProvider", "cluster-api", "capi-system", CORE_SPEC, operator)
        return [self._declare("InfrastructureProvider", "vcluster", "capi-vcluster", PROVIDER_SPEC, core)]

    def _declare(
        self, kind: str, name: str, namespace: str, spec: Values, after: pulumi.Resource | None
    ) -> CustomResource:
        metadata: Any = {"name": name, "namespace": namespace, "labels": PART_OF}
        if not self.cluster.simulated:
            metadata["annotations"] = {
                "pulumi.com/waitFor": "condition=Ready",
                "pulumi.com/timeoutSeconds": str(TIMEOUT_SECONDS),
            }
        return CustomResource(
            f"{self.prefix}-{name}",
            api_version="operator.cluster.x-k8s.io/v1alpha2",
            kind=kind,
            metadata=metadata,
            spec=spec,
            opts=self.opts(self.namespace(namespace), after),
        )
