"""`recover`: after a run that was killed."""

import subprocess
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...config.problems import Failure

if TYPE_CHECKING:
    from ..local_stack import LocalStack


def recover(
    stack: Annotated[
        str | None, typer.Option("--stack", "-s", help="The selected stack unless given.")
    ] = None,
) -> None:
    """After a killed `pulumi up` or `destroy`, and `pulumi cancel`: let the next run finish the work."""
    from ...components.machine.programs import program
    from ...config.pins.programs import PULUMI
    from .. import pulumi_run, recovery

    def pulumi(*args: str, **run_args: Any) -> subprocess.CompletedProcess[str]:
        command = [str(program(PULUMI)), *args, *(["--stack", stack] if stack else [])]
        return subprocess.run(command, text=True, check=False, **run_args)

    local = _deployed_here(stack)
    with pulumi_run.exclusively(local) if local else nullcontext():
        done = local.recover() if local else recovery.recover(pulumi)
    for release in done.releases:
        print(f"Helm release {release} was cut off, and can now be installed again.")
    if done.unsure:
        raise Failure(
            "These may exist without being in the state. Look for each at its provider, then run "
            "`pulumi refresh`, which asks for its id or drops it:\n  - " + "\n  - ".join(done.unsure)
        )
    print(f"{len(done.cleared)} operations were cut off. Run the same command again.")


def _deployed_here(stack: str | None) -> "LocalStack | None":
    """The stack that `gpuyard up` keeps the state of: the one that is named, or else the only one."""
    from ..deployed import project_folder, stack_names
    from ..local_stack import LocalStack

    project = project_folder(Path.cwd())
    names = [stack] if stack else stack_names(project)
    found = [local for name in names if (local := LocalStack(project, name)).exists]
    if found and len(names) > 1:
        raise Failure(f"Name the stack with --stack. This project has {', '.join(names)}.")
    return found[0] if found else None


COMMANDS = {"recover": recover}
