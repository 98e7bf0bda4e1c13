"""kube-prometheus-stack and DCGM's exporter, with gpuyard's own dashboard and alerts."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import pulumi
from pulumi_kubernetes.apiextensions import CustomResource
from pulumi_kubernetes.core.v1 import ConfigMap, Secret

from ....config import Problem, Stack, StackError
from ....config.pins import charts
from ...addon import PART_OF, Addon, Endpoint, print_secret
from ...crds import ChartCrds
from ...generated import GeneratedSecret
from ...preflight import Needs
from . import footprint
from .dashboard import DASHBOARD_FILE, gpu_dashboard
from .hazards import HAZARDS
from .rules import gpu_rules
from .scraping import NAMESPACE, pod_monitors, private_policy
from .values import ADMIN_SECRET, GRAFANA, alert_routing, exporter_values, prometheus_values, with_kept_claim

ADMIN, PASSWORD_KEY = "admin", "admin-password"
NO_SIGN_IN = "None is needed. Only a forwarded port reaches it."
NO_VOLUMES = (
    "The cluster has no default StorageClass, so metrics last only as long as Prometheus's pod. "
    "Turn gpuyard:storage on, or set gpuyard:monitoring.storageGiB to 0."
)
TAKEN = (
    f"The cluster already has a namespace `{NAMESPACE}`, and a second Prometheus would harm the one in it. "
    "Turn this off, or delete the namespace if nothing uses it."
)


class Monitoring(Addon):
    key = "monitoring"
    section = "monitoring"
    footprint = staticmethod(footprint.footprint)
    partly_after = ("storage", "gpu")
    pages = ("grafana", "prometheus", "alertmanager")
    hazards = HAZARDS

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[charts.Chart]:
        yield charts.PROMETHEUS_STACK.at(stack.monitoring.version)
        if stack.monitoring.installs_exporter(stack):
            yield charts.DCGM_EXPORTER.at(stack.monitoring.exporter.version)

    def build(self) -> list[pulumi.Resource | None]:
        chart = charts.PROMETHEUS_STACK.at(self.stack.monitoring.version)
        if chart in self.site.charts.left_out:
            return []
        if NAMESPACE in self.cluster.foreign_namespaces:
            raise StackError([Problem(("monitoring", "enabled"), TAKEN)])
        # Both exporters read the node's own files.
        namespace = self.namespace(NAMESPACE, privileged=True)
        # The release waits for storage anyway, and until then these large CRDs would only hold up others'.
        opts = self.step_opts(namespace, *self.site.ready("storage"))
        crds = ChartCrds(self.prefix, self.cluster.kubeconfig, self.site.charts.locate(chart), opts)
        inputs = [self._admin_secret(namespace), self._dashboard(namespace), self._policy(namespace)]
        release = self.release(
            chart,
            namespace=NAMESPACE,
            values=self._values(),
            after=[crds, *inputs, *self.site.ready("storage")],
            skip_crds=True,
        )
        self.endpoints |= _endpoints(chart.name)
        return [release, self._exporter(namespace), *self._monitors_and_rules(crds)]

    def _values(self) -> dict[str, Any]:
        settings = self.stack.monitoring
        has_class = self.cluster.bundled.storage_class or self.site.ready("storage")
        if settings.storage_gib and not has_class:
            pulumi.log.warn(NO_VOLUMES)
        slack, webhook = (
            pulumi.Output.secret(address.get_secret_value()) if address else None
            for address in (settings.alerts.slack, settings.alerts.webhook)
        )
        values = prometheus_values(
            self.cluster.pools,
            retention_days=settings.retention_days,
            storage_gib=settings.storage_gib if has_class else 0,
            routing=alert_routing(slack=slack, webhook=webhook),
        )
        return with_kept_claim(values, settings.values)

    def _admin_secret(self, namespace: pulumi.Resource) -> Secret:
        password = GeneratedSecret(f"{self.prefix}-{ADMIN_SECRET}", pulumi.ResourceOptions(parent=self)).value
        self.outputs["grafanaPassword"] = password
        return Secret(
            f"{self.prefix}-{ADMIN_SECRET}",
            metadata=_metadata(ADMIN_SECRET),
            string_data={"admin-user": ADMIN, PASSWORD_KEY: password},
            opts=self.opts(namespace),
        )

    def _dashboard(self, namespace: pulumi.Resource) -> ConfigMap | None:
        if not self.cluster.gpu_pools:
            return None
        dashboard = gpu_dashboard(self.stack.monitoring.alerts.idle_percent, ray=self.stack.ray.enabled)
        return ConfigMap(
            f"{self.prefix}-dashboard",
            metadata=_metadata("gpuyard-dashboard", grafana_dashboard="1"),
            data={DASHBOARD_FILE: json.dumps(dashboard, indent=1)},
            opts=self.opts(namespace),
        )

    def _policy(self, namespace: pulumi.Resource) -> CustomResource:
        return self._object("networking.k8s.io/v1", "NetworkPolicy", "private", private_policy(), namespace)

    def _exporter(self, namespace: pulumi.Resource) -> pulumi.Resource | None:
        if not self.stack.monitoring.installs_exporter(self.stack):
            return None
        return self.release(
            charts.DCGM_EXPORTER,
            self.stack.monitoring.exporter,
            namespace=NAMESPACE,
            values=exporter_values(self.cluster.pools, self.cluster.gpu),
            after=[namespace, *self.site.ready("gpu")],
            resource_name=f"{self.prefix}-exporter",
        )

    def _monitors_and_rules(self, crds: pulumi.Resource) -> Iterator[pulumi.Resource]:
        for name, spec in pod_monitors(Needs.at(self.site).footprints.values()).items():
            yield self._object("monitoring.coreos.com/v1", "PodMonitor", name, spec, crds)
        if self.cluster.gpu_pools:
            rules = gpu_rules(self.cluster.gpu_pools, self.stack.monitoring)
            yield self._object("monitoring.coreos.com/v1", "PrometheusRule", "gpus", rules, crds)

    def _object(
        self, api_version: str, kind: str, name: str, spec: dict[str, Any], after: pulumi.Resource
    ) -> CustomResource:
        return CustomResource(
            f"{self.prefix}-{name}",
            api_version=api_version,
            kind=kind,
            metadata=_metadata(f"gpuyard-{name}"),
            spec=spec,
            opts=self.opts(after),
        )


def _metadata(name: str, **labels: str) -> Any:
    return {"name": name, "namespace": NAMESPACE, "labels": PART_OF | labels}


def _endpoints(release: str) -> dict[str, Endpoint]:
    return {
        "grafana": Endpoint(
            NAMESPACE, GRAFANA, 80, 3000, print_secret(NAMESPACE, ADMIN_SECRET, PASSWORD_KEY)
        ),
        "prometheus": Endpoint(NAMESPACE, f"{release}-prometheus", 9090, 9090, NO_SIGN_IN),
        "alertmanager": Endpoint(NAMESPACE, f"{release}-alertmanager", 9093, 9093, NO_SIGN_IN),
    }


ADDONS = (Monitoring,)
