"""`plan`: what a stack file makes, with no network, credentials or plugins."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...config import load_file
from ...config.cost import Cost

if TYPE_CHECKING:
    from ...components.planning import Plan


def plan(
    file: Annotated[Path, typer.Argument(help="A Pulumi.<stack>.yaml.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Run the real program on a stack file, offline. Exits 2 if the stack is invalid."""
    stack = load_file(file)
    from ...components.planning import record
    from ...components.program import deploy

    planned, cost = record(lambda: deploy(stack)), stack.cluster.cost(stack)
    print(json.dumps(_document(planned, cost), indent=2) if as_json else _text(planned))


def _document(planned: "Plan", cost: Cost) -> dict[str, Any]:
    resources = [
        {
            "urn": resource.urn,
            "type": resource.type,
            "name": resource.name,
            "inputs": resource.inputs,
            "dependsOn": resource.depends_on,
            "options": resource.options,
        }
        for resource in planned.resources
    ]
    totals = {"idleMonthly": cost.idle, "peakMonthly": cost.peak}
    return {"resources": resources, "warnings": planned.warnings, "cost": totals}


def _text(planned: "Plan") -> str:
    counts = Counter(resource.type for resource in planned.resources if resource.custom)
    lines = [
        f"{counts.total()} resources:",
        *(f"  {count:4} {kind}" for kind, count in sorted(counts.items())),
    ]
    return "\n".join(lines + [f"Warning: {warning}" for warning in planned.warnings])


COMMANDS = {"plan": plan}
