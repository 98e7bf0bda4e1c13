"""A vCluster for each tenant, with a GPU quota that the host enforces."""

from __future__ import annotations

from collections.abc import Iterator

import pulumi

from ....config import Stack
from ....config.pins import charts
from ....config.pins.tenants import COREDNS_IMAGES, HOSTS_FILE_IMAGE
from ...addon import Addon
from ...artifacts import Artifact, ContainerImage
from ...cluster import Bundled
from ...deployed import Deployed
from ...kube import Object
from . import footprint
from .cluster_api import ClusterApi
from .hazards import HAZARDS
from .home import SYNCED_LABEL
from .tenant import Tenant


class Tenants(Addon):
    key = "tenant"
    section = "tenants"
    footprint = staticmethod(footprint.footprint)
    partly_after = ("storage", "cluster-api", "gpu", "gpu-check")
    hazards = HAZARDS

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return bool(stack.tenants)

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[charts.Chart]:
        for tenant in stack.tenants.values():
            if tenant.via == "chart":
                yield charts.VCLUSTER.at(tenant.version)
            if tenant.kuberay.enabled:
                yield charts.KUBERAY_OPERATOR.at(tenant.kuberay.version)
            if tenant.gpu_operator.enabled:
                yield charts.GPU_OPERATOR.at(tenant.gpu_operator.version)

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield from super().artifacts(stack)
        yield ContainerImage(HOSTS_FILE_IMAGE)
        yield ContainerImage(COREDNS_IMAGES[stack.cluster.version])

    @classmethod
    def is_platform(cls, deployed: Deployed, pod: Object) -> bool | None:
        return False if SYNCED_LABEL in pod["metadata"].get("labels", {}) else None

    def build(self) -> list[pulumi.Resource | None]:
        tenants = {
            name: Tenant(self, name, settings) for name, settings in sorted(self.stack.tenants.items())
        }
        self.outputs["tenants"] = {name: tenant.summary for name, tenant in tenants.items()}
        for name, tenant in tenants.items():
            if tenant.kubeconfig is None:
                pulumi.log.warn(f"Tenant {name} is {tenant.summary['status']}.")
            else:
                # `pulumi stack output` cannot pick from a map.
                self.outputs[f"kubeconfig-{name}"] = tenant.kubeconfig
        return [resource for tenant in tenants.values() for resource in tenant.ready]


ADDONS = (ClusterApi, Tenants)
