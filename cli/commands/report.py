"""`report`: a real `pulumi preview`, told for a pull request."""

import json
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from ...config import load_file
from ..options import AsJson, DeployedStack
from .plan import AllowDestroy, conclude, load_old


def report(
    stack: DeployedStack = None,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD_FILE", help="The old stack file, to compare cost and GPUs.")
    ] = None,
    preview: Annotated[
        typer.FileBinaryRead | None,
        typer.Option(help="Read `pulumi preview --json --show-sames` from a file, or from stdin with -."),
    ] = None,
    as_json: AsJson = False,
    allow_destroy: AllowDestroy = False,
) -> None:
    """Run `pulumi preview`, and report it in Markdown.

    Exits 1 if the preview fails, 2 if the stack is invalid, and 3 if the change would destroy a cluster, a
    server or stored data.
    """
    from ..deployed import only_stack, project_folder, stack_file

    project = project_folder(Path.cwd())
    stack = stack or only_stack(project)
    checked, old = load_file(stack_file(project, stack)), load_old(against)
    from ...components.changes.preview import read_preview
    from ..report.report import Report

    diff = read_preview(preview.read() if preview else _run_preview(project, stack))
    if old is None:
        diff.caveats.append("Without `--against` it misses changes in cost, GPUs, MIG layouts and taints.")
    conclude(
        Report(stack, diff, checked, old, list(checked.warnings()), allow_destroy), {} if as_json else None
    )


def _run_preview(project: Path, stack: str) -> str:
    """Against the private state of `gpuyard up` where there is one, and otherwise the user's own backend."""
    from ...components.changes.preview import FLAGS, failure
    from .. import toolchain
    from ..local_stack import LocalStack

    toolchain.say(f"Previewing stack {stack}.")
    local = LocalStack(project, stack)
    if local.exists:
        local.prepare()
        result = local.deploy("preview", *FLAGS, capture_output=True)
    else:
        command = ["pulumi", "preview", f"--stack={stack}", *FLAGS]
        result = subprocess.run(
            command, env=toolchain.environment(), capture_output=True, text=True, check=False
        )
    if result.returncode:
        raise failure(json.loads(result.stdout) if result.stdout.startswith("{") else {}, result.stderr)
    return result.stdout


COMMANDS = {"report": report}
