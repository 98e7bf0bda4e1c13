"""The component that joins a cluster to its add-ons."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pulumi
from pulumi.runtime.mocks import MockMonitor

from ..config import Problem, Stack, StackError, parse
from ..config.pins.charts import Chart
from ..config.pools import Pool
from . import clusters
from .addon import Addon, Site
from .cluster import Cluster, Target
from .helm.charts import ChartSource
from .preflight import MIRROR_CURE, Needs, check_capacity
from .registry import addons_of

ENCRYPTED_CURE = (
    "Pulumi decrypts only the file of the stack that it runs. Load that one inside the program, "
    "or pass this value to `parse` yourself."
)


class Platform(pulumi.ComponentResource):
    """A GPU cluster with its add-ons.

    `stack` is a checked `Stack`, or its keys as a mapping. `target` puts the stack's pools and add-ons on
    another target than its own, which only `sandbox` can do. `extra_addons` are the caller's own.
    """

    def __init__(
        self,
        name: str,
        stack: Stack | Mapping[str, Any],
        opts: pulumi.ResourceOptions | None = None,
        *,
        target: str | type[Target] | None = None,
        extra_addons: Iterable[type[Addon]] = (),
    ) -> None:
        extra = list(extra_addons)
        self.stack = stack = stack if isinstance(stack, Stack) else parse(stack, addons=extra)
        target_kind = target if isinstance(target, type) else clusters.target(target or stack.cluster.target)
        kinds = addons_of(stack, extra)
        crowded = check_capacity(stack, target_kind, kinds)
        charts = ChartSource(stack.mirror)
        missing = _preflight(name, stack, target_kind, kinds, charts)
        charts.left_out.update(missing)
        super().__init__("gpuyard:index:Platform", name, None, opts)
        for warning in [*stack.warnings(), *crowded, *_left_out_warning(missing)]:
            pulumi.log.warn(warning)
        self.cluster = target_kind(name, stack, charts, pulumi.ResourceOptions(parent=self)).cluster
        self.kubeconfig = self.cluster.kubeconfig
        self.site = Site(name, stack, self.cluster, charts, self, kinds={kind.key: kind for kind in kinds})
        self.addons = {kind.key: addon for kind in kinds if (addon := self.site.addon(kind))}
        self.outputs = self._outputs()
        self.register_outputs({})

    def _outputs(self) -> dict[str, Any]:
        endpoints = {
            name: endpoint.describe()
            for addon in self.addons.values()
            for name, endpoint in addon.endpoints.items()
        }
        outputs: dict[str, Any] = {
            "kubeconfig": pulumi.Output.secret(self.kubeconfig),
            "connect": "(umask 077; pulumi stack output kubeconfig --show-secrets > kubeconfig) "
            "&& export KUBECONFIG=$PWD/kubeconfig",
            "pools": {pool.name: _describe(pool, self.cluster) for pool in self.cluster.pools},
            "addons": sorted(self.addons),
            "open": endpoints,
            "simulated": self.cluster.simulated,
            **self.cluster.outputs,
        }
        if self.site.charts.left_out:
            outputs["leftOut"] = sorted(map(str, self.site.charts.left_out))
        for addon in self.addons.values():
            outputs |= addon.outputs
        return outputs


def needed_charts(stack: Stack, target: type[Target], kinds: Iterable[type[Addon]]) -> set[Chart]:
    return Needs(stack, target, tuple(kinds)).charts


def _preflight(
    name: str, stack: Stack, target: type[Target], kinds: list[type[Addon]], charts: ChartSource
) -> dict[Chart, str]:
    """Refuse now what would fail half-way. Returns the charts to leave out, with the reasons."""
    if charts.assumed:
        return {}
    if stack.encrypted and not isinstance(pulumi.runtime.settings.get_monitor(), MockMonitor):
        raise StackError(Problem(path, ENCRYPTED_CURE) for path in stack.encrypted)
    if problems := list(target.problems(stack)):
        raise StackError(problems)
    found = Needs.of(stack, target.bundled(stack), target, kinds).availability(charts)
    missing = found.missing
    optional = target.may_leave_out(name, found.needed, set(missing))
    problems = found.problems + [
        Problem(("mirror",), f"Chart {chart} is not available: {reason}. {MIRROR_CURE}")
        for chart, reason in missing.items()
        if chart not in optional
    ]
    if problems:
        raise StackError(problems)
    return missing


def _left_out_warning(missing: dict[Chart, str]) -> Iterator[str]:
    if missing:
        listed = "".join(f"\n  - {chart}: {reason}" for chart, reason in missing.items())
        yield f"These Helm releases, and what needs them, were left out:{listed}\n{MIRROR_CURE}"


def _describe(pool: Pool, cluster: Cluster) -> dict[str, Any]:
    """What a user needs to send a pod to the pool."""
    return {
        "min": pool.min,
        "max": pool.max,
        "gpusPerNode": pool.gpu.allocatable if pool.gpu else 0,
        **({"gpuResources": pool.gpu.resources} if pool.gpu and pool.gpu.is_mixed else {}),
        "gpuModel": pool.gpu.model if pool.gpu else None,
        "runtimeClass": cluster.gpu.runtime_class if pool.gpu else None,
        "nodeSelector": dict(pool.selector),
        "taints": [str(taint) for taint in pool.taints],
    }
