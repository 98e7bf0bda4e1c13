"""The resources of the cluster as a whole. Those of each host are in `member`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import pulumi
from pulumi_command import remote

from ...config.hosts.cluster import HostCluster, HostPool
from .. import mode
from ..cluster import kubernetes_provider
from .access import Access
from .distribution import Distribution
from .machine import Machine
from .member import Member, uninstaller
from .probe import DEADLINE_SECONDS
from .remote import connection
from .rollout import Rollout
from .roster import ClusterId, ClusterReady, Lead, Roster
from .scripts import command, script


class Fleet:
    def __init__(self, target: Distribution, machines: Sequence[Machine]) -> None:
        self.target, self.name, self.stack = target, target.prefix, target.stack
        self.settings = self.stack.cluster_as(HostCluster)
        self.wireguard = self.settings.uses_wireguard(self.stack)
        self.pools = {pool.name: pool for pool in self.stack.layout}
        self.roles = {name: pool.role for name, pool in self.stack.pools_as(HostPool).items()}
        self.recipe = cache(
            lambda server, gpu: target.recipe(server=server, gpu=gpu, wireguard=self.wireguard)
        )
        self.identity = ClusterId(self.name, self.opts())
        machines = sorted(machines, key=lambda machine: machine.id)
        self.members = {machine.id: Member(self, machine) for machine in machines if not machine.dead}
        self.servers = [member for member in self.members.values() if member.is_server]
        self._take_roll()
        self._read_access()
        self._enlist()
        for machine in machines:
            if machine.dead:
                uninstaller(self, machine, self.opts())
        self.ready = self._finish()

    def opts(self, *after: Any, in_cluster: bool = False) -> pulumi.ResourceOptions:
        """What is in the cluster needs no deleting, or draining, when the whole cluster goes."""
        deleted_with = self.identity if in_cluster else None
        waits = [item for item in after if not isinstance(item, pulumi.Output)]
        late = [item for item in after if isinstance(item, pulumi.Output)]
        depends_on: Any = waits
        if late:
            depends_on = pulumi.Output.all(*late).apply(
                lambda lists: [*waits, *(r for rs in lists for r in rs or ())]
            )
        return pulumi.ResourceOptions(parent=self.target, depends_on=depends_on, deleted_with=deleted_with)

    def of_lead(self, pick: Callable[[Member], object]) -> pulumi.Output[Any]:
        return self.lead.apply(lambda host: pick(self.members[host]))

    def describe(self) -> dict[str, Any]:
        return {
            host: {"address": member.machine.address, "node": member.node_name, "pool": member.machine.pool}
            for host, member in self.members.items()
        }

    def _take_roll(self) -> None:
        self._server_vms = {member.machine.id: member.vm for member in self.servers}
        fixed = {
            "podCidr": self.settings.pod_cidr,
            "serviceCidr": self.settings.service_cidr,
            "network": "wireguard" if self.wireguard else "vxlan",
        }
        props = {
            "servers": self._server_vms,
            "workers": [host for host, member in self.members.items() if not member.is_server],
            "fixed": fixed | self.target.fixed(),
            "names": {host: member.node_name for host, member in self.members.items()},
            "revisions": pulumi.Output.secret(
                {host: member.revision for host, member in self.members.items()}
            ),
        }
        self.roster = Roster(self.name, props, self.opts())
        lead = Lead(self.name, self._server_vms, self.roster, self.opts()).host
        servers, width = list(self._server_vms), self.settings.max_unavailable
        self.lead = pulumi.Output.from_input(servers[0]) if len(servers) == 1 or mode.planning() else lead
        # A preview cannot know which hosts restart, and loses nothing by taking it that none does.
        restarted: Any = [] if pulumi.runtime.is_dry_run() else self.roster.restarted
        self.rollout = pulumi.Output.all(self.lead, restarted).apply(
            lambda known: Rollout.of(known[0], servers, known[1], width)
        )

    def _read_access(self) -> None:
        """A resource of its own, which rarely changes: while it does, a preview knows no kubeconfig."""
        values = {
            "HOST": "server",
            "DEADLINE": DEADLINE_SECONDS,
            "KUBECONFIG_FILE": self.target.kubeconfig_file,
            "RENEWAL": self.settings.renew_certificates,
        }
        read = remote.Command(
            f"{self.name}-access",
            connection=self.of_lead(lambda lead: connection(lead.machine)),
            create=command("access", script("common", "access"), values),
            logging=remote.Logging.NONE,
            add_previous_output_in_env=False,
            opts=self.opts(self.of_lead(lambda lead: [lead.install])).merge(
                pulumi.ResourceOptions(additional_secret_outputs=["stdout", "stderr"])
            ),
        )
        self.access: pulumi.Output[Access] = pulumi.Output.secret(read.stdout.apply(Access.read))
        address = self.settings.api_address or self.of_lead(lambda lead: lead.machine.address)
        context = f"{pulumi.get_stack()}-{self.name}"
        self.kubeconfig: pulumi.Output[str] = pulumi.Output.secret(
            pulumi.Output.all(self.access, address).apply(
                lambda known: known[0].kubeconfig(context, known[1])
            )
        )
        self.expires = pulumi.Output.unsecret(self.access.apply(self._expiry))
        self.provider = kubernetes_provider(self.name, self.kubeconfig, self.identity.value, self.opts())

    def _expiry(self, access: Access) -> str:
        if warning := access.expiry_warning(self.settings.renew_certificates):
            pulumi.log.warn(warning)
        return f"{access.expires:%Y-%m-%d}"

    def _enlist(self) -> None:
        for server in self.servers:
            server.enlist(after=[])
        network = self.target.pod_network(self, self.servers[0].enrolment)
        for server in self.servers:
            server.settle(network)
        for member in self.members.values():
            if not member.is_server:
                member.enlist(after=[server.node for server in self.servers])
                member.settle([])

    def _finish(self) -> ClusterReady:
        props = {
            "release": self.settings.exact_release,
            "servers": self._server_vms,
            "authority": pulumi.Output.unsecret(self.access.apply(lambda access: access.authority)),
        }
        return ClusterReady(self.name, props, self.opts(*(member.node for member in self.members.values())))
