"""The Pulumi program: read the stack's config, build the platform, export its outputs."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime import config as runtime_config

from ..config import Stack, StackError, parse
from ..config.files import StackFile, read_file
from ..config.problems import NAMESPACE, Failure

# Part of every resource's name.
PLATFORM_NAME = "main"


def main() -> None:
    try:
        deploy(configured_stack())
    except (StackError, Failure) as error:
        raise pulumi.RunError(str(error)) from None


def deploy(stack: Stack, target: str | None = None) -> None:
    from .platform import Platform

    for key, value in Platform(PLATFORM_NAME, stack, target=target).outputs.items():
        pulumi.export(key, value)


def configured_stack() -> Stack:
    """The stack that Pulumi's config describes."""
    raw = runtime_config.get_config_env() | runtime_config.CONFIG.get()
    config = {key: _structured(value) for key, value in raw.items()}
    secret_keys = [key for key in config if runtime_config.is_config_secret(key)]
    file = _stack_file()
    ours = [key for key in secret_keys if key.startswith(f"{NAMESPACE}:")]
    secrets = [(key,) for key in ours] + [path for path in file.secrets if path[0] in ours]
    return parse(config, secrets=secrets, found=file.problems)


def _structured(value: Any) -> Any:
    """Pulumi hands over maps and lists as JSON."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _stack_file() -> StackFile:
    """The file tells what the config cannot: which values are secret, and how numbers were spelt."""
    folder = Path(os.environ.get("PULUMI_ROOT_DIRECTORY", "."))
    for suffix in ("yaml", "yml"):
        with suppress(StackError):
            return read_file(folder / f"Pulumi.{pulumi.get_stack()}.{suffix}")
    return StackFile()
