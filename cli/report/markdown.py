"""The report as Markdown for a pull request, written so that it also reads well in a terminal."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from difflib import unified_diff
from html import escape
from itertools import islice
from os.path import commonprefix

from ...components.changes import paths
from ...components.changes.diff import RELEASE, Change, Op, by_component
from ...components.changes.edits import Edit
from ...components.changes.hazards import Kind
from ...components.changes.verdict import title
from ...components.changes.words import code, counted, dollars, one_line, prose
from ...components.planning import UNKNOWN
from ...config.cost import Cost, CostItem, Total
from ...config.credentials import hide_text
from .order import flowchart
from .report import Report

# GitHub takes 65,536 characters in a comment. The rest is room for what the workflow adds.
MAX_BYTES = 60_000
EDIT_LINES, VERDICT_LINES, FEW_RELEASES = 16, 100, 12

ALL_CLEAR = "No cluster, server or stored data is destroyed."
OWN_DATA_STAYS = "Nothing that the stack is known to store is destroyed. The notes say what was not seen."

# The most lines for one resource, and the most entries in any list, from the roomiest down.
_ROOM = ((400, 1000), (60, 200), (20, 60), (8, 30), (3, 10), (0, 10), (0, 3), (0, 1))
_MARKS = {Op.CREATE: "+", Op.UPDATE: "!", Op.REPLACE: "!", Op.DELETE: "-"}


def markdown(report: Report) -> str:
    """The edit, the verdict and the cost, and then the details, folded.

    The details are cut to fit, evenly, so that one huge resource hides no other.
    """
    top = [f"### Stack {code(report.name)}", _summary(report), *_own_edit(report), *_verdict(report)]
    for lines, entries in _ROOM:
        blocks = [*top, *_cost(report, entries), *_sentences("Warnings", report.warnings, entries)]
        blocks += [*_changes(report, lines, entries), *_order(report)]
        text = "\n\n".join([*blocks, *_sentences("What this report cannot know", report.caveats, entries)])
        if len(text.encode()) <= MAX_BYTES:
            return text
    return "\n\n".join([*top, "The changes are too many to list. `--json` has them all."])


def _summary(report: Report) -> str:
    counts = [f"{count} to {op}" for op, count in report.counts.items() if count and op != Op.SAME]
    source = "From `pulumi preview`." if report.diff.real else "Planned offline."
    nothing = "No change that a plan can show" if report.hazards else "No changes"
    return f"**{', '.join(counts) or nothing}**, {report.counts[Op.SAME]} unchanged. {source}"


def _own_edit(report: Report) -> Iterator[str]:
    if lines := [line for edit in report.edits for line in _edit(edit, " ")]:
        yield _fenced(
            "diff", ["# Your edit", *lines[:EDIT_LINES], *_cut(len(lines) - EDIT_LINES, "line", "# ")]
        )


def _verdict(report: Report) -> Iterator[str]:
    def alert(level: str, heading: str, *kinds: Kind) -> Iterator[str]:
        if found := [f"- {prose(str(hazard))}" for hazard in report.hazards if hazard.kind in kinds]:
            shown = found[:VERDICT_LINES] + _cut(len(found) - VERDICT_LINES, "sentence", "- ")
            yield "\n".join(f"> {line}" for line in [f"[!{level}]", heading, *shown])

    consent = (
        "It was allowed with `--allow-destroy`." if report.allow_destroy else "It needs `--allow-destroy`."
    )
    grave = (Kind.CLUSTER, Kind.SERVER, Kind.TENANT, Kind.DATA)
    yield from alert(
        "CAUTION", f"**This change destroys a cluster, a server or stored data.** {consent}", *grave
    )
    yield from alert("CAUTION", f"**This change leaves stored data behind.** {consent}", Kind.DETACHED)
    yield from alert("CAUTION", f"**It is not known whether this change is safe.** {consent}", Kind.UNKNOWN)
    yield from alert("CAUTION", "**`pulumi up` will fail.**", Kind.REFUSED)
    yield from alert("WARNING", "**This change interrupts running work.**", Kind.RESTART)
    yield from alert("IMPORTANT", "**This changes who has access.**", Kind.ACCESS)
    if report.diff.changed and not report.destroys:
        yield OWN_DATA_STAYS if any(hazard.unseen for hazard in report.hazards) else ALL_CLEAR
    yield from alert("NOTE", "Also:", Kind.NOTICE)


def _changes(report: Report, lines: int, entries: int) -> Iterator[str]:
    ordered = sorted(report.diff.changed, key=lambda change: (list(Op).index(change.op), change.resource.urn))
    for name, changes in by_component(ordered, lambda change: change.resource):
        body = [line for change in changes[:entries] for line in _change(change, report, lines)]
        counts = ", ".join(
            f"{count} to {op}" for op, count in Counter(change.op for change in changes).items()
        )
        yield _folded(
            f"{name}: {counts}", _fenced("diff", body + _cut(len(changes) - entries, "resource", "# "))
        )


def _folded(summary: str, block: str) -> str:
    return f"<details><summary>{escape(one_line(summary))}</summary>\n\n{block}\n</details>"


def _change(change: Change, report: Report, room: int) -> list[str]:
    resource = change.resource
    heading = f"{_MARKS[change.op]} {change.op} {title(resource, report.context)} {resource.name}"
    if change.reasons:
        heading += f" (for its {', '.join(change.reasons)})"
    elif resource.type == RELEASE and change.op == Op.CREATE and "version" in resource.inputs:
        heading += f" (chart version {resource.inputs['version']})"
    if change.retained:
        heading += " (the old one stays, unmanaged)"
    details = [line for edit in change.edits for line in _edit(edit)]
    return [heading, *details[:room], *_cut(len(details) - room, "line", "#     ")]


def _edit(edit: Edit, indent: str = "     ") -> Iterator[str]:
    key = hide_text(paths.spell(edit.path))
    texts = [side for side in (edit.old, edit.new) if isinstance(side, str)]
    if edit.old == edit.new and texts:
        yield f"!{indent}{key}: {edit.new} {'may change' if edit.new == UNKNOWN else 'changes'}"
    elif len(texts) == 2 and any("\n" in text.strip() for text in texts):
        yield f"!{indent}{key}:"
        for line in islice(
            unified_diff(edit.old.split("\n"), edit.new.split("\n"), n=1, lineterm=""), 3, None
        ):
            yield f"{indent}   ..." if line.startswith("@@") else f"{line[0]}{indent}  {line[1:]}"
    else:
        sides = {"-": edit.old, "+": edit.new}
        shown = {
            mark: json.dumps(side, ensure_ascii=False) for mark, side in sides.items() if side is not None
        }
        # A long line is cut at its end, which is where the two may differ.
        alike = len(commonprefix(list(shown.values()))) if len(shown) == 2 else 0  # noqa: RUF071
        for mark, text in shown.items():
            yield f"{mark}{indent}{key}: {text if alike < 100 else '...' + text[alike - 30 :]}"


def _cut(count: int, noun: str, prefix: str) -> list[str]:
    return [f"{prefix}{counted(count, f'more {noun}')} cut to fit; --json has all"] if count > 0 else []


def _fenced(language: str, lines: list[str]) -> str:
    body = "\n".join(map(one_line, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"


def _cost(report: Report, entries: int) -> Iterator[str]:
    new, old = report.totals, report.old_totals
    before = old or new
    idle, peak = _count(before.idle_gpus, new.idle_gpus), _count(before.peak_gpus, new.peak_gpus)
    rows = ["| | Idle | Peak |", "|---|---|---|", f"| GPUs | {idle} | {peak} |"]
    if new.cost.items or before.cost.items:
        idle = _total(before.cost.idle_total, new.cost.idle_total)
        peak = _total(before.cost.peak_total, new.cost.peak_total)
        rows.append(f"| **Cost a month** | **{idle}** | **{peak}** |")
    was, now = _items(before.cost), _items(new.cost)
    names = [name for name in now | was if old is None or was.get(name) != now.get(name)]
    for name in names[:entries]:
        first, second = (side.get(name, CostItem(name, 0, 0)) for side in (was, now))
        label = prose((now.get(name) or first).name)
        rows.append(f"| {label} | {_price(first.idle, second.idle)} | {_price(first.peak, second.peak)} |")
    yield "#### GPUs and cost"
    yield "\n".join(rows + _cut(len(names) - entries, "item", "| "))
    yield from map(prose, [" ".join(new.notes)] if new.notes else [])


def _items(cost: Cost) -> dict[str, CostItem]:
    """By what they are for. After a colon, an item's name says how many and of what size."""
    by_purpose = {item.name.partition(":")[0]: item for item in cost.items}
    return by_purpose if len(by_purpose) == len(cost.items) else {item.name: item for item in cost.items}


