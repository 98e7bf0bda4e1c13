"""The Pulumi program: read the stack's config, build the platform, export its outputs."""

# ruff: noqa: E402

import atexit
import gc
import os
from pathlib import Path

import pulumi

# Nearly all that a program allocates, its imports included, lives until it ends. With hundreds of hosts,
# the collector's usual pace spends a third of the time finding that out again.
gc.set_threshold(100_000, 50, 100)
atexit.register(gc.freeze)

from ..config import Stack, StackError
from ..config.files import StackFile, has_file, read_file
from ..config.problems import Failure
from ..config.project import Project
from ..config.slips import slip_warnings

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

    for warning in (*plain_secret_warnings(stack), *slip_warnings(stack)):
        pulumi.log.warn(warning)
    for key, value in Platform(PLATFORM_NAME, stack, target=target).outputs.items():
        pulumi.export(key, value)


def configured_stack() -> Stack:
    """The stack that Pulumi's config describes."""
    project = Project.around(Path(os.environ.get("PULUMI_ROOT_DIRECTORY", ".")))
    path = project and project.stack_file(pulumi.get_stack())
    file = read_file(path, may_lack_config=True) if path and has_file(path) else StackFile()
    return file.as_run().stack()
