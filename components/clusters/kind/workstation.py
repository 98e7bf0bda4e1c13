"""The machine that kind runs on, and the two ways to run a script there: as a resource, or right now."""

import subprocess
from typing import Any

import pulumi
from pulumi_command import local, remote

from ....config.problems import Failure
from ....config.targets.kind import KindCluster
from . import shell

LOOK_SECONDS = 120
WARNING = "warning: "


def run_as_resource(
    name: str,
    settings: KindCluster,
    script: str,
    opts: pulumi.ResourceOptions,
    offline: bool,
    **arguments: Any,
) -> local.Command | remote.Command:
    arguments |= {"stdin": script, "add_previous_output_in_env": False, "opts": opts}
    if settings.host is None:
        return local.Command(name, **arguments)
    from ...hosts.listed import reach
    from ...hosts.remote import connection

    machine = reach(settings.ssh, settings.host, offline=offline)
    return remote.Command(name, connection=connection(machine), **arguments)


def look(settings: KindCluster, script: str, verb: str) -> list[str]:
    """Run a script that changes nothing, without Pulumi. Returns its warnings, or raises its failure."""
    if settings.host is None:
        output = _run_here(script, verb)
    else:
        from ...hosts.listed import reach
        from ...hosts.ssh import run_over_ssh

        output = run_over_ssh(reach(settings.ssh, settings.host), shell.command(verb), script)
    return [line.removeprefix(WARNING) for line in output.splitlines() if line.startswith(WARNING)]


def _run_here(script: str, verb: str) -> str:
    try:
        result = subprocess.run(
            [*shell.RUNNER, verb],
            input=script,
            capture_output=True,
            text=True,
            timeout=LOOK_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"Docker or nvidia-smi gave no answer in {LOOK_SECONDS} s. Restart Docker.") from None
    if result.returncode:
        raise Failure(result.stderr.strip())
    return result.stdout
