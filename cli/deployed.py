"""A stack as Pulumi's backend knows it, read through the Automation API."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..components import deployed
from ..components.machine.programs import find
from ..config import Problem, StackError, load_file
from ..config.pins.programs import PULUMI
from ..config.problems import Failure
from .local_stack import LocalStack

if TYPE_CHECKING:
    from pulumi.automation import LocalWorkspace


def project_folder(start: Path) -> Path:
    """The folder with Pulumi.yaml at or above `start`, as Pulumi finds it. Without one, `start` itself."""
    start = start.absolute()
    return next((folder for folder in (start, *start.parents) if (folder / "Pulumi.yaml").exists()), start)


def stack_file(project: Path, name: str) -> Path:
    return LocalStack(project, name.rpartition("/")[2]).file


def stack_names(project: Path) -> list[str]:
    files = stack_file(project, "any").parent.glob("Pulumi.*.y*ml")
    return sorted({file.stem.removeprefix("Pulumi.") for file in files})


def only_stack(project: Path) -> str:
    names = stack_names(project)
    if len(names) == 1:
        return names[0]
    if names:
        raise StackError([Problem((), f"Name the stack with --stack. This project has {', '.join(names)}.")])
    raise StackError([Problem((), f"{project} has no Pulumi.<stack>.yaml. Run `gpuyard init` to make one.")])


@contextmanager
def workspace(project: Path, env: dict[str, str] | None = None) -> Iterator["LocalWorkspace"]:
    """The user's own backend, unless `env` names another. Pulumi's errors leave it as a `Failure`."""
    from pulumi import automation

    folder = find(PULUMI)
    if folder is None:
        raise Failure("Pulumi is not installed. Run `gpuyard setup`.")
    # The Automation API looks for the CLI on this process's PATH.
    os.environ["PATH"] += f"{os.pathsep}{folder}"
    try:
        quiet = {"PULUMI_SKIP_UPDATE_CHECK": "true"}
        yield automation.LocalWorkspace(str(project), env_vars=quiet | (env or {}))
    except automation.CommandError as error:
        # Its text starts with the command's output, which may hold secrets.
        said = str(error).rpartition("\n stderr: ")[2].strip()
        raise Failure(f"Pulumi says: {re.sub('^error: ', '', said)}") from None


class Deployed(deployed.Deployed):
    @classmethod
    def read(cls, name: str | None) -> "Deployed":
        """From the state that `gpuyard up` keeps, where it deployed the stack, or else the user's backend."""
        project = project_folder(Path.cwd())
        name = name or only_stack(project)
        local = LocalStack(project, name)
        # The user's own passphrase is inherited, and would win over the private one's file.
        private = local.exists and {"PULUMI_CONFIG_PASSPHRASE": (local.folder / "passphrase").read_text()}
        try:
            with workspace(project, local.env | private if private else None) as pulumi:
                outputs = {key: output.value for key, output in pulumi.stack_outputs(name).items()}
        except Failure as failure:
            raise Failure(f"Cannot read stack {name}. Has it been deployed?\n{failure}") from None
        if not {"kubeconfig", "pools", "open"} <= outputs.keys():
            verb = "gpuyard" if private else "pulumi"
            raise Failure(
                f"Stack {name} has none of gpuyard's outputs. Run `{verb} up -s {name}` to its end."
            )
        try:
            return cls(project, name, outputs, load_file(stack_file(project, name)))
        except StackError:
            return cls(project, name, outputs)
