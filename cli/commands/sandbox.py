"""`up`, `down`, `setup` and `env`: a sandbox with nothing to sign up for."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ...config import Problem, StackError, load_file
from ...config.files import read_file
from ...config.problems import Failure

StackName = Annotated[str, typer.Option("--stack", "-s", help="The NAME of Pulumi.NAME.yaml.")]


def setup() -> None:
    """Find or install Pulumi, its Kubernetes provider, and the sandbox's programs."""
    from .. import toolchain

    toolchain.set_up()


def env() -> None:
    """Print the line that puts those programs on PATH: eval "$(gpuyard env)"."""
    from .. import toolchain

    links = toolchain.environment()["PATH"].split(":")[0]
    print(f'export PATH={shlex.quote(links)}:"$PATH"')


def up(stack: StackName = "dev") -> None:
    """Deploy a sandbox stack with a real `pulumi up`, keeping its state on this machine."""
    from .. import toolchain
    from ..local_stack import LocalStack

    local = LocalStack(Path.cwd(), stack)
    if load_file(local.file).cluster.target != "sandbox":
        cure = f"`gpuyard up` is for sandboxes. Run `pulumi up -s {stack}`, with your own backend."
        raise StackError([Problem(("cluster", "target"), cure)])
    if secret_paths := read_file(local.file).secrets:
        cure = f"Only your own Pulumi backend can decrypt this. Run `pulumi up -s {stack}`."
        raise StackError(Problem(path, cure) for path in secret_paths)
    toolchain.set_up()
    local.prepare()
    local.recover()
    if local.deploy("up", "--yes", "--skip-preview").returncode:
        raise typer.Exit(1)


def down(stack: StackName = "dev") -> None:
    """Remove what `gpuyard up` deployed: the stack, its state and its processes."""
    from ..local_stack import LocalStack

    local = LocalStack(Path.cwd(), stack)
    if not local.exists:
        print(f"`gpuyard up` has not deployed stack {stack} here, so there is nothing to remove.")
        return
    local.recover()
    # The copy of the stack file stays as the last `up` left it: the user's own may no longer be valid.
    if local.deploy("destroy", "--yes", "--skip-preview", "--suppress-outputs").returncode:
        raise Failure("Pulumi could not destroy the stack. Its state is kept, so this can be run again.")
    local.remove()


COMMANDS = {"up": up, "down": down, "setup": setup, "env": env}
