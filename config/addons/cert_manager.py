"""`gpuyard:certManager`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base import ChartSettings

if TYPE_CHECKING:
    from ..stack import Stack


class CertManagerSettings(ChartSettings):
    enabled: bool | None = None
    """Unless given, it is installed when Kubeflow or Cluster API needs it and the cluster has none."""


def needs_cert_manager(stack: Stack) -> bool:
    through_cluster_api = any(
        getattr(tenant, "via", None) == "cluster-api" for tenant in stack.tenants.values()
    )
    return through_cluster_api or stack.kubeflow.has("dashboard")
