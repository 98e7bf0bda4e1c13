"""Each listed host's probe, and their comparison, with no Pulumi engine."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ...config import Stack
from ...config.hosts.cluster import HostCluster
from ...config.problems import Failure
from ..checks import Check, Concern
from . import listed
from .compare import peers_command, shared_addresses
from .machine import Machine
from .probe import Facts, probe_script, probe_values
from .scripts import command
from .ssh import run_over_ssh


def host_checks(stack: Stack) -> Iterator[Check]:
    if any(listed.key_problems(stack)):
        return
    settings = stack.cluster_as(HostCluster)
    if any(keys and listed.is_encrypted(keys) for keys in (settings.ssh, settings.ssh.bastion)):
        yield Check("hosts", _not_probed)
        return
    pools, wireguard = {pool.name: pool for pool in stack.layout}, settings.uses_wireguard(stack)
    probes = [
        _Probe(machine, probe_values(machine, pools[machine.pool], stack, wireguard), settings.exact_release)
        for machine in listed.machines(stack)
        if not machine.dead
    ]
    for probe in probes:
        yield Check(f"host {probe.machine.id}", probe.describe)
    if len(probes) > 1:
        yield Check("hosts together", partial(_compare, probes, stack))


def _not_probed() -> str:
    raise Concern("They were not probed, since only Pulumi can decrypt the SSH key. `up` probes them first.")


class _Probe:
    """One host's probe, which runs once however many checks ask."""

    def __init__(self, machine: Machine, values: dict[str, object], release: str) -> None:
        # Only the stack's state knows its cluster's id, so any gpuyard cluster passes here.
        self.machine, self._line = machine, command("probe", None, values | {"CLUSTER_ID": None})
        self._release, self._lock = release, threading.Lock()
        self._result: Facts | Failure | None = None

    def facts(self) -> Facts:
        with self._lock:
            try:
                self._result = self._result or Facts.read(
                    run_over_ssh(self.machine, self._line, probe_script())
                )
            except Failure as failure:
                self._result = failure
        if isinstance(self._result, Failure):
            raise self._result
        return self._result

    def describe(self) -> str:
        facts = self.facts()
        if refusal := facts.refusal(self._release):
            raise Failure(refusal)
        if facts.notes:
            raise Concern(" ".join((f"{facts}.", *facts.notes)))
        return str(facts)


def _compare(probes: list[_Probe], stack: Stack) -> str:
    """What `up` compares across hosts. One that is unfit has been named by its own check."""
    found, names = {}, dict[str, str]()
    for probe in probes:
        with suppress(Failure):
            found[probe.machine.id] = probe.facts().of_node
    faults = list(shared_addresses(found, stack))
    for host, facts in found.items():
        if (first := names.setdefault(facts["NODE_NAME"], host)) != host:
            faults.append(f"{first} and {host} are both named {facts['NODE_NAME']}. Give one a `nodeName`.")
    if faults:
        raise Failure("\n".join(faults))
    listing = stack.cluster_as(HostCluster).listed(stack)
    ids = found.keys() & {entry.host.identity for entry in listing if entry.is_server}
    servers = [probe.machine for probe in probes if probe.machine.id in ids]
    for server in servers if len(servers) > 1 else ():
        run_over_ssh(server, peers_command(server.id, [found[each.id] for each in servers]), "")
    if len(found) < len(probes):
        raise Concern(f"Only {len(found)} of {len(probes)} could be compared.")
    return "each has a name and an address of its own" + (
        "; the servers reach each other" * (len(servers) > 1)
    )
