"""The machine that kind runs on, and the two ways to run a script there: as a resource, or right now."""

from __future__ import annotations

import subprocess
from typing import Any

import pulumi

from ....config.problems import Failure
from ....config.targets.kind import KindCluster
from . import shell

LOOK_SECONDS = 120
WARNING = "warning: "


def run_as_resource(
    name: str, settings: KindCluster, script: str, opts: pulumi.ResourceOptions, **arguments: Any
) -> Any:
    from pulumi_command import local, remote

    arguments |= {"stdin": script, "add_previous_output_in_env": False, "opts": opts}
    if settings.host is None:
        return local.Command(name, **arguments)
    return remote.Command(name, connection=_connection(settings), **arguments)


def look(settings: KindCluster, script: str, *arguments: str) -> list[str]:
    """Run a script that changes nothing, without Pulumi. Returns its warnings, or raises its failure."""
    try:
        result = subprocess.run(
            [*shell.RUNNER, *arguments],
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
    return warnings_in(result.stdout)


def warnings_in(output: str) -> list[str]:
    return [line.removeprefix(WARNING) for line in output.splitlines() if line.startswith(WARNING)]


def _connection(settings: KindCluster) -> Any:
    from pathlib import Path

    from pulumi_command import remote

    from ... import mode

    assert settings.host
    ssh = settings.ssh
    key = (
        ""
        if mode.planning() or not ssh.private_key_path
        else Path(ssh.private_key_path).expanduser().read_text()
    )
    return remote.ConnectionArgs(
        host=settings.host.address,
        user=settings.host.user or ssh.user,
        port=ssh.port,
        host_key=settings.host.host_key,
        private_key=pulumi.Output.secret(key) if key else None,
    )
