"""The KubeRay operator, and one RayCluster over the stack's pools."""

from __future__ import annotations

from typing import Any

import pulumi
from pulumi_kubernetes.apiextensions import CustomResource
from pulumi_kubernetes.core.v1 import Secret
from pulumi_kubernetes.networking.v1 import NetworkPolicy

from ....config.addons.volumes import volumes_in
from ....config.pins import charts
from ...addon import PART_OF, Addon, Endpoint, print_secret
from ...crds import ChartCrds
from ...generated import GeneratedSecret
from ..volumes import claims_in
from ..volumes.objects import MOUNTED, mount_summary, mounted
from . import checks, footprint
from .access import OPERATOR_NAMESPACE, network_policy_spec
from .hazards import HAZARDS
from .spec import DASHBOARD_PORT, ENV_SECRET, HEAD_SERVICE, NAME, NAMESPACE, TOKEN_KEY, ray_cluster_spec

HEAD_SECONDS = 1200


class KubeRay(Addon):
    key = "kuberay"
    section = "ray"
    chart = charts.KUBERAY_OPERATOR
    footprint = staticmethod(footprint.of_operator)
    hazards = HAZARDS

    def build(self) -> list[pulumi.Resource | None]:
        (chart,) = self.charts(self.stack)
        if chart in self.site.charts.left_out:
            return []
        crds = ChartCrds(
            self.prefix, self.cluster.kubeconfig, self.site.charts.locate(chart), self.step_opts()
        )
        after = [self.namespace(OPERATOR_NAMESPACE), crds]
        return [self.release(namespace=OPERATOR_NAMESPACE, after=after, skip_crds=True)]


class Ray(Addon):
    key = "ray"
    section = "ray"
    partly_after = ("kuberay", "volumes", "gpu")
    pages = ("ray",)
    footprint = staticmethod(footprint.of_cluster)
    is_platform = staticmethod(checks.is_platform)
    checks = staticmethod(checks.checks)
    hazards = HAZARDS

    def build(self) -> list[pulumi.Resource | None]:
        namespace = self.namespace(NAMESPACE)
        self.token = GeneratedSecret(f"{self.prefix}-token", pulumi.ResourceOptions(parent=self), 48).value
        secrets = [self._secret(NAME, {TOKEN_KEY: self.token}, namespace)]
        if self.stack.ray.env:
            secrets.append(self._secret(ENV_SECRET, self.stack.ray.env, namespace))
        claims, volumes = claims_in(self.site, NAMESPACE, namespace), volumes_in(self.stack, NAMESPACE)
        if not (operator := self.site.ready("kuberay")):
            return []
        sign_in = print_secret(NAMESPACE, NAME, TOKEN_KEY)
        self.endpoints["ray"] = Endpoint(NAMESPACE, HEAD_SERVICE, DASHBOARD_PORT, DASHBOARD_PORT, sign_in)
        spec: Any = network_policy_spec(self.stack)
        policy = NetworkPolicy(
            self.prefix, metadata=self._metadata(NAME), spec=spec, opts=self.opts(namespace)
        )
        # KubeRay gives an autoscaling head, where jobs' drivers run, a service account of its own.
        iam = self.cluster.cloud and self.cluster.cloud.iam
        roles = iam.share_role(f"{NAMESPACE}/default", [f"{NAMESPACE}/{NAME}"]) if iam else []
        spec = ray_cluster_spec(self.stack.ray, self.cluster.pools, self.cluster.gpu.runtime_class)
        annotations = {**self._waiting(), **mount_summary(volumes)}
        # KubeRay leaves running pods as they are, and the old head would hold on to a claim that is to go.
        restart = pulumi.ResourceOptions(
            replace_on_changes=[f'metadata.annotations["{MOUNTED}"]'], delete_before_replace=True
        )
        ray_cluster = CustomResource(
            self.prefix,
            api_version="ray.io/v1",
            kind="RayCluster",
            # Ray's autoscaler patches `replicas`, and so becomes the owner of the whole list of groups.
            metadata=self._metadata(NAME, {"pulumi.com/patchForce": "true", **annotations}),
            spec=mounted(spec, volumes),
            opts=self.opts(*operator, *secrets, *roles, *claims, policy, *self.site.ready("gpu")).merge(
                None if self.cluster.simulated else restart
            ),
        )
        return [ray_cluster]

    def _waiting(self) -> dict[str, str]:
        if self.cluster.simulated or not self.stack.ray.wait:
            return {}
        return {
            "pulumi.com/waitFor": "condition=HeadPodReady",
            "pulumi.com/timeoutSeconds": str(HEAD_SECONDS),
        }

    def _metadata(self, name: str, annotations: dict[str, str] | None = None) -> Any:
        return {"name": name, "namespace": NAMESPACE, "labels": PART_OF, "annotations": annotations or None}

    def _secret(self, name: str, data: dict[str, Any], namespace: pulumi.Resource) -> Secret:
        return Secret(
            f"{self.prefix}-{name}",
            metadata=self._metadata(name),
            string_data=data,
            opts=self.opts(namespace),
        )


ADDONS = (KubeRay, Ray)
