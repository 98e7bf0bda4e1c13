"""One change to one stack, with all that is told about it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...components.changes import paths
from ...components.changes.diff import Change, Diff, Op, component
from ...components.changes.hazards import Context, Hazard, Kind
from ...components.changes.offline import offline_diff as offline_diff
from ...components.changes.verdict import hazards_of
from ...config import Stack
from .totals import Totals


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
        return hazards_of(Context(self.diff, self.stack, self.old_stack))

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
