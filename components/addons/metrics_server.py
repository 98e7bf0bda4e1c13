"""metrics-server, for `kubectl top` and the dashboard, wherever the cluster lacks it."""

from __future__ import annotations

from collections.abc import Iterator

import pulumi

from ...config import Stack
from ...config.pins import charts
from ..addon import PART_OF, Addon
from ..cluster import Bundled
from ..helm.releases import Values


def metrics_server_values(kubelets_verifiable: bool) -> Values:
    values: Values = {"commonLabels": PART_OF}
    if not kubelets_verifiable:
        values["args"] = ["--kubelet-insecure-tls"]
    return values


class MetricsServer(Addon):
    key = "metrics-server"

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        enabled = stack.metrics_server.enabled
        return not bundled.metrics_server if enabled is None else enabled

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[charts.Chart]:
        yield charts.METRICS_SERVER.at(stack.metrics_server.version)

    def build(self) -> list[pulumi.Resource | None]:
        release = self.release(
            charts.METRICS_SERVER,
            self.stack.metrics_server,
            section="metricsServer",
            namespace="kube-system",
            values=metrics_server_values(self.cluster.kubelets_verifiable),
            after=[],
        )
        return [release]


ADDONS = (MetricsServer,)