def _count(old: int, new: int) -> str:
    return str(new) if old == new else f"{old} → {new} ({new - old:+})"


def _total(old: Total, new: Total) -> str:
    if old == new:
        return str(new)
    if old.unpriced != new.unpriced or not (old.known and new.known):
        return f"{old} → {new}"
    return f"{old} → {new} ({'+' if new.known > old.known else '-'}{dollars(abs(new.known - old.known))})"


def _price(old: float | None, new: float | None) -> str:
    if old == new:
        return dollars(new)
    if old is None or new is None:
        return f"{dollars(old)} → {dollars(new)}"
    return f"{dollars(old)} → {dollars(new)} ({'+' if new > old else '-'}{dollars(abs(new - old))})"


def _order(report: Report) -> Iterator[str]:
    """A large picture is left out unless a release comes or goes."""
    ops = [change.op for change in report.diff.changes if change.resource.type == RELEASE]
    is_telling = len(ops) <= FEW_RELEASES or set(ops) - {Op.SAME, Op.UPDATE}
    if report.diff.changed and is_telling and (chart := flowchart(report.diff.changes)):
        yield _folded("Release order", "\n".join(["```mermaid", *chart, "```"]))


def _sentences(heading: str, sentences: list[str], entries: int) -> Iterator[str]:
    if sentences:
        shown = [f"- {prose(sentence)}" for sentence in sentences[: max(entries, 10)]]
        yield f"#### {heading}"
        yield "\n".join(shown + _cut(len(sentences) - len(shown), "sentence", "- "))
