"""metrics-server, for `kubectl top` and the dashboard, wherever the cluster lacks it."""

from __future__ import annotations

import pulumi

from ...config import Stack
from ...config.demand import Demand
from ...config.pins import charts
from ..addon import PART_OF, Addon
from ..changes.hazards import STATELESS_CHART
from ..cluster import Bundled
from ..footprint import Footprint, Pods
from ..helm.releases import Values


def metrics_server_values(kubelets_verifiable: bool) -> Values:
    values: Values = {"commonLabels": PART_OF}
    if not kubelets_verifiable:
        values["args"] = ["--kubelet-insecure-tls"]
    return values


class MetricsServer(Addon):
    key = "metrics-server"
    section = "metricsServer"
    chart = charts.METRICS_SERVER
    hazards = STATELESS_CHART

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        enabled = stack.metrics_server.enabled
        return not bundled.metrics_server if enabled is None else enabled

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(pods=[Pods("metrics-server", Demand(1, 100, 200))])

    def build(self) -> list[pulumi.Resource | None]:
        values = metrics_server_values(self.cluster.kubelets_verifiable)
        return [self.release(namespace="kube-system", values=values)]


ADDONS = (MetricsServer,)
