"""`schema`: the stack file's JSON Schema."""

import json


def schema_text() -> str:
    from ...config.schema import stack_schema

    return json.dumps(stack_schema(), indent=2) + "\n"


def schema() -> None:
    """Print the JSON Schema of a stack file, for your editor."""
    print(schema_text(), end="")


COMMANDS = {"schema": schema}
