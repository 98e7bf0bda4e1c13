"""`rehearse`: will the pods fit? Asked of a real scheduler, before any money is spent."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from ..options import AsJson


def rehearse(
    file: Annotated[Path, typer.Argument(help="A Pulumi.<stack>.yaml, for any target.")],
    manifest: Annotated[
        list[Path] | None,
        typer.Option(
            "--manifest", "-f", help="A file or folder of your objects, or - for stdin. May be repeated."
        ),
    ] = None,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="For your objects that name none.")
    ] = "default",
    mirror: Annotated[str | None, typer.Option(help="Used in place of the stack's gpuyard:mirror.")] = None,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds that the add-ons may take to deploy.")] = 1800,
    as_json: AsJson = False,
) -> None:
    """Deploy a stack's add-ons on a throwaway sandbox shaped like its pools, and show where pods land.

    It touches none of the stack's hosts or accounts. Exits 1 if a pod is not placed, 2 for invalid input,
    and 4 if every pod is placed but a chart could not be downloaded.
    """
    from ..rehearsal.inputs import Inputs
    from ..rehearsal.manifests import BadManifest, read_manifests
    from ..rehearsal.run import Rehearsal

    try:
        objects = read_manifests(manifest or [], namespace)
    except BadManifest as error:
        raise typer.BadParameter(str(error), param_hint="--manifest") from None
    inputs = Inputs.of(file, mirror)
    os.chdir(inputs.project)
    report = Rehearsal(inputs, objects, timeout).run()
    print(json.dumps(report.document(), indent=2) if as_json else report.text())
    raise typer.Exit(report.exit_code)


COMMANDS = {"rehearse": rehearse}
