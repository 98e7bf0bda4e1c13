"""One change to one stack, with all that is told about it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...components.changes import paths
from ...components.changes.diff import Change, Diff, Op, component
from ...components.changes.edits import Edit
from ...components.changes.hazards import Context, Hazard, Kind
from ...components.changes.kubernetes import chart_caveats
from ...components.changes.live import LiveCluster
from ...components.changes.offline import compare, offline_diff
from ...components.changes.verdict import hazards_of
from ...components.stack_plan import StackPlan
from ...config import Stack
from ...config.credentials import hide_text
from .stack_edits import stack_edits
from .totals import Totals

NOT_RUN = (
    "The project's own program could not run offline, so what this edit does to its resources is not known."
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
    # What differs between the two stack files.
    edits: tuple[Edit, ...] = ()
    # The project's folder.
    folder: Path = Path()
    live: LiveCluster | None = None
    old_folder: Path | None = None
    # Whether the project has a program of its own that could not be planned.
    program_not_run: bool = False

    @cached_property
    def context(self) -> Context:
        return Context(
            self.diff, self.stack, self.old_stack, self.edits, self.folder, self.live, self.old_folder
        )

    @property
    def caveats(self) -> list[str]:
        return [*self.diff.caveats, *chart_caveats(self.context)]

    @cached_property
    def hazards(self) -> list[Hazard]:
        found = hazards_of(self.context)
        if self.program_not_run and (self.edits or self.old_folder):
            found.append(Hazard(Kind.UNKNOWN, NOT_RUN))
        return sorted(found, key=lambda hazard: list(Kind).index(hazard.kind))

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
            "edits": list(map(_edit, self.edits)),
            "summary": self.counts,
            "changes": [_described(change) for change in self.diff.changed],
            "caveats": self.caveats,
        }


def offline_report(old: StackPlan | None, new: StackPlan, *, allow_destroy: bool = False) -> Report:
    """The report on the change from one planned file to another, or on a new stack."""
    if old is None:
        diff = compare([], new.plan.resources)
        diff.caveats.append("It has no old file to compare with, and takes the stack for a new one.")
        return Report(new.name, diff, new.stack, None, new.plan.warnings, allow_destroy)
    edits = stack_edits((old.file, old.stack), (new.file, new.stack))
    diff = offline_diff((old.stack, old.plan), (new.stack, new.plan), edits)
    not_run = [*dict.fromkeys(each.program_not_run for each in (new, old) if each.program_not_run)]
    diff.caveats[:0] = not_run
    elsewhere = old.file.project and old.file.folder.resolve() != new.file.folder.resolve()
    return Report(
        new.name,
        diff,
        new.stack,
        old.stack,
        new.plan.warnings,
        allow_destroy,
        edits,
        new.file.folder,
        old_folder=old.file.folder if elsewhere else None,
        program_not_run=bool(not_run),
    )


def _described(change: Change) -> dict[str, Any]:
    return {
        "op": change.op,
        "urn": change.resource.urn,
        "component": component(change.resource),
        "replacedFor": change.reasons,
        "retained": change.retained,
        "edits": list(map(_edit, change.edits)),
    }


def _edit(edit: Edit) -> dict[str, Any]:
    return {"path": hide_text(paths.spell(edit.path)), "old": edit.old, "new": edit.new}
