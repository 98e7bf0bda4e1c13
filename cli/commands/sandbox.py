"""`up`, `down`, `setup` and `env`: a sandbox with nothing to sign up for."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...config import Problem, StackError
from ...config.files import read_file
from ...config.problems import Failure

if TYPE_CHECKING:
    from ..local_stack import LocalStack

INTERRUPTED = 130
# etcd sets aside 128 MiB for its log.
UP_MIB, DOWN_MIB = 256, 16


def stack_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", name):
        raise typer.BadParameter("Use up to 100 letters, digits, '-', '_' and '.'.")
    return name


StackName = Annotated[
    str, typer.Option("--stack", "-s", callback=stack_name, help="The NAME of Pulumi.NAME.yaml.")
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show Pulumi's own output.")]


def setup() -> None:
    """Find or install Pulumi, its Kubernetes provider, and the sandbox's programs."""
    from .. import toolchain

    toolchain.set_up()


def env() -> None:
    """Print the line that puts those programs on PATH: eval "$(gpuyard env)"."""
    from .. import toolchain

    found = toolchain.environment()
    links, python = shlex.quote(found["PATH"].split(":")[0]), shlex.quote(found["PULUMI_PYTHON_CMD"])
    print(f'export PATH={links}:"$PATH" PULUMI_PYTHON_CMD={python}')


def up(stack: StackName = "dev", verbose: Verbose = False) -> None:
    """Deploy a sandbox stack with a real `pulumi up`, keeping its state on this machine."""
    local = _local(stack)
    file = read_file(local.file)
    if not (checked := file.stack()).cluster.simulated:
        cure = f"`gpuyard up` is for sandboxes. Run `pulumi up -s {stack}`, with your own backend."
        raise StackError([Problem(("cluster", "target"), cure)])
    if file.ciphertexts:
        cure = f"Only your own Pulumi backend can decrypt this. Run `pulumi up -s {stack}`."
        raise StackError(Problem(path, cure) for path in file.ciphertexts)
    from ...components.machine.interrupts import held_off
    from .. import pulumi_run, toolchain
    from ..summary import summary

    toolchain.set_up(report=lambda found: None)
    pulumi_run.require_room(local, UP_MIB)
    local.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with pulumi_run.exclusively(local):
        local.prepare()
        local.recover()
        toolchain.say(f"Deploying stack {stack} to a sandbox on this machine.")
        try:
            progress = pulumi_run.run(local, "up", verbose=verbose)
        except KeyboardInterrupt:
            with held_off(), suppress(Failure):
                local.recover()
            toolchain.say("Stopped. `gpuyard up` goes on from here, and `gpuyard down` removes the sandbox.")
            raise typer.Exit(INTERRUPTED) from None
    if not progress.succeeded:
        from ...components.preflight import check_capacity

        # The program has refused such a stack. Asking first would load every add-on at every `up`.
        check_capacity(checked)
        raise Failure(f"{progress.failure()}\nRun this again once that is put right. It goes on from here.")
    print("\n".join(summary(local, checked, progress)))


def down(
    stack: StackName = "dev",
    verbose: Verbose = False,
    everything: Annotated[bool, typer.Option("--all", help="Remove the sandboxes of every project.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Remove it even if Pulumi then loses track of something.")
    ] = False,
) -> None:
    """Remove what `gpuyard up` deployed: the stack, its state and its processes."""
    from ...components.machine.places import state_dir
    from ...components.sandbox.processes import daemons_in, stop_all_in
    from ..local_stack import LocalStack

    for local in LocalStack.every() if everything else [_local(stack)]:
        if local.exists or (force and local.folder.exists()):
            _remove(local, destroy=not everything, verbose=verbose, force=force)
            print(f"Stack {local.name} is removed, with its state and processes.")
        elif local.planes:
            print(
                f"`pulumi up` made the sandbox of stack {local.name}. Run `pulumi destroy`, or add --force."
            )
        elif daemons_in(local.folder):
            local.remove()
            print(f"The files of stack {local.name} were gone. Its processes are now stopped.")
        elif not everything:
            print(f"`gpuyard up` has not deployed stack {stack} here, so there is nothing to remove.")
            if daemons_in(state_dir()):
                print("Other sandboxes run on this machine. `gpuyard down --all` removes them.")
    if everything and not LocalStack.every():
        stop_all_in(state_dir())


def _local(stack: str) -> "LocalStack":
    from ..deployed import project_folder
    from ..local_stack import LocalStack

    return LocalStack(project_folder(Path.cwd()), stack)


def _remove(local: "LocalStack", *, destroy: bool, verbose: bool, force: bool) -> None:
    """Pulumi is needed only for what does not go with the sandbox, so nothing else can keep it there."""
    from .. import pulumi_run, toolchain

    with pulumi_run.exclusively(local):
        outliving = local.state.outliving()
        if local.state.deployment is None:
            toolchain.say("Its state is damaged. What a program of your own made elsewhere stays there.")
        elif outliving:
            fault = _destroy(local, verbose) if destroy else "Run `gpuyard down` in its project."
            if fault and not force:
                raise Failure(
                    f"{fault}\nStack {local.name} is kept, since these do not go with its sandbox: "
                    f"{', '.join(outliving)}. Run this again, or add --force to forget them."
                )
        local.remove()


def _destroy(local: "LocalStack", verbose: bool) -> str | None:
    """What went wrong, if anything. It uses the last `up`'s copy of the file: the user's may be invalid."""
    from .. import pulumi_run

    try:
        pulumi_run.require_room(local, DOWN_MIB)
        local.recover()
        for plane in local.planes:
            plane.start()
        progress = pulumi_run.run(local, "destroy", verbose=verbose)
    except (Failure, OSError) as error:
        return str(error)
    return None if progress.succeeded else progress.failure()


COMMANDS = {"up": up, "down": down, "setup": setup, "env": env}
