"""The resources of the cluster as a whole. Those of each host are in `host`."""

from collections.abc import Callable, Sequence
from typing import Any

import pulumi
from pulumi_command import remote

from ..cluster import kubernetes_provider
from .access import Access
from .compare import shared_addresses
from .context import ClusterContext, ControlPlane
from .host import HostResources
from .probe import DEADLINE_SECONDS
from .remote import connection
from .rollout import Rollout
from .roster import ClusterReady, Lead, Roster
from .scripts import command, script


class ClusterResources:
    """The roster of probed hosts, the lead among the servers, and the admin's access through it."""

    def __init__(
        self,
        context: ClusterContext,
        hosts: Sequence[HostResources],
        fixed: dict[str, str],
        kubeconfig_file: str,
        has_state: bool,
    ) -> None:
        """`fixed` are the settings that cannot change later. With no state, the first server leads."""
        self.context, self.name, self.settings = context, context.name, context.settings
        self.hosts = {host.machine.id: host for host in hosts}
        self.servers = [host for host in hosts if host.is_server]
        self.workers = [host for host in hosts if not host.is_server]
        self._server_vms = {server.machine.id: server.vm for server in self.servers}
        self.roster = self._roster(fixed)
        chosen = Lead(self.name, self._server_vms, self.roster, context.opts()).host
        first = pulumi.Output.from_input(self.servers[0].machine.id)
        self.lead = chosen if has_state and len(self.servers) > 1 else first
        # A preview cannot know which hosts restart, and loses nothing by taking it that none does.
        restarted: Any = [] if pulumi.runtime.is_dry_run() else self.roster.restarted
        self.rollout = pulumi.Output.all(self.lead, restarted).apply(
            lambda known: Rollout.of(known[0], [*self._server_vms], known[1], self.settings.max_unavailable)
        )
        self.control = self._control_plane(self._read_access(kubeconfig_file))
        self.expires = pulumi.Output.unsecret(self.control.access.apply(self._expiry))
        self.provider = kubernetes_provider(
            self.name, self.control.kubeconfig, context.identity.value, context.opts()
        )

    def install(self, host: HostResources, *after: pulumi.Resource) -> None:
        """Install a host in its turn."""
        key = host.machine.id
        turn = self.rollout.apply(lambda it: [self.hosts[it.after[key]].node] if key in it.after else [])
        host.add_install(
            self.control, self.roster, [*after, turn], self.rollout.apply(lambda it: key in it.live)
        )

    def ready(self) -> ClusterReady:
        props = {
            "release": self.settings.exact_release,
            "servers": self._server_vms,
            "authority": pulumi.Output.unsecret(self.control.access.apply(lambda access: access.authority)),
        }
        return ClusterReady(self.name, props, self.context.opts(*(host.node for host in self.hosts.values())))

    def describe(self) -> dict[str, Any]:
        """The `hosts` output."""
        return {
            key: {"address": host.machine.address, "node": host.node_name, "pool": host.machine.pool}
            for key, host in self.hosts.items()
        }

    def _of_lead(self, pick: Callable[[HostResources], object]) -> pulumi.Output[Any]:
        return self.lead.apply(lambda key: pick(self.hosts[key]))

    def _roster(self, fixed: dict[str, str]) -> Roster:
        network = {
            "podCidr": self.settings.pod_cidr,
            "serviceCidr": self.settings.service_cidr,
            "network": "wireguard" if self.context.wireguard else "vxlan",
        }
        props = {
            "servers": self._server_vms,
            "workers": [worker.machine.id for worker in self.workers],
            "fixed": network | fixed,
            "names": {key: host.node_name for key, host in self.hosts.items()},
            "revisions": pulumi.Output.secret({key: host.revision for key, host in self.hosts.items()}),
        }
        facts = pulumi.Output.all(**{key: host.facts for key, host in self.hosts.items()})
        return Roster(self.name, props, self.context.opts(facts.apply(self._compare), *self._try_peers()))

    def _compare(self, facts: dict[str, Any]) -> None:
        if faults := list(shared_addresses(facts, self.context.stack)):
            raise pulumi.RunError("\n".join([*faults[:20], "No host was changed."]))

    def _try_peers(self) -> list[pulumi.Resource]:
        """Each listed server's try of the others. VMs of the stack's own share a network."""
        if len(self.servers) == 1 or self.servers[0].machine.vm:
            return []
        facts = pulumi.Output.all(*(server.facts for server in self.servers))
        return [server.try_peers(facts) for server in self.servers]

    def _read_access(self, kubeconfig_file: str) -> pulumi.Output[Access]:
        """The admin's access, by a command that rarely changes: a preview then knows no kubeconfig."""
        values = {
            "HOST": "server",
            "DEADLINE": DEADLINE_SECONDS,
            "KUBECONFIG_FILE": kubeconfig_file,
            "RENEWAL": self.settings.renew_certificates,
        }
        read = remote.Command(
            f"{self.name}-access",
            connection=self._of_lead(lambda lead: connection(lead.machine)),
            create=command("access", script("common", "access"), values),
            logging=remote.Logging.NONE,
            add_previous_output_in_env=False,
            opts=self.context.opts(self._of_lead(lambda lead: [lead.install])).merge(
                pulumi.ResourceOptions(additional_secret_outputs=["stdout", "stderr"])
            ),
        )
        return pulumi.Output.secret(read.stdout.apply(Access.read))

    def _control_plane(self, access: pulumi.Output[Access]) -> ControlPlane:
        address = self.settings.api_address or self._of_lead(lambda lead: lead.machine.address)
        name = f"{pulumi.get_stack()}-{self.name}"
        kubeconfig = pulumi.Output.all(access, address).apply(lambda it: it[0].kubeconfig(name, it[1]))
        return ControlPlane(
            self.lead,
            self._of_lead(lambda lead: lead.facts),
            access,
            pulumi.Output.secret(kubeconfig),
            {server.machine.id: server.machine.address for server in self.servers},
        )

    def _expiry(self, access: Access) -> str:
        if warning := access.expiry_warning(self.settings.renew_certificates):
            pulumi.log.warn(warning)
        return f"{access.expires:%Y-%m-%d}"
