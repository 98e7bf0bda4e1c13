"""Each listed host's probe, run through OpenSSH's client with no Pulumi engine."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ...config import Stack
from ...config.hosts.cluster import HostCluster
from ...config.problems import Failure
from ..checks import Check, Concern
from ..machine.places import write_private
from . import listed
from .machine import Machine
from .probe import DEADLINE_SECONDS, Facts, probe_script, probe_values
from .scripts import command

SSH_FAILED = 255


def host_checks(stack: Stack) -> Iterator[Check]:
    if any(listed.key_problems(stack)):
        return
    ssh = stack.cluster_as(HostCluster).ssh
    if any(keys and listed.is_encrypted(keys) for keys in (ssh, ssh.bastion)):
        yield Check("hosts", _not_probed)
        return
    pools = {pool.name: pool for pool in stack.layout}
    wireguard = stack.cluster_as(HostCluster).uses_wireguard(stack)
    names: dict[str, str] = {}
    for machine in listed.machines(stack):
        if not machine.dead:
            # Only the stack's state knows its cluster's id, so any gpuyard cluster passes here.
            values = probe_values(machine, pools[machine.pool], stack, wireguard) | {"CLUSTER_ID": None}
            yield Check(f"host {machine.id}", partial(_probe, machine, command("probe", None, values), names))


def _not_probed() -> str:
    raise Concern("They were not probed, since only Pulumi can decrypt the SSH key. `up` probes them first.")


def _probe(machine: Machine, line: str, names: dict[str, str]) -> str:
    facts = Facts.read(run_over_ssh(machine, line, probe_script()))
    name = facts.values["NODE_NAME"]
    if (first := names.setdefault(name, machine.id)) != machine.id:
        raise Failure(f"Host {first} is also named {name}. Give one of the two a `nodeName`.")
    if facts.notes:
        raise Concern(" ".join((f"{facts}.", *facts.notes)))
    return str(facts)


def run_over_ssh(machine: Machine, line: str, stdin: str) -> str:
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
                timeout=DEADLINE_SECONDS + 60,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Failure("It stopped answering during the probe. Check that it is up.") from None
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
    """Logs in as Pulumi will: with none of the user's own SSH settings or known hosts."""
    login, key, known = machine.login, stem.with_suffix(".key"), stem.with_suffix(".known")
    known.write_text(f"{stem.name} {login.host_key}\n" if login.host_key else "")
    if isinstance(login.private_key, str):
        write_private(key, listed.unlocked(login.private_key, login.passphrase))
    options = {
        "BatchMode": "yes",
        "ConnectTimeout": 15,
        "GlobalKnownHostsFile": "none",
        "HostKeyAlias": stem.name,
        "IdentityFile": key if login.private_key else "none",
        "LogLevel": "ERROR",
        "Port": login.port,
        "StrictHostKeyChecking": "yes" if login.host_key else "no",
        "User": login.user,
        "UserKnownHostsFile": known,
    }
    return ["ssh", "-T", "-F", "none", *(f"-o{name}={value}" for name, value in options.items())]
