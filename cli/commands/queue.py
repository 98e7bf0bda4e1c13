"""`queue`: who holds which GPUs, and who waits for what."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..options import AsJson, DeployedStack


def queue(
    team: Annotated[str | None, typer.Argument(help="Show this team only.")] = None,
    stack: DeployedStack = None,
    kubeconfig: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Use this file, such as a member's, and no stack."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show each team's share, its use, and why each waiting job waits."""
    from ...components.kube import Kube
    from ...components.kube.kubeconfigs import Kubeconfig
    from ...components.registry import command
    from ..deployed import Deployed

    if kubeconfig and stack:
        raise typer.BadParameter("Give either this or --stack.", param_hint="--kubeconfig")
    kube = Kube(Kubeconfig.load(str(kubeconfig)).only(None)) if kubeconfig else Deployed.read(stack).kube
    text, data = command("queue")(kube, team)
    print(json.dumps({"teams": data}, indent=2) if as_json else text)


COMMANDS = {"queue": queue}
