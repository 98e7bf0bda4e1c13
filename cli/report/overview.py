"""One stack's plan by itself, as text and as JSON."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...components.changes.diff import RELEASE, Diff, by_component
from ...components.changes.hazards import Context
from ...components.changes.verdict import title
from ...components.changes.words import counted, dollars
from ...components.planning import Plan, Planned
from ...config import Stack
from ...config.credentials import hide
from ...config.pools import Pool
from .totals import Totals

WIDTH = 100


def document(stack: Stack, plan: Plan) -> dict[str, Any]:
    resources = [
        {
            "urn": resource.urn,
            "type": resource.type,
            "name": resource.name,
            "inputs": hide(resource.inputs),
            "dependsOn": resource.depends_on,
            "options": resource.options,
        }
        for resource in plan.resources
    ]
    return {"resources": resources, "warnings": plan.warnings, **Totals.of(stack).document()}


def text(name: str, stack: Stack, plan: Plan) -> str:
    resources = [resource for resource in plan.resources if resource.custom]
    totals, cluster = Totals.of(stack), stack.cluster
    heading = (
        f"Stack {name}: target {cluster.target}, Kubernetes {cluster.version}, "
        f"{counted(len(resources), 'resource')}, GPUs: {_span(totals.idle_gpus, totals.peak_gpus)}."
    )
    pools = [("Pool", "Nodes", "Each node"), *map(_pool, stack.layout)]
    blocks = [[heading], _table(pools), _table(list(_components(resources, stack))), list(_cost(totals))]
    blocks.append([_wrapped(f"Warning: {warning}") for warning in plan.warnings])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _span(least: int, most: int) -> str:
    return str(most) if least == most else f"{least} to {most}"


def _pool(pool: Pool) -> tuple[str, ...]:
    parts = [pool.cpus and counted(pool.cpus, "CPU"), pool.memory_gib and f"{pool.memory_gib:g} GiB"]
    if gpu := pool.gpu:
        shared = f" shared as {gpu.allocatable}" if gpu.allocatable != gpu.count else ""
        parts.append(counted(gpu.count, f"{gpu.model or ''} GPU".lstrip()) + shared)
    return pool.name, _span(pool.min, pool.max), ", ".join(str(part) for part in parts if part) or "no GPU"


def _components(resources: list[Planned], stack: Stack) -> Iterator[tuple[str, ...]]:
    context = Context(Diff([], real=False), stack, None)
    yield "Component", "Resources"
    for name, members in by_component(resources, lambda resource: resource):
        releases = [resource.inputs for resource in members if resource.type == RELEASE]
        others = Counter(title(resource, context) for resource in members if resource.type != RELEASE)
        counts = ", ".join(kind if n == 1 else f"{kind}({n})" for kind, n in sorted(others.items()))
        lines = [f"Helm release {each['name']} {each.get('version', '')}" for each in releases]
        for index, line in enumerate(lines + textwrap.wrap(counts, WIDTH - 20)):
            yield "" if index else name, line


def _cost(totals: Totals) -> Iterator[str]:
    cost = totals.cost
    if cost.items:
        rows = [(item.name, dollars(item.idle), dollars(item.peak)) for item in cost.items]
        total = ("Total", str(cost.idle_total), str(cost.peak_total))
        yield from _table([("Cost a month", "Idle", "Peak"), *rows, total], figures=True)
    yield from map(_wrapped, totals.notes)


def _table(rows: list[tuple[str, ...]], *, figures: bool = False) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if figures and index else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]


def _wrapped(sentence: str) -> str:
    return textwrap.fill(
        sentence, WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )
