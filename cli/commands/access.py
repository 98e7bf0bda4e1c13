"""`access`: a kubeconfig for one person, without the admin's key."""

from pathlib import Path
from typing import Annotated

import typer

from ...config.problems import Failure
from ..options import DeployedStack

MOST_HOURS = 24 * 90


def access(
    member: Annotated[str, typer.Argument(help="An email address from a team's members.")],
    stack: DeployedStack = None,
    hours: Annotated[int, typer.Option(min=1, max=MOST_HOURS, help="How long it lasts.")] = 24 * 7,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", dir_okay=False, help="The file to write. MEMBER.kubeconfig unless given."
        ),
    ] = None,
) -> None:
    """Write a member's kubeconfig. It expires, and stops working when the member is removed."""
    from ...components.machine.places import write_private
    from ...components.registry import command
    from ..deployed import Deployed

    if output and output.exists():
        raise typer.BadParameter("This file exists. Remove it, or name another.", param_hint="--output")
    granted = command("access")(Deployed.read(stack), member, hours)
    file = output or Path(f"{member.strip().lower()}.kubeconfig")
    try:
        write_private(file, granted.kubeconfig)
    except OSError as error:
        raise Failure(f"Cannot write {file}: {error.strerror}.") from None
    print(f"Wrote {file}. Hand it over as you would a password.", *granted.notes, sep="\n")


COMMANDS = {"access": access}
