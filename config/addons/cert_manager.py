"""`gpuyard:certManager`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base import ChartSettings

if TYPE_CHECKING:
    from ..stack import Stack


class CertManagerSettings(ChartSettings):
    enabled: bool | None = None
    """Unless given, it is installed where the cluster has none and another add-on or a chart needs it."""


def needs_cert_manager(stack: Stack) -> bool:
    through_cluster_api = any(
        getattr(tenant, "via", None) == "cluster-api" for tenant in stack.tenants.values()
    )
    awaited = any({"certManager", "cert-manager"} & {*chart.after} for chart in stack.charts.values())
    return through_cluster_api or awaited or stack.kubeflow.has("dashboard")
