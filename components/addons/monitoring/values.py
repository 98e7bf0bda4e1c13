"""Helm values for kube-prometheus-stack and dcgm-exporter."""

from collections.abc import Sequence

import pulumi

from ....config.addons.monitoring import has_dcgm
from ....config.pools import Pool, on_pools
from ...cluster import GpuSupply
from ...helm.releases import Values, merge
from ..gpu.footprint import OPERATOR_EXPORTER
from ..gpu.values import daemon_tolerations
from .dashboard import DASHBOARD_FILE
from .scraping import CHART_EXPORTER, NAMESPACE

GRAFANA = "grafana"
ADMIN_SECRET = "grafana-admin"
# What Prometheus may take of a node's disk when it has no volume.
UNKEPT_GIB = 5
# Compaction needs the rest.
FULL_SHARE = 0.8

# EKS hides these, k3s has them inside itself, and kubeadm and kind bind them to loopback.
_UNREACHABLE = ("kubeControllerManager", "kubeEtcd", "kubeProxy", "kubeScheduler")


def prometheus_values(
    pools: Sequence[Pool], *, retention_days: int, storage_gib: int, routing: Values
) -> Values:
    placed = _on_steady_nodes(pools)
    selector_keys = sorted({key for pool in pools if pool.gpu for key in pool.selector})
    return {
        **{component: {"enabled": False} for component in _UNREACHABLE},
        # A cluster that can grow, or has one node, never has a node to spare.
        "defaultRules": {"disabled": {"KubeCPUOvercommit": True, "KubeMemoryOvercommit": True}},
        "prometheusOperator": {
            # The operator checks rules itself. The webhook would add two Jobs, and a port to open.
            "admissionWebhooks": {"enabled": False},
            "tls": {"enabled": False},
            "prometheusInstanceNamespaces": [NAMESPACE],
            "alertmanagerInstanceNamespaces": [NAMESPACE],
            "resources": _requests("20m", "96Mi"),
            **placed,
        },
        "prometheus": {"prometheusSpec": _prometheus(retention_days, storage_gib) | placed},
        "alertmanager": {"config": routing, "alertmanagerSpec": placed},
        "grafana": _grafana(kept=storage_gib > 0, has_gpus=bool(selector_keys)) | placed,
        "kube-state-metrics": {
            "metricLabelsAllowlist": [f"nodes=[{','.join(selector_keys)}]"] if selector_keys else [],
            "resources": _requests("10m", "64Mi"),
            **placed,
        },
        "prometheus-node-exporter": {
            # On the host's network it would answer on the node's public address, with no sign-in.
            "hostNetwork": False,
            "tolerations": [{"operator": "Exists"}],
        },
    }


def with_kept_claim(values: Values, own: Values) -> Values:
    """Have Helm spare Grafana's claim when an edit of the user's `own` values drops or renames it.

    A StatefulSet's claims stay anyway, and Kubernetes would refuse a new annotation on its template.
    """
    grafana = merge(values, own)["grafana"]
    persistence = grafana.get("persistence") if isinstance(grafana, dict) else None
    if not isinstance(persistence, dict) or not persistence.get("enabled"):
        return values
    if grafana.get("useStatefulSet") or persistence.get("type", "pvc") != "pvc":
        return values
    return merge(values, {"grafana": {"persistence": {"annotations": {"helm.sh/resource-policy": "keep"}}}})


def _on_steady_nodes(pools: Sequence[Pool]) -> Values:
    """These pods would keep a node from scaling down. It is no demand, as a volume may tie them to one."""
    terms = [
        {"weight": 100, "preference": pool.node_selector_term}
        for pool in pools
        if pool.min and pool.is_open and not pool.gpu
    ]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    return {"affinity": affinity} if terms else {}


