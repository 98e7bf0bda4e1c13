"""The entry point, and the exit codes that every command shares."""

import sys
from importlib import import_module
from importlib.metadata import version
from pkgutil import iter_modules
from typing import Annotated

import typer

from ..config.problems import Failure, StackError
from . import commands

FAILED, INVALID = 1, 2


def _show_version(asked: bool) -> None:
    if asked:
        print(version("gpuyard"))
        raise typer.Exit


def _root(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """One stack file in, a GPU Kubernetes cluster out. A companion to `pulumi`."""


def application() -> typer.Typer:
    # Rich tracebacks can print local variables, which may be secrets.
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in iter_modules(commands.__path__):
        for name, command in import_module(f"{commands.__name__}.{module.name}").COMMANDS.items():
            app.command(name)(command)
    return app


def main() -> None:
    try:
        application()(prog_name="gpuyard")
    except (StackError, Failure) as error:
        print(error, file=sys.stderr)
        sys.exit(INVALID if isinstance(error, StackError) else FAILED)


if __name__ == "__main__":
    main()
