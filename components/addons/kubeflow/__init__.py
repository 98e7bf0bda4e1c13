"""Kubeflow, as one Helm release for each layer of its manifests and one for each user."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import pulumi

from ....config import Stack
from ....config.addons.kubeflow import LOCAL_PORT, NAMESPACE_PREFIX, ExposeSettings, shortened
from ....config.pins.charts import Chart
from ....config.pins.kubeflow import KUBEFLOW
from ...addon import Addon, Endpoint
from ...artifacts import Artifact
from ...generated import GeneratedSecret
from ...helm.charts import ChartSource, Location
from ...helm.releases import Values, helm_release
from ..ray.access import client_env
from ..volumes import claims_in
from . import builds, chart, checks, exposure, fit, footprint, images, sources
from .hazards import HAZARDS
from .layers import LAYERS, USER, layers_for
from .objects import GATEWAY_NAMESPACE, GATEWAY_SERVICE, keyed
from .passwords import Password
from .profiles import RayEnv, user_values
from .values import layer_values
from .volumes import volume_defaults

# Where Helm keeps its records. No layer makes it, so none can take them along.
NAMESPACE = "gpuyard-kubeflow"
MAX_RELEASE_NAME = 53

# The add-ons that a layer may wait for.
_ADDONS = ("cert-manager", "storage")


def _builds(stack: Stack | None) -> list[builds.Build]:
    return [build for layer in (layers_for(stack.kubeflow) if stack else LAYERS) for build in layer.builds]


class Kubeflow(Addon):
    key = "kubeflow"
    section = "kubeflow"
    partly_after = (*_ADDONS, "volumes", "gpu-check", "ray")
    pages = ("kubeflow",)
    is_platform = staticmethod(checks.is_platform)
    checks = staticmethod(checks.checks)
    footprint = staticmethod(footprint.footprint)
    hazards = HAZARDS

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        return images.artifacts(stack.kubeflow)

    @classmethod
    def own_charts(cls, stack: Stack) -> Iterator[Chart]:
        yield KUBEFLOW

    @classmethod
    def unavailable(cls, stack: Stack, charts: ChartSource) -> dict[Chart, str]:
        try:
            builds.prepare(_builds(stack), charts)
        except sources.Unreachable as reason:
            return {KUBEFLOW: str(reason)}
        return {}

    @classmethod
    def fill_mirror(cls, stack: Stack | None, folder: Path) -> Iterator[Path]:
        for source in builds.sources_of(_builds(stack)):
            if not (archive := folder / source.archive).exists():
                sources.pack(source, sources.fetch(source, ChartSource()), archive)
                yield archive

    def build(self) -> list[pulumi.Resource | None]:
        settings = self.stack.kubeflow
        layers = layers_for(settings)
        self._done = {
            name: self.site.ready(name) for layer in layers for name in layer.after if name in _ADDONS
        }
        lacking = any(self.site.addon(name) and not ready for name, ready in self._done.items())
        if lacking or KUBEFLOW in self.site.charts.left_out:
            self.site.charts.left_out.add(KUBEFLOW)
            return []
        fit.refuse_foreign(layers, self.cluster)
        self._records = self.namespace(NAMESPACE)
        fit.warn(self.site, self._records)
        if check := self.site.addon("gpu-check"):
            fit.warn_of_old_cuda(self.stack, check.outputs["gpuCheck"])
        own = pulumi.ResourceOptions(parent=self)
        emails = [] if settings.oidc else list(settings.logins)
        passwords = {email: Password(f"{self.prefix}-{email}", own) for email in emails}
        ray = self.site.addon("ray")
        ray_env: RayEnv = client_env(self.stack.ray, ray.token) if ray and ray.ready else {}
        values = layer_values(
            self.stack,
            self.cluster,
            lambda name: GeneratedSecret(f"{self.prefix}-{name}", own).value,
            {email: password.hash for email, password in passwords.items()},
            ray_env,
        )
        for layer in layers:
            keeping = {"keepData": not settings.delete_data} if layer.data else {}
            self._install(layer.name, self._chart(layer), values.get(layer.name, {}) | keeping, layer.after)
        if settings.has("dashboard"):
            self._add_users(ray_env)
            self._publish(passwords)
        return [release for name, done in self._done.items() if name not in _ADDONS for release in done]

    def _chart(self, layer: chart.Layer) -> Location:
        return chart.planned(layer) if self.site.assumed else chart.write(layer)

    def _install(self, name: str, location: Location, values: Values, after: tuple[str, ...]) -> None:
        earlier = [resource for other in after for resource in self._done.get(other, [])]
        release = helm_release(
            f"{self.prefix}-{name}",
            location,
            name=shortened(f"kubeflow-{name}", MAX_RELEASE_NAME),
            namespace=NAMESPACE,
            values=values,
            opts=self.opts(self._records, *earlier),
        )
        self._done[name] = [release]

    def _add_users(self, ray_env: RayEnv) -> None:
        settings, location = self.stack.kubeflow, self._chart(USER)
        for email, user in settings.logins.items():
            values = user_values(settings, email, user, ray_env, self.cluster.pools)
            if mounting := keyed(*volume_defaults(self.stack, user.profile)):
                values["objects"] = values.get("objects", {}) | mounting
            name = f"{USER.name}-{user.profile.removeprefix(NAMESPACE_PREFIX)}"
            self._install(name, location, values, USER.after)
            claims_in(self.site, user.profile, *self._done[name])

    def _publish(self, passwords: dict[str, Password]) -> None:
        settings = self.stack.kubeflow
        sign_in = "Sign in with your organisation's account."
        if not settings.oidc:
            sign_in = "pulumi stack output kubeflowPasswords --show-secrets"
            self.outputs["kubeflowPasswords"] = {email: made.value for email, made in passwords.items()}
        self.endpoints["kubeflow"] = Endpoint(GATEWAY_NAMESPACE, GATEWAY_SERVICE, 80, LOCAL_PORT, sign_in)
        self.outputs["kubeflow"] = {
            "url": settings.url,
            "namespaces": {email: user.profile for email, user in settings.logins.items()},
            **(self._expose(settings.expose) if settings.expose else {}),
        }

    def _expose(self, expose: ExposeSettings) -> Values:
        opts = self.opts(*self._done["gateway"])
        if expose.ingress_class:
            exposure.ingress(self.prefix, expose, opts)
            return {}
        # A cloud's load balancer does not go with the cluster: it stays, and blocks the network's deletion.
        opts.deleted_with = opts.deleted_with if self.cluster.simulated else None
        return {"address": exposure.load_balancer(self.prefix, expose, opts, wait=not self.cluster.simulated)}


ADDONS = (Kubeflow,)
