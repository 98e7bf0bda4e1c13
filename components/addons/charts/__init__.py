"""Helm charts of the user's own."""

from __future__ import annotations

from collections.abc import Iterator

import pulumi

from ....config import Stack
from ....config.addons.charts import UserChart, install_order
from ....config.pins.charts import Chart
from ...addon import Addon
from ...changes.diff import NAMESPACE
from ...changes.hazards import Hazards
from ...cluster import Bundled
from ...footprint import Footprint
from ..volumes import claims_in
from . import checks, sources

# Every cluster has these.
_BUILT_IN = ("default", "kube-system", "kube-public", "kube-node-lease")


class Charts(Addon):
    key = section = "charts"
    # A claim's volume can be deleted only while its provisioner runs.
    after = ("storage",)
    last = True
    problems = staticmethod(sources.problems)
    checks = staticmethod(checks.checks)
    hazards = Hazards(stateless=(NAMESPACE,))

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return bool(stack.charts)

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[Chart]:
        return (chart.pinned for chart in stack.charts.values())

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(
            namespaces=sorted({chart.namespace for chart in stack.charts.values()} - {*_BUILT_IN})
        )

    def build(self) -> list[pulumi.Resource | None]:
        charts = self.stack.charts
        spaces = {
            name: self._prepared(name) for name in sorted({chart.namespace for chart in charts.values()})
        }
        releases: dict[str, pulumi.Resource | None] = {}
        for name in install_order(charts):
            releases[name] = self._install(name, charts[name], spaces[charts[name].namespace], releases)
        self.outputs["charts"] = {
            name: {"namespace": charts[name].namespace} for name in charts if releases[name]
        }
        return list(releases.values())

    def _install(
        self,
        name: str,
        settings: UserChart,
        space: list[pulumi.Resource],
        releases: dict[str, pulumi.Resource | None],
    ) -> pulumi.Resource | None:
        charts = [releases[other] for other in settings.after if other in releases]
        addons = [
            addon
            for key, kind in self.site.kinds.items()
            if {key, kind.section} & {*settings.after} and (addon := self.site.addon(key))
        ]
        if None in charts or any({*addon.charts(self.stack)} & self.site.charts.left_out for addon in addons):
            self.site.charts.left_out.add(settings.pinned)
        role, iam = None, self.cluster.cloud and self.cluster.cloud.iam
        if iam and settings.role and settings.account:
            role = iam.pod_role(f"chart-{name}", settings.account, self, policies=settings.role.policies)
        return self.release(
            settings.pinned,
            settings,
            namespace=settings.namespace,
            after=[*space, role, *charts, *(resource for addon in addons for resource in addon.ready)],
            resource_name=f"{self.prefix}-{name}",
            name=name,
            timeout=settings.timeout_seconds,
            skip_await=not settings.wait or None,
            description=sources.fingerprint(settings),
        )

    def _prepared(self, namespace: str) -> list[pulumi.Resource]:
        """What makes the namespace, and its claims of shared volumes."""
        owners = [
            key
            for key, kind in self.site.kinds.items()
            if key != self.key and self.site.addon(key) and namespace in kind.footprint(self.stack).namespaces
        ]
        made: list[pulumi.Resource] = self.site.ready(*owners) if namespace not in _BUILT_IN else []
        if not owners and namespace not in _BUILT_IN:
            # It may hold StatefulSets' claims, which Helm leaves too.
            made = [self.namespace(namespace, keep=True)]
        return [*made, *claims_in(self.site, namespace, *made)]


ADDONS = (Charts,)
