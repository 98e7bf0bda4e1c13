"""`plan`: what a stack file makes or changes, with no network, credentials or plugins."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...config import Problem, Stack, StackError
from ...config.files import StackFile, read_file
from ...config.project import Project
from ..options import AsJson

if TYPE_CHECKING:
    from ..report.report import Report

DESTROYS = 3

AllowDestroy = Annotated[
    bool, typer.Option("--allow-destroy", help="Exit 0 even if a cluster, a server or data may be lost.")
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
    """Run the project's program on a stack file, offline.

    Exits 2 if a stack is invalid or `up` would refuse the change, and 3 if the change would destroy a
    cluster, a server or stored data, or if that is not known.
    """
    if as_json and as_markdown:
        raise typer.BadParameter("Give --json or --markdown, not both.")
    from ...components.stack_plan import plan_file

    new = plan_file(file, named=bool(against))
    with _in_old_file(against):
        old = plan_file(against, named=True, version_of=file) if against else None
    not_run = list(
        dict.fromkeys(each.program_not_run for each in (new, old) if each and each.program_not_run)
    )
    for excuse in not_run:
        print(excuse, file=sys.stderr, flush=True)
    if old and new.program and old.program == new.program:
        new.plan.warnings.append(
            f"Both files were planned with today's {new.program.name}, so an edit to that is not seen. "
            "To see one, give --against a file in a checkout of the old project."
        )
    from ..report import overview
    from ..report.report import offline_report

    document = overview.document(new.stack, new.plan) if as_json else None
    if old is None and not as_markdown:
        print(json.dumps(document, indent=2) if document else overview.text(new.name, new.stack, new.plan))
        return
    conclude(offline_report(old, new, allow_destroy=allow_destroy), document)


def read_old(path: Path) -> tuple[StackFile, Stack]:
    with _in_old_file(path):
        file = read_file(path, project=Project.around(Path.cwd())).as_old()
        return file, file.stack()


@contextmanager
def _in_old_file(file: Path | None) -> Iterator[None]:
    try:
        yield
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


COMMANDS = {"plan": plan}
