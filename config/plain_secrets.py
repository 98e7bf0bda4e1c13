"""Secrets that were typed into the stack file. A current Pulumi CLI copies its config to the state."""

import shlex
from collections.abc import Iterator, Mapping

from pydantic import BaseModel, SecretStr

from .problems import KeyPath, key_name
from .stack import SECTIONS, Stack

# These keys also take what is no secret: a file's path, or an address with no login.
_SECRET_ONLY_WITH = {"kubeconfig": ":", "url": "@"}


def plain_secret_warnings(stack: Stack) -> Iterator[str]:
    """Warnings of secrets in plain text. Pulumi encrypts a section whole once any of it is secret."""
    for key in (*SECTIONS, *stack.outside_sections):
        if key not in stack.secret_sections:
            for path in map(key_name, _secrets(stack.section(key), (key,))):
                yield (
                    f"{path} is in plain text, and Pulumi may copy it to the state like that. "
                    f"Run `pulumi config set --secret --path {shlex.quote(path)}`."
                )


def _secrets(value: object, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(value, SecretStr):
        if _SECRET_ONLY_WITH.get(str(path[-1]), "") in value.get_secret_value():
            yield path
    elif isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            yield from _secrets(getattr(value, name), (*path, field.alias or name))
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secrets(item, (*path, key))
