"""`images`: what a registry must hold for a cluster with no internet."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...config import load_file
from ...config.problems import Failure
from ..options import AsJson


def images(
    file: Annotated[Path, typer.Argument(help="A Pulumi.<stack>.yaml.")],
    mirror: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="A folder of charts, in place of the stack's own."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List every image that the stack can pull, one a line. It needs the charts, and no cluster."""
    stack = load_file(file)
    from ...components.images import images_of
    from ..deployed import project_folder

    stack = stack.model_copy(update={"mirror": str(mirror.absolute())}) if mirror else stack
    # Relative paths in a stack start where Pulumi runs its program.
    os.chdir(project_folder(file.parent))
    found = images_of(stack)
    if found.failures:
        raise Failure("\n  - ".join(["The list would not be complete.", *found.failures]))
    if as_json:
        listed = [{"name": name, "usedBy": sorted(found.users[name])} for name in found.names]
        print(json.dumps({"images": listed, "unlisted": found.unlisted}, indent=2))
        return
    print("\n".join(found.names))
    for sentence in found.unlisted:
        print(f"Not listed: {sentence}", file=sys.stderr)


COMMANDS = {"images": images}
