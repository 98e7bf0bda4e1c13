"""The resources of one tenant. None is shared with another, so each comes and goes alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi_kubernetes.apiextensions import CustomResource
from pulumi_kubernetes.core.v1 import ResourceQuota, Secret, ServiceAccount
from pulumi_kubernetes.rbac.v1 import Role, RoleBinding

from ....config.addons.tenants import InnerChart, TenantSettings
from ....config.pins import charts
from ....config.pools import Pool
from ...addon import PART_OF, Addon
from ...health.gpu_job import check_job
from ...helm.releases import Values, conceal, merge
from ...node_labels import NodeLabels
from ..gpu import CHECK_NAMESPACE
from .access import TUNNEL, TenantAccess, in_background, tunnel_command, tunnel_rules
from .cluster_api import INFRASTRUCTURE, cluster_spec, vcluster_spec
from .home import TenantHome, namespace_of
from .inside import TenantChart, TenantGpuCheck
from .values import inner_operator_values, own_label, quota, vcluster_values
from .volume import VolumeHold

SECTION = "tenants"
NOT_STARTED = "simulated: it does not run here, so it has no kubeconfig, and nothing was done inside it"
NOT_MADE = "simulated: Cluster API does not run here, so only its namespace and quota were made"
LEFT_OUT = "left out: its chart is not available, so only its namespace and quota were made"


@dataclass(frozen=True)
class Made:
    """A vCluster, by either route."""

    resource: pulumi.Resource
    # Differs whenever the vCluster was reconfigured.
    revision: object


class Tenant:
    def __init__(self, addon: Addon, name: str, settings: TenantSettings) -> None:
        self._addon, self._name, self._settings = addon, name, settings
        self._cluster, self._stack = addon.cluster, addon.stack
        self._prefix, self._namespace = f"{addon.prefix}-{name}", namespace_of(name)
        self._pools = settings.pools_in(addon.stack)
        self.kubeconfig: pulumi.Output[str] | None = None
        self.summary: dict[str, Any] = {
            "namespace": self._namespace,
            "gpus": settings.gpus,
            "via": settings.via,
        }
        self.ready = self._build()

    def _build(self) -> list[pulumi.Resource]:
        addon, kubeconfig = self._addon, self._cluster.kubeconfig
        # Removed last, it needs the storage provisioner to delete the volumes.
        opts = addon.step_opts(*addon.site.ready("storage"))
        home = TenantHome(self._prefix, kubeconfig, self._name, self._settings, opts)
        spec: Any = {"hard": quota(self._settings, self._cluster.pools)}
        limit = ResourceQuota(self._prefix, metadata=self._meta("gpuyard"), spec=spec, opts=addon.opts(home))
        selector, labelled = self._selector()
        values = vcluster_values(
            self._settings, self._cluster.version, self._pools, selector, self._cluster.gpu.runtime_class
        )
        route = self._by_chart if self._settings.via == "chart" else self._by_cluster_api
        made = route(values, [limit, *labelled])
        if made is None or self._cluster.simulated:
            unmade = LEFT_OUT if self._settings.via == "chart" else NOT_MADE
            self.summary["status"] = NOT_STARTED if made else unmade
            return [made.resource if made else limit]
        access = self._access(made, home)
        return [access, *self._inside(made, access)]

    def _meta(self, name: str, **more: Any) -> Any:
        return {"name": name, "namespace": self._namespace, "labels": PART_OF, **more}

    def _selector(self) -> tuple[dict[str, str], list[pulumi.Resource]]:
        """The labels of the nodes that it is held to. Where its pools share none, their nodes get one."""
        if self._settings.pools is None:
            return {}, []
        if shared := self._settings.shared_labels(self._stack):
            return shared, []
        own, kubeconfig = own_label(self._name), self._cluster.kubeconfig
        return own, [
            NodeLabels(f"{self._prefix}.{pool.name}", kubeconfig, pool.selector, own, self._addon.step_opts())
            for pool in self._pools
        ]

    def _by_chart(self, values: Values, after: list[pulumi.Resource]) -> Made | None:
        release = self._addon.release(
            charts.VCLUSTER,
            self._settings,
            namespace=self._namespace,
            values=values,
            after=[*after],
            resource_name=self._prefix,
            name=self._name,
            timeout=self._settings.timeout_seconds,
        )
        if release is None:
            return None
        return Made(release, release.status.apply(lambda status: status and status.revision))

    def _by_cluster_api(self, values: Values, after: list[pulumi.Resource]) -> Made | None:
        addon, settings = self._addon, self._settings
        # The two kinds come with the providers, which a simulated operator never installs.
        if self._cluster.simulated:
            return None
        chart = charts.VCLUSTER.at(settings.version)
        spec = vcluster_spec(chart, self._stack.mirror, merge(values, settings.values))
        if SECTION in self._stack.secret_sections:
            spec["helmRelease"]["values"] = pulumi.Output.secret(spec["helmRelease"]["values"])
        after = [*after, *addon.site.ready("cluster-api")]
        cluster = self._object("cluster.x-k8s.io/v1beta2", "Cluster", cluster_spec(self._name), after)
        vcluster = self._object(f"{INFRASTRUCTURE}/v1alpha1", "VCluster", spec, [cluster])
        opts = addon.step_opts(vcluster)
        VolumeHold(self._prefix, self._cluster.kubeconfig, self._namespace, self._name, opts)
        return Made(vcluster, spec)

    def _object(self, api: str, kind: str, spec: Values, after: list[pulumi.Resource]) -> CustomResource:
        opts = self._addon.opts(*after)
        return CustomResource(self._prefix, api, kind, spec, self._meta(self._name), opts)

    def _access(self, made: Made, home: pulumi.Resource) -> TenantAccess:
        name, settings = self._name, self._settings
        token = None if settings.server else self._tunnel_token(home)
        opts = self._addon.step_opts(made.resource, token)
        uid = token.metadata.apply(lambda metadata: metadata and metadata.uid) if token else None
        changes = {"vcluster": made.revision, "token": uid}
        access = TenantAccess(self._prefix, self._cluster.kubeconfig, name, settings, changes, opts)
        self.kubeconfig = pulumi.Output.secret(access.tenantKubeconfig)
        steps = [f"(umask 077; pulumi stack output kubeconfig-{name} --show-secrets > {name}.kubeconfig)"]
        if token:
            self.summary["tunnel"] = tunnel_command(name, settings.tunnel_port(name))
            steps.append(in_background(self.summary["tunnel"]))
        self.summary["connect"] = " && ".join([*steps, f"export KUBECONFIG=$PWD/{name}.kubeconfig"])
        return access

    def _tunnel_token(self, home: pulumi.Resource) -> Secret:
        """With it, the tenant's users need none of the host's credentials."""
        name, opts = self._prefix, self._addon.opts
        account = ServiceAccount(
            name, metadata=self._meta(TUNNEL), automount_service_account_token=False, opts=opts(home)
        )
        rules: Any = tunnel_rules(self._name)
        role = Role(name, metadata=self._meta(TUNNEL), rules=rules, opts=opts(home))
        binding = RoleBinding(
            name,
            metadata=self._meta(TUNNEL),
            role_ref={"api_group": "rbac.authorization.k8s.io", "kind": "Role", "name": TUNNEL},
            subjects=[{"kind": "ServiceAccount", "name": TUNNEL, "namespace": self._namespace}],
            opts=opts(account, role),
        )
        metadata = self._meta(TUNNEL, annotations={"kubernetes.io/service-account.name": TUNNEL})
        # Under `up --replace`, Pulumi would otherwise write over the Secret, and then delete it.
        in_turn = opts(binding).merge(pulumi.ResourceOptions(delete_before_replace=True))
        return Secret(name, metadata=metadata, type="kubernetes.io/service-account-token", opts=in_turn)

    def _inside(self, made: Made, access: TenantAccess) -> list[pulumi.Resource]:
        settings, site = self._settings, self._addon.site
        # A tenant that is being removed takes its content along, and need not be reachable for that.
        opts = self._addon.step_opts(access, *site.ready("gpu", "gpu-check")).merge(
            pulumi.ResourceOptions(deleted_with=made.resource)
        )
        inner = [
            (settings.kuberay, charts.KUBERAY_OPERATOR, "kuberay", {}),
            (settings.gpu_operator, charts.GPU_OPERATOR, "gpu-operator", inner_operator_values(self._pools)),
        ]
        resources = [self._chart(*arguments, opts) for arguments in inner if arguments[0].enabled]
        pool = next((pool for pool in self._pools if pool.gpu and pool.min), None)
        if pool and settings.gpus and self._stack.gpu.check.enabled:
            resources.append(self._check(pool, made, opts))
        return resources

    def _chart(
        self,
        given: InnerChart,
        chart: charts.Chart,
        namespace: str,
        values: Values,
        opts: pulumi.ResourceOptions,
    ) -> pulumi.Resource:
        extra = conceal(given.values) if SECTION in self._stack.secret_sections else given.values
        return TenantChart(
            f"{self._prefix}.{chart.name}",
            kubeconfig=self._cluster.kubeconfig,
            tenant=self._name,
            release=chart.name,
            namespace=namespace,
            location=self._addon.site.charts.locate(chart.at(given.version)),
            values=merge(values, extra),
            seconds=self._settings.timeout_seconds,
            opts=opts,
        )

    def _check(self, pool: Pool, made: Made, opts: pulumi.ResourceOptions) -> pulumi.Resource:
        """On one pool: the host's own check has tried them all, and this one tries the way there."""
        settings = self._stack.gpu.check
        check = TenantGpuCheck(
            self._prefix,
            kubeconfig=self._cluster.kubeconfig,
            tenant=self._name,
            pool=pool,
            job=check_job(pool, CHECK_NAMESPACE, settings.image, self._cluster.gpu.runtime_class),
            seconds=settings.timeout_seconds,
            after_change=made.revision,
            opts=opts,
        )
        self.summary["gpuCheck"] = check.result
        return check
