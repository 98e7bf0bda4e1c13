"""`report`: a real `pulumi preview`, told for a pull request."""

import json
import subprocess
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...config.files import read_file
from ..options import AsJson, DeployedStack
from .plan import AllowDestroy, conclude, read_old

if TYPE_CHECKING:
    from ...components.changes.diff import Diff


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
    server or stored data, or if that is not known.
    """
    from ..deployed import only_stack, project_folder, stack_file

    project = project_folder(Path.cwd())
    stack = stack or only_stack(project)
    path = stack_file(project, stack)
    file = read_file(path)
    checked, old = file.stack(), read_old(against) if against else None
    from ...components.changes.live import LiveCluster
    from ...components.changes.preview import read_preview
    from ...components.preflight import check_capacity
    from ..report.report import Report
    from ..report.stack_edits import stack_edits

    check_capacity(checked)
    diff = _with_plain_values(read_preview(preview.read() if preview else _run_preview(project, stack)), path)
    if old is None:
        diff.caveats.append(
            "Without `--against` it misses changes in cost, GPUs, MIG layouts, taints and some of access."
        )
    result = Report(
        stack,
        diff,
        checked,
        old[1] if old else None,
        list(checked.warnings()),
        allow_destroy,
        stack_edits(old, (file, checked)) if old else (),
        file.folder,
        LiveCluster(partial(_export, project, stack)),
    )
    conclude(result, {} if as_json else None)


def _with_plain_values(diff: "Diff", path: Path) -> "Diff":
    """Plan the stack offline too, if the preview hides values of a release that changes."""
    from ...components.changes import paths, preview
    from ...components.changes.diff import RELEASE
    from ...components.planning import SECRET
    from ...components.stack_plan import plan_file

    releases = [change.new for change in diff.changed if change.new and change.new.type == RELEASE]
    if not any(value == SECRET for release in releases for _, value in paths.leaves(release.inputs)):
        return diff
    return preview.with_secrets(diff, plan_file(path, named=True).plan)


def _export(project: Path, stack: str) -> str:
    """The stack's state with its secrets, which stay in memory. Empty if it cannot be read."""
    from .. import toolchain
    from ..local_stack import LocalStack

    local, command = LocalStack(project, stack), ("stack", "export", "--show-secrets", "--non-interactive")
    if local.exists:
        return local.pulumi(*command, capture_output=True).stdout
    whole = ["pulumi", *command, f"--stack={stack}"]
    return subprocess.run(
        whole, env=toolchain.environment(), capture_output=True, text=True, check=False
    ).stdout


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
