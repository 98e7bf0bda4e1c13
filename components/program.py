"""The Pulumi program: read the stack's config, build the platform, export its outputs."""

# ruff: noqa: E402

import atexit
import gc
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime import config as runtime_config

# Nearly all that a program allocates, its imports included, lives until it ends. With hundreds of hosts,
# the collector's usual pace spends a third of the time finding that out again.
gc.set_threshold(100_000, 50, 100)
atexit.register(gc.freeze)

from ..config import Stack, StackError, parse
from ..config.files import StackFile, read_file
from ..config.problems import Failure

# Part of every resource's name.
PLATFORM_NAME = "main"


def main() -> None:
    try:
        deploy(configured_stack())
    except (StackError, Failure) as error:
        raise pulumi.RunError(str(error)) from None


def deploy(stack: Stack, target: str | None = None) -> None:
    from ..config.plain_secrets import plain_secret_warnings
    from .platform import Platform

    for warning in plain_secret_warnings(stack):
        pulumi.log.warn(warning)
    for key, value in Platform(PLATFORM_NAME, stack, target=target).outputs.items():
        pulumi.export(key, value)


def configured_stack() -> Stack:
    """The stack that Pulumi's config describes."""
    raw = runtime_config.get_config_env() | runtime_config.CONFIG.get()
    file = _stack_file()
    config = {key: _as_spelt(structured(value), file.config.get(key)) for key, value in raw.items()}
    secret_keys = [key for key in config if runtime_config.is_config_secret(key)]
    secrets = [(key,) for key in secret_keys] + [path for path in file.secrets if path[0] in secret_keys]
    return parse(config, secrets=secrets, found=file.problems)


def structured(value: Any) -> Any:
    """Pulumi hands over maps and lists as JSON."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _as_spelt(value: Any, in_file: Any) -> Any:
    """Pulumi hands over 1.0 as 1, which would pass for the label "1"."""
    if isinstance(value, dict) and isinstance(in_file, dict):
        return {key: _as_spelt(item, in_file.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(in_file, list) and len(value) == len(in_file):
        return list(map(_as_spelt, value, in_file))
    return in_file if isinstance(in_file, float) and in_file == value else value


def _stack_file() -> StackFile:
    """The file tells what the config cannot: which values are secret, and how numbers were spelt."""
    folder = Path(os.environ.get("PULUMI_ROOT_DIRECTORY", "."))
    for suffix in ("yaml", "yml"):
        if (path := folder / f"Pulumi.{pulumi.get_stack()}.{suffix}").exists():
            return read_file(path, may_lack_config=True)
    return StackFile()
