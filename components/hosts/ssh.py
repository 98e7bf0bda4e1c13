"""Commands through OpenSSH's client, for what runs outside the Pulumi engine."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from ...config.problems import Failure
from ..checks import Concern
from ..machine.places import write_private
from . import listed
from .machine import Machine
from .probe import DEADLINE_SECONDS

SSH_FAILED = 255


def run_over_ssh(machine: Machine, line: str, stdin: str, seconds: int = DEADLINE_SECONDS + 60) -> str:
    """The command's output. If it fails, its stderr is the `Failure`."""
    if not shutil.which("ssh"):
        raise Concern("It was not probed, since `ssh` is not installed here. `pulumi up` does not need that.")
    with tempfile.TemporaryDirectory() as scratch:
        ssh = _ssh(machine, Path(scratch, "host"))
        if machine.bastion:
            jump = _ssh(machine.bastion, Path(scratch, "bastion"))
            ssh += ["-o", f"ProxyCommand={shlex.join(jump)} -W %h:%p {machine.bastion.address}"]
        try:
            result = subprocess.run(
                [*ssh, str(machine.address), line],
                input=stdin,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=seconds,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Failure("It stopped answering. Check that it is up.") from None
    if result.returncode == SSH_FAILED:
        reason = (result.stderr.strip().splitlines() or ["no answer"])[-1]
        raise Failure(
            f"SSH as {machine.login.user} failed: {reason} Check its `address`, `port` and `hostKey`, "
            "and that this user's authorized_keys has your key."
        )
    if result.returncode:
        raise Failure(result.stderr.strip())
    return result.stdout


def _ssh(machine: Machine, stem: Path) -> list[str]:
    """The command that logs in as Pulumi will: with none of the user's own SSH settings or known hosts."""
    login, key, known = machine.login, stem.with_suffix(".key"), stem.with_suffix(".known")
    known.write_text(f"{stem.name} {login.host_key}\n" if login.host_key else "")
    if isinstance(login.private_key, str):
        write_private(key, listed.unlocked(login.private_key, None, openssh=True))
    options = {
        "BatchMode": "yes",
        "ConnectTimeout": 15,
        "GlobalKnownHostsFile": "none",
        "HostKeyAlias": stem.name,
        # Given a key, the provider does not ask the agent.
        "IdentityAgent": "none" if login.private_key else "SSH_AUTH_SOCK",
        "IdentityFile": key if login.private_key else "none",
        "LogLevel": "ERROR",
        "Port": login.port,
        "StrictHostKeyChecking": "yes" if login.host_key else "no",
        "User": login.user,
        "UserKnownHostsFile": known,
    }
    return ["ssh", "-T", "-F", "none", *(f"-o{name}={value}" for name, value in options.items())]
