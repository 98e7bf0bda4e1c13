"""The user's own edit: what differs between two stack files, with nothing secret in it."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, SecretStr

from ...components.changes.edits import Edit, edits_between
from ...components.planning import SECRET
from ...config import Stack
from ...config.credentials import hide_text
from ...config.files import StackFile


def stack_edits(old: tuple[StackFile, Stack], new: tuple[StackFile, Stack]) -> tuple[Edit, ...]:
    """A `secure:` value counts as changed when its ciphertext has."""
    (old_file, old_stack), (file, stack) = old, new
    before, after = (
        {**side.own, **side.config, "environment": side.environment} for side in (old_file, file.as_old())
    )
    rotated = [
        path for path, text in file.ciphertexts.items() if old_file.ciphertexts.get(path, text) != text
    ]
    secrets = {*_secret_settings(old_stack), *_secret_settings(stack)}
    return tuple(
        Edit(edit.path, *(_hidden(side, secrets, "env" in edit.path) for side in (edit.old, edit.new)))
        for edit in edits_between(before, after, rotated)
    )


def _secret_settings(value: object) -> Iterator[str]:
    """The values of the keys that take a secret, set as one or not, as an edit would show them."""
    if isinstance(value, SecretStr):
        yield hide_text(value.get_secret_value()).strip()
    elif isinstance(value, BaseModel | dict | tuple):
        for item in value if isinstance(value, tuple) else dict(value).values():
            yield from _secret_settings(item)


def _hidden(value: Any, secrets: set[str], in_env: bool) -> Any:
    """Environment variables go into a Secret, so any of them may be one."""
    if isinstance(value, dict):
        return {key: _hidden(item, secrets, in_env or key == "env") for key, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item, secrets, in_env) for item in value]
    return SECRET if value is not None and (in_env or str(value).strip() in secrets) else value
