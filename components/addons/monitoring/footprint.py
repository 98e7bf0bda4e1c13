"""What monitoring takes up, and the pods that Prometheus Operator makes."""

from ....config import Stack
from ....config.demand import Demand
from ...footprint import Footprint, Lookup, Metrics, Pods, PodSet, Workload
from ...kube import Object
from ...workloads import plain_pod
from ..gpu.footprint import OPERATOR_EXPORTER
from .scraping import CHART_EXPORTER, NAMESPACE

_PLACEMENT = ("nodeSelector", "tolerations", "affinity", "priorityClassName", "topologySpreadConstraints")


def footprint(stack: Stack) -> Footprint:
    # Prometheus, its operator, Grafana and kube-state-metrics.
    pods = [Pods("monitoring", Demand(4, 180, 1184)), Pods("node-exporter", Demand(1), "every node")]
    of_chart, metrics = {"app.kubernetes.io/name": CHART_EXPORTER}, []
    if stack.monitoring.installs_exporter(stack):
        pods.append(Pods("dcgm-exporter", Demand(1, 100, 128), "GPU nodes"))
        metrics = [Metrics("dcgm", of_chart, NAMESPACE)]
    elif stack.gpu_pools and stack.gpu.stack != "operator":
        # Someone else's exporter, of either kind and in any namespace.
        metrics = [
            Metrics("dcgm", of_chart, None),
            Metrics("dcgm-of-operator", {"app": OPERATOR_EXPORTER}, None),
        ]
    operators = {f"monitoring.coreos.com/{kind}": _server for kind in ("Prometheus", "Alertmanager")}
    return Footprint(namespaces=[NAMESPACE], pods=pods, metrics=metrics, operators=operators)


def _server(obj: Object, lookup: Lookup) -> Workload:
    role, spec = obj["kind"].lower(), obj["spec"]
    template = plain_pod(role, **{key: spec[key] for key in _PLACEMENT if key in spec})
    template["spec"]["containers"][0]["resources"] = spec.get("resources", {})
    if claim := spec.get("storage", {}).get("volumeClaimTemplate"):
        volume = {"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": claim["spec"]}}}
        template["spec"]["volumes"] = [volume]
    return Workload(obj, [PodSet(role, template, spec.get("replicas", 1) * spec.get("shards", 1))])
