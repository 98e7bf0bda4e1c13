"""`schema`: the stack file's JSON Schema, or the same as a page to read."""

import json
from typing import Annotated

import typer


def schema_text() -> str:
    from ...config.schema import stack_schema

    return json.dumps(stack_schema(), indent=2) + "\n"


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print every key as a Markdown page.")] = False,
) -> None:
    """Print the JSON Schema of a stack file, for your editor."""
    from ...config.reference import reference

    print(reference() if markdown else schema_text(), end="")


COMMANDS = {"schema": schema}
