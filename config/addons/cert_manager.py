"""`gpuyard:certManager`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base import ChartSettings
from .tenants import use_cluster_api

if TYPE_CHECKING:
    from ..stack import Stack


class CertManagerSettings(ChartSettings):
    enabled: bool | None = None
    """Unless given, it is installed where the cluster has none and another add-on or a chart needs it."""


def needs_cert_manager(stack: Stack) -> bool:
    awaited = any({"certManager", "cert-manager"} & {*chart.after} for chart in stack.charts.values())
    return use_cluster_api(stack) or awaited or stack.kubeflow.has("dashboard")
