"""What Prometheus scrapes besides the chart's own targets, and who may reach it."""

from typing import Any

from ....config import Stack
from ....config.pins import charts
from ..ray.spec import NAMESPACE as RAY_NAMESPACE

Object = dict[str, Any]

NAMESPACE = "monitoring"
# GPU Operator's `app` label on its exporter's pods and ServiceMonitor.
OPERATOR_EXPORTER = "nvidia-dcgm-exporter"
CHART_EXPORTER = charts.DCGM_EXPORTER.name


def pod_monitors(stack: Stack) -> dict[str, Object]:
    """PodMonitors by name. The exporters' own ServiceMonitors would not say which node a GPU is in."""
    monitors = {}
    of_operator, of_chart = {"app": OPERATOR_EXPORTER}, {"app.kubernetes.io/name": CHART_EXPORTER}
    if stack.monitoring.installs_exporter(stack):
        monitors["dcgm"] = _monitor(of_chart, NAMESPACE)
    elif stack.gpu_pools and stack.gpu.stack == "operator":
        monitors["dcgm"] = _monitor(of_operator, charts.GPU_OPERATOR.name)
    elif stack.gpu_pools:
        # Someone else's exporter, of either kind and in any namespace.
        monitors = {"dcgm": _monitor(of_chart, None), "dcgm-of-operator": _monitor(of_operator, None)}
    if stack.ray.enabled:
        labels = {"podTargetLabels": ["ray.io/cluster", "ray.io/group"]}
        monitors["ray"] = _monitor({"ray.io/is-ray-node": "yes"}, RAY_NAMESPACE) | labels
    return monitors


def _monitor(labels: dict[str, str], namespace: str | None) -> Object:
    """The labels that name a GPU's user clash with the target's own, and so arrive as `exported_*`."""
    node = {"action": "replace", "sourceLabels": ["__meta_kubernetes_pod_node_name"], "targetLabel": "node"}
    return {
        "namespaceSelector": {"matchNames": [namespace]} if namespace else {"any": True},
        "selector": {"matchLabels": labels},
        "podMetricsEndpoints": [{"port": "metrics", "interval": "30s", "relabelings": [node]}],
    }


def private_policy() -> Object:
    """Neither has a sign-in, and anyone who reaches Alertmanager can silence an alert."""
    servers = {"key": "app.kubernetes.io/name", "operator": "In", "values": ["alertmanager", "prometheus"]}
    neighbours = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}}
    return {
        "podSelector": {"matchExpressions": [servers]},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [neighbours]}],
    }
