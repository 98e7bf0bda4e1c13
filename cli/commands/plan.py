"""`plan`: what a stack file makes or changes, with no network, credentials or plugins."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
import yaml

from ...config import Problem, Stack, StackError, load_file
from ..options import AsJson

if TYPE_CHECKING:
    from ...components.planning import Plan
    from ..report.report import Report

DESTROYS = 3

AllowDestroy = Annotated[
    bool, typer.Option("--allow-destroy", help="Exit 0 even if a cluster, a server or data is destroyed.")
]


def plan(
    file: Annotated[Path, typer.Argument(help="A Pulumi.<stack>.yaml.")],
    against: Annotated[
        Path | None, typer.Option(metavar="OLD_FILE", help="Report the change from this file, in Markdown.")
    ] = None,
    as_json: AsJson = False,
    as_markdown: Annotated[bool, typer.Option("--markdown", help="Report a new stack in Markdown.")] = False,
    allow_destroy: AllowDestroy = False,
) -> None:
    """Run the real program on a stack file, offline.

    Exits 2 if a stack is invalid or `up` would refuse the change, and 3 if the change would destroy a
    cluster, a server or stored data.
    """
    if as_json and as_markdown:
        raise typer.BadParameter("Give --json or --markdown, not both.")
    stack, old_stack = load_file(file), load_old(against)
    from ...components.changes import offline
    from ..report import overview
    from ..report.report import Report, offline_diff

    name, identity = file.stem.removeprefix("Pulumi."), _identity(file) if against else {}
    planned = _planned(stack, identity)
    document = overview.document(stack, planned) if as_json else None
    if old_stack is None and not as_markdown:
        print(json.dumps(document, indent=2) if document else overview.text(name, stack, planned))
        return
    if old_stack is None:
        diff = offline.compare([], planned.resources)
        diff.caveats.append("It has no old file to compare with, and takes the stack for a new one.")
    else:
        diff = offline_diff((old_stack, _planned(old_stack, identity)), (stack, planned))
    conclude(Report(name, diff, stack, old_stack, planned.warnings, allow_destroy), document)


def load_old(file: Path | None) -> Stack | None:
    try:
        return load_file(file) if file else None
    except StackError as error:
        where = f"(In the old file, {file}.)"
        raise StackError(Problem(each.path, f"{each.message} {where}") for each in error.problems) from None


def conclude(report: "Report", document: dict[str, Any] | None) -> None:
    """Print the report: in JSON, added to `document`, if there is one."""
    from ..report.markdown import markdown

    print(markdown(report) if document is None else json.dumps(document | report.document(), indent=2))
    if report.destroys and not report.allow_destroy:
        gravest = report.hazards[0]
        print(f"{gravest} If that is meant, add --allow-destroy.", file=sys.stderr)
        raise typer.Exit(DESTROYS)
    if report.refusals:
        raise StackError(Problem((), str(refusal)) for refusal in report.refusals)


def _identity(file: Path) -> dict[str, str]:
    """Default names are made of these, and writing a default down must not look like a rename."""
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError):
        project = yaml.safe_load(file.with_name("Pulumi.yaml").read_bytes())["name"]
        return {"project": str(project), "stack": file.stem.removeprefix("Pulumi.")}
    return {}


def _planned(stack: Stack, identity: dict[str, Any]) -> "Plan":
    from ...components.planning import record
    from ...components.program import deploy

    return record(lambda: deploy(stack), **identity)


COMMANDS = {"plan": plan}
