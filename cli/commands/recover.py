"""`recover`: after a run that was killed."""

import subprocess
from typing import Annotated, Any

import typer

from ...config.problems import Failure


def recover(
    stack: Annotated[
        str | None, typer.Option("--stack", "-s", help="The selected stack unless given.")
    ] = None,
) -> None:
    """After a killed `pulumi up` or `destroy`, and `pulumi cancel`: let the next run finish the work."""
    from ...components.machine.programs import program
    from ...config.pins.programs import PULUMI
    from .. import recovery

    def pulumi(*args: str, **run_args: Any) -> subprocess.CompletedProcess[str]:
        command = [str(program(PULUMI)), *args, *(["--stack", stack] if stack else [])]
        return subprocess.run(command, text=True, check=False, **run_args)

    done = recovery.recover(pulumi)
    for release in done.releases:
        print(f"Helm release {release} was cut off, and can now be installed again.")
    if done.unsure:
        raise Failure(
            "These may exist without being in the state. Look for each at its provider, then run "
            "`pulumi refresh`, which asks for its id or drops it:\n  - " + "\n  - ".join(done.unsure)
        )
    print(f"{len(done.cleared)} operations were cut off. Run the same `pulumi` command again.")


COMMANDS = {"recover": recover}