def _prometheus(retention_days: int, storage_gib: int) -> Values:
    others = [
        {"key": "app", "operator": "NotIn", "values": [OPERATOR_EXPORTER]},
        {"key": "app.kubernetes.io/name", "operator": "NotIn", "values": [CHART_EXPORTER]},
    ]
    spec: Values = {
        "retention": f"{retention_days}d",
        "retentionSize": f"{int((storage_gib or UNKEPT_GIB) * 1024 * FULL_SHARE)}MB",
        "resources": _requests("100m", "768Mi"),
        # Users' own monitors and rules count with no label. Only DCGM's are ignored, as ours scrape it.
        "serviceMonitorSelector": {"matchExpressions": others},
        **{f"{kind}SelectorNilUsesHelmValues": False for kind in ("podMonitor", "probe", "rule")},
    }
    if storage_gib:
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": f"{storage_gib}Gi"}}}
        spec["storageSpec"] = {"volumeClaimTemplate": {"spec": claim}}
    return spec


def _grafana(*, kept: bool, has_gpus: bool) -> Values:
    quiet = ("reporting_enabled", "check_for_updates", "check_for_plugin_updates")
    settings: Values = {"analytics": dict.fromkeys(quiet, False)}
    if has_gpus:
        settings["dashboards"] = {"default_home_dashboard_path": f"/tmp/dashboards/{DASHBOARD_FILE}"}
    return {
        "fullnameOverride": GRAFANA,
        "admin": {"existingSecret": ADMIN_SECRET},
        "grafana.ini": settings,
        # To look for dashboards everywhere, it would be given every Secret of the cluster to read.
        "rbac": {"namespaced": True},
        "sidecar": {"dashboards": {"searchNamespace": NAMESPACE}},
        "persistence": {"enabled": kept, "size": "2Gi"},
        # A second pod could not mount the volume while the first has it.
        "deploymentStrategy": {"type": "Recreate"},
        # The pod's fsGroup does this, and the container can fail on folders that Grafana made.
        "initChownData": {"enabled": False},
        "resources": _requests("50m", "256Mi"),
    }


def alert_routing(*, slack: pulumi.Input[str] | None, webhook: pulumi.Input[str] | None) -> Values:
    """People get gpuyard's warnings and everything critical. The rest is only shown."""
    team: Values = {"name": "team"}
    if slack is not None:
        message = {
            "title": "{{ .CommonLabels.alertname }} is {{ .Status }}",
            "text": "{{ range .Alerts }}{{ .Annotations.description }}\n{{ end }}",
        }
        team["slack_configs"] = [{"api_url": slack, "send_resolved": True, **message}]
    if webhook is not None:
        team["webhook_configs"] = [{"url": webhook, "send_resolved": True}]
    routes = [
        {"receiver": "team", "matchers": matchers}
        for matchers in (['severity = "critical"'], ['severity = "warning"', 'source = "gpuyard"'])
    ]
    return {
        "route": {"receiver": "null", "group_by": ["alertname", "namespace", "pool"], "routes": routes},
        "receivers": [{"name": "null"}, team],
    }


def exporter_values(pools: Sequence[Pool], supply: GpuSupply) -> Values:
    values: Values = {
        "affinity": {"nodeAffinity": on_pools(filter(has_dcgm, pools))},
        "tolerations": daemon_tolerations(pools),
        # DCGM reads Xid 79, 119 and 120 from /dev/kmsg. GPU Operator runs its exporter like this too.
        "securityContext": {"privileged": True, "allowPrivilegeEscalation": True},
        "service": {"enable": False},
        "serviceMonitor": {"enabled": False},
        # Its memory grows with the node's cards, and a throttled start misses its liveness probe.
        "resources": {"limits": {"cpu": "1", "memory": "1Gi"}},
    }
    if supply.runtime_class:
        values["runtimeClassName"] = supply.runtime_class
    return values


def _requests(cpu: str, memory: str) -> Values:
    return {"requests": {"cpu": cpu, "memory": memory}}
