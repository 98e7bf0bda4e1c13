"""The order of the Helm releases, as a Mermaid flowchart."""

import re
from graphlib import TopologicalSorter

from ...components.changes.diff import RELEASE, Change, Op

# GitHub does not draw a chart of more than 500 edges, and nobody could read one.
MAX_RELEASES, MAX_EDGES = 80, 400

_COLOURS = {Op.CREATE: "#2da44e", Op.UPDATE: "#bf8700", Op.REPLACE: "#cf222e", Op.DELETE: "#cf222e"}


def release_order(changes: list[Change]) -> dict[str, set[str]]:
    """For each release, the releases that it directly follows, through whatever lies between them."""
    resources = {change.resource.urn: change.resource for change in changes if change.new}
    nearest: dict[str, set[str]] = {}
    earlier: dict[str, set[str]] = {}
    for urn in TopologicalSorter({urn: each.depends_on for urn, each in resources.items()}).static_order():
        waits = resources[urn].depends_on if urn in resources else ()
        nearest[urn] = set().union(*({other} if other in earlier else nearest[other] for other in waits))
        if urn in resources and resources[urn].type == RELEASE:
            implied = set().union(*(earlier[other] for other in nearest[urn]))
            earlier[urn] = nearest[urn] | implied
            nearest[urn] -= implied
    return {urn: nearest[urn] for urn in earlier}


def flowchart(changes: list[Change]) -> list[str]:
    """Mermaid's lines, with deleted releases apart. None where there is no release, or too much to draw."""
    releases = sorted((c for c in changes if c.resource.type == RELEASE), key=lambda c: c.resource.urn)
    order = release_order(changes)
    if not 0 < len(releases) <= MAX_RELEASES or sum(map(len, order.values())) > MAX_EDGES:
        return []
    ids = {change.resource.urn: f"r{index}" for index, change in enumerate(releases) if change.new}
    lines = ["flowchart LR", "  cluster([cluster])"]
    for index, change in enumerate(releases):
        name = str(change.resource.inputs.get("name", change.resource.name))
        label = re.sub(r"[^A-Za-z0-9 .-]", lambda char: f"#{ord(char[0])};", name[:60])
        node = f'["{label}"]' if change.op == Op.SAME else f'["{label}: {change.op}"]:::{change.op}'
        follows = sorted(ids[urn] for urn in order.get(change.resource.urn, ())) or ["cluster"]
        lines.append(f"  {' & '.join(follows)} --> r{index}{node}" if change.new else f"  r{index}{node}")
    used = {change.op for change in releases}
    return lines + [
        f"  classDef {op} stroke:{rgb},stroke-width:3px" for op, rgb in _COLOURS.items() if op in used
    ]
