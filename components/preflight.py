"""What a stack needs from outside, and what of it is lacking. `up`, `doctor` and `mirror` all ask here."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..config import Problem, Stack
from ..config.pins.charts import Chart
from . import capacity, clusters
from .addon import Addon, Site
from .artifacts import Artifact
from .cluster import Bundled, Target
from .declarations import Component
from .footprint import Footprint
from .helm.charts import ChartSource
from .registry import addons_of

# What stands for the target among the add-ons' keys.
TARGET = "the cluster"
MIRROR_CURE = "Run `gpuyard mirror FOLDER` on a connected machine, and set gpuyard:mirror to that folder."


@dataclass(frozen=True)
class Availability:
    # Published charts, and those that add-ons make themselves.
    needed: set[Chart]
    # With the reason for each.
    missing: dict[Chart, str]
    # What else add-ons need and this machine lacks.
    problems: list[Problem]


@dataclass(frozen=True)
class Needs:
    stack: Stack
    target: type[Target]
    # Those that the stack wants.
    addons: tuple[type[Addon], ...]

    @classmethod
    def of(
        cls,
        stack: Stack,
        bundled: Bundled,
        target: type[Target] | None = None,
        extra: Iterable[type[Addon]] = (),
    ) -> "Needs":
        wanted = tuple(kind for kind in addons_of(stack, extra) if kind.wanted(stack, bundled))
        return cls(stack, target or clusters.target(stack.cluster.target), wanted)

    @classmethod
    def at(cls, site: Site) -> "Needs":
        return cls.of(site.stack, site.cluster.bundled, extra=site.kinds.values())

    @property
    def components(self) -> dict[str, type[Component]]:
        """The target and its own add-ons, and then the stack's by their keys."""
        own = {f"{TARGET}'s {kind.key}": kind for kind in self.target.addons}
        return {TARGET: self.target, **own, **{kind.key: kind for kind in self.addons}}

    @cached_property
    def footprints(self) -> dict[str, Footprint]:
        return {key: kind.footprint(self.stack) for key, kind in self.components.items()}

    @cached_property
    def artifacts(self) -> list[Artifact]:
        declared = (each for kind in self.components.values() for each in kind.artifacts(self.stack))
        return list(dict.fromkeys(declared))

    @property
    def charts(self) -> set[Chart]:
        return {artifact for artifact in self.artifacts if isinstance(artifact, Chart)}

    def availability(self, source: ChartSource) -> Availability:
        needed, missing = self.charts, source.unavailable(self.charts)
        for kind in self.addons:
            needed.update(kind.own_charts(self.stack))
            missing |= kind.unavailable(self.stack, source)
        problems = [problem for kind in self.addons for problem in kind.problems(self.stack, source)]
        return Availability(needed, missing, problems)


def check_capacity(
    stack: Stack, target: type[Target] | None = None, extra: Iterable[type[Addon]] = ()
) -> list[str]:
    """Warnings on the nodes' room. Raises `StackError` if an add-on that must fit does not."""
    # Where the stack does not tell its nodes, the target is not asked what it bundles.
    if not capacity.planned_nodes(stack):
        return []
    bundled = (target or clusters.target(stack.cluster.target)).bundled(stack)
    return capacity.check(stack, Needs.of(stack, bundled, extra=extra).footprints)
