"""Options that several commands have."""

from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON. Progress goes to standard error.")]
DeployedStack = Annotated[
    str | None, typer.Option("--stack", "-s", help="The stack's name. Needed where the project has several.")
]
