"""What Prometheus scrapes besides the chart's own targets, and who may reach it."""

from collections.abc import Iterable

from ....config.pins import charts
from ...footprint import Footprint, Metrics
from ...kube import Object

NAMESPACE = "monitoring"
CHART_EXPORTER = charts.DCGM_EXPORTER.name


def pod_monitors(footprints: Iterable[Footprint]) -> dict[str, Object]:
    """PodMonitors by name. The exporters' own ServiceMonitors would not say which node a GPU is in."""
    return {metrics.name: _monitor(metrics) for footprint in footprints for metrics in footprint.metrics}


def _monitor(metrics: Metrics) -> Object:
    """A PodMonitor's spec. Labels that clash with the target's own arrive as `exported_*`."""
    node = {"action": "replace", "sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "node"}
    return {
        "namespaceSelector": {"matchNames": [metrics.namespace]} if metrics.namespace else {"any": True},
        "selector": {"matchLabels": dict(metrics.labels)},
        "podMetricsEndpoints": [{"port": metrics.port, "interval": "30s", "relabelings": [node]}],
        **({"podTargetLabels": list(metrics.pod_labels)} if metrics.pod_labels else {}),
    }


def private_policy() -> Object:
    """A NetworkPolicy's spec that closes Prometheus and Alertmanager, since neither has a sign-in."""
    servers = {"key": "app.kubernetes.io/name", "operator": "In", "values": ["alertmanager", "prometheus"]}
    neighbours = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}}
    return {
        "podSelector": {"matchExpressions": [servers]},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [neighbours]}],
    }
