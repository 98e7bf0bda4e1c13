"""One change to one stack, with all that is told about it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...components.changes import paths
from ...components.changes.diff import Change, Diff, Op, component
from ...components.changes.hazards import Hazard, Kind, Scene
from ...components.changes.offline import compare
from ...components.changes.words import listed
from ...components.planning import Plan
from ...config import Stack
from ...config.problems import key_name
from ...config.targets.existing import ExistingCluster
from .rules import hazards_of
from .totals import Totals

_ALWAYS_UNKNOWN = (
    "It compares two stack files, not what is deployed: it misses changes made by hand, an `up` that failed "
    "or never ran, and changes to gpuyard itself.",
    "`[unknown]` stands for a value that only a deployment can tell.",
)


@dataclass(frozen=True)
class Report:
    name: str
    diff: Diff
    stack: Stack
    # None for a new stack, and where a real preview was not given the old file.
    old_stack: Stack | None
    warnings: list[str]
    allow_destroy: bool = False

    @cached_property
    def hazards(self) -> list[Hazard]:
        return hazards_of(Scene(self.diff, self.stack, self.old_stack))

    @property
    def destroys(self) -> bool:
        return any(hazard.kind.destroys for hazard in self.hazards)

    @property
    def refusals(self) -> list[Hazard]:
        return [hazard for hazard in self.hazards if hazard.kind == Kind.REFUSED]

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.stack)

    @cached_property
    def old_totals(self) -> Totals | None:
        return Totals.of(self.old_stack) if self.old_stack else None

    @property
    def counts(self) -> dict[Op, int]:
        counts = Counter(change.op for change in self.diff.changes)
        return {op: counts[op] for op in reversed(Op)}

    def document(self) -> dict[str, Any]:
        return {
            "warnings": self.warnings,
            **self.totals.document(),
            "previous": self.old_totals and self.old_totals.document(),
            "destroys": self.destroys,
            "hazards": [{"kind": hazard.kind, "message": str(hazard)} for hazard in self.hazards],
            "summary": self.counts,
            "changes": [_described(change) for change in self.diff.changed],
            "caveats": self.diff.caveats,
        }


def offline_diff(old: tuple[Stack, Plan], new: tuple[Stack, Plan]) -> Diff:
    (old_stack, old_plan), (stack, plan) = old, new
    diff = compare(old_plan.resources, plan.resources, frozenset(_moved(old_stack, stack)))
    diff.caveats[:0] = [*_ALWAYS_UNKNOWN, *_caveats(old_stack, stack)]
    return diff


def _moved(old: Stack, new: Stack) -> Iterator[str]:
    """These settings reach a provider without passing through any resource's inputs."""
    if old.providers.get("aws:region") != new.providers.get("aws:region"):
        yield "aws"
    if isinstance(old.cluster, ExistingCluster) and isinstance(new.cluster, ExistingCluster):
        contexts = {old.cluster.context, new.cluster.context}
        if len(contexts - {None}) == 2:
            yield "kubernetes"


def _caveats(old: Stack, new: Stack) -> Iterator[str]:
    if encrypted := old.secret_sections | new.secret_sections:
        sections = listed(key_name((section,)) for section in encrypted)
        yield f"It cannot decrypt the secrets in {sections}, so it misses a change to their values."
    if "aws:region" in new.providers and new.cluster.makes_nodes:
        yield "It cannot ask AWS for zones and images. Where the stack names no zone, it assumes a, b and c."
    keys = (old.providers | new.providers).keys() - {"aws:region"}
    if changed := [key for key in keys if old.providers.get(key) != new.providers.get(key)]:
        yield f"It cannot tell whether the change to {listed(changed)} means another account, and cluster."
    if isinstance(old.cluster, ExistingCluster) and isinstance(new.cluster, ExistingCluster):
        yield "It cannot see the cluster, and assumes no metrics server, storage or cert-manager there."
        if (old.cluster.kubeconfig, old.cluster.context) != (new.cluster.kubeconfig, new.cluster.context):
            yield (
                "It cannot tell where a kubeconfig or a context leads. It takes two named contexts for two "
                "clusters, and any other change for the same cluster."
            )


def _described(change: Change) -> dict[str, Any]:
    return {
        "op": change.op,
        "urn": change.resource.urn,
        "component": component(change.resource),
        "replacedFor": change.reasons,
        "retained": change.retained,
        "edits": [
            {"path": paths.spell(edit.path), "old": edit.old, "new": edit.new} for edit in change.edits
        ],
    }
