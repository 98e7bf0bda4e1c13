"""The resources of one host: probe, prepare, enrolment, uninstall, install and node."""

import json
from hashlib import sha256
from typing import Any

import pulumi
from pulumi_command import remote

from . import registries
from .access import api_url
from .compare import peers_command
from .context import ClusterContext, ControlPlane, NodeSetup
from .machine import Machine
from .nodes import Enrolment, Node
from .probe import Facts, driver_values, host_values, probe_script, probe_values
from .remote import command_line, connection, run, secret_stdin
from .scripts import assignments, command, script

# Building a driver on a slow machine, after waiting for its first boot's updates.
PREPARE_SECONDS = 3600
UNINSTALL_SECONDS = 1200
WORKER_LABEL = "node-role.kubernetes.io/worker"


def uninstaller(context: ClusterContext, machine: Machine, *after: pulumi.Resource) -> remote.Command:
    """A command that runs only when it is deleted. It has no trigger that could replace it."""
    values = {
        "HOST": machine.id,
        "HOST_ID": machine.id,
        "CLUSTER_ID": context.identity.value,
        "DEADLINE": UNINSTALL_SECONDS,
    }
    return remote.Command(
        f"{context.name}-{machine.id}-uninstall",
        connection=connection(machine),
        delete=None if machine.dead else command_line("leave", script("common", "leave"), values),
        add_previous_output_in_env=False,
        opts=context.opts(*after),
    )


class HostResources:
    """A host's probe, then its install, then its node. The cluster's own resources come between them."""

    node: Node

    def __init__(self, context: ClusterContext, machine: Machine, setup: NodeSetup) -> None:
        self.context, self.machine, self.setup, self.settings = context, machine, setup, context.settings
        self.name, self.pool = f"{context.name}-{machine.id}", context.pools[machine.pool]
        self.is_server = context.roles[machine.pool] == "server"
        self.vm: pulumi.Input[str] = machine.vm.id if machine.vm else ""
        self.values = host_values(machine, self.pool, context.stack)
        self.facts = self._probe().stdout.apply(self._read_facts)
        self.node_name = self.facts.apply(lambda facts: facts["NODE_NAME"])
        toolkit = self.settings.nvidia.toolkit_revision if self.pool.gpu else ""
        # A key that is newer than a host counts only when it is used, or it would restart that host.
        sources = self.settings.model_dump(
            mode="json", include={"registries", "proxy"}, exclude={"registries": {"__all__": {"fallback"}}}
        )
        self.restarts_on = {
            "release": self.settings.exact_release,
            "toolkit": toolkit,
            "settings": _digest(setup.running, sources, *machine.excluded_gpus),
        }
        self.revision: pulumi.Output[str] = pulumi.Output.secret(
            self.facts.apply(lambda facts: _digest(self.restarts_on, setup.confidential, facts))
        )

    def add_install(
        self, control: ControlPlane, roster: pulumi.Resource, after: list[Any], is_live: pulumi.Output[bool]
    ) -> None:
        """Install Kubernetes once `after` is done. A host that `is_live` is not even prepared before."""
        context = self.context
        self._node_props = self._shared_props(control)
        props = self._node_props | {"restartsOn": self.restarts_on, "needsToken": self.setup.needs_token}
        self.enrolment = Enrolment(f"{self.name}-enrolment", props, context.opts(*after, in_cluster=True))
        prepare = self._prepare(roster, is_live.apply(lambda live: [self.enrolment] if live else []))
        # The lead's enrolment needs the API that its install starts. A lone server is only ever removed with
        # its cluster, so its uninstall need not wait, and a failed first install is then cleaned up too.
        lone = self.is_server and len(control.addresses) == 1
        self._before: list[pulumi.Resource] = [] if lone else [self.enrolment]
        if self.machine.vm is None:
            self._before = [uninstaller(context, self.machine, roster, *self._before)]
        is_lead = control.lead.apply(lambda lead: lead == self.machine.id)
        self.install = self._install(
            is_lead.apply(lambda it: self.setup.join(None if it else control, self.enrolment.token)),
            prepare,
            is_lead.apply(lambda it: [] if it and not lone else self._before),
        )

    def add_node(self, *after: pulumi.Resource) -> None:
        """Await the node, and give it its pool's labels and taints."""
        props = {
            "release": self.settings.exact_release,
            "labels": {**({} if self.is_server else {WORKER_LABEL: ""}), **self.pool.labels},
            "taints": [
                {key: value for key, value in taint.model_dump().items() if value}
                for taint in self.pool.taints
            ],
            "token": self.enrolment.token,
        }
        opts = self.context.opts(self.install, *self._before, *after, in_cluster=True)
        self.node = Node(f"{self.name}-node", self._node_props | props, opts)

    def try_peers(self, servers: pulumi.Output[Any]) -> pulumi.Resource:
        """A server's try of the others' addresses. It runs once, so that a new server reaches no old one."""
        once = pulumi.ResourceOptions(ignore_changes=["connection", "create"])
        line = servers.apply(lambda facts: peers_command(self.machine.id, facts))
        return run(f"{self.name}-peers", self.machine, self.context.opts().merge(once), create=line)

    def _probe(self) -> remote.Command:
        """The probe, with its script on stdin, so that an unfit host's error shows little but the reasons."""
        context, machine = self.context, self.machine
        values = probe_values(machine, self.pool, context.stack, context.wireguard)
        return run(
            f"{self.name}-probe",
            machine,
            context.opts(*machine.after),
            create=command_line("probe", None, values | {"CLUSTER_ID": context.identity.value}),
            stdin=probe_script(),
            logging=remote.Logging.NONE,
        )

    def _read_facts(self, output: str) -> dict[str, str]:
        facts = Facts.read(output)
        if refusal := facts.refusal(self.settings.exact_release):
            raise pulumi.RunError(f"{self.machine.id}: {refusal}")
        for note in facts.notes if facts.is_fresh else ():
            pulumi.log.warn(f"{self.machine.id}: {note}")
        return facts.of_node

    def _prepare(self, *after: Any) -> remote.Command:
        settings, setup = self.settings, self.setup
        values = self.values | setup.sources | setup.share(setup.running, prepare=True)
        if self.pool.gpu:
            values |= driver_values(self.pool, settings) | {
                "DRIVER_URL": settings.downloads.driver,
                "TOOLKIT_VERSION": settings.nvidia.toolkit_version,
                "TOOLKIT_URL": settings.downloads.toolkit,
            }
        gpu_parts = ("cards", "nvidia") if self.pool.gpu else ()
        own = filter(None, (setup.fetch, f"{setup.scripts}_prepare"))
        text = script("common", "change", "authorities", "download", "prepare", *gpu_parts, *own)
        words = {"SECRET_WORDS": "\n".join(registries.secret_words(settings))}
        return run(
            f"{self.name}-prepare",
            self.machine,
            self.context.opts(*after),
            create=command("prepare", text, values | {"DEADLINE": PREPARE_SECONDS}, pack=True),
            stdin=secret_stdin(
                registries.proxy_values(settings) | words | setup.share(setup.confidential, prepare=True)
            ),
        )

    def _install(self, join: pulumi.Output[Any], *after: Any) -> remote.Command:
        settings, setup = self.settings, self.setup
        values = (
            self.values
            | setup.share(setup.running, prepare=False)
            | {
                "DEADLINE": 2 * settings.join_timeout_seconds + settings.drain_timeout_seconds + 1800,
                "JOIN_TIMEOUT": settings.join_timeout_seconds,
                "DRAIN_TIMEOUT": settings.drain_timeout_seconds,
            }
        )
        secret, fetch = setup.share(setup.confidential, prepare=False), []
        if setup.fetch:
            values |= setup.sources
            secret |= registries.proxy_values(settings)
            fetch = ["download", setup.fetch]
        parts = ("common", "change", "authorities", "data", *fetch, "install", f"{setup.scripts}_install")
        uninstall = "#!/bin/bash\n" + script("uninstall", f"{setup.scripts}_uninstall")
        text = "\n".join([*assignments({"UNINSTALL": uninstall}), script(*parts)])
        late = {"CLUSTER_ID": self.context.identity.value, "ADDRESS": self.machine.address}
        return run(
            f"{self.name}-install",
            self.machine,
            self.context.opts(*after),
            may_be_booting=self.pool.gpu is not None,
            create=command("install", text, values, pack=True),
            update=command("install", text, values | {"UPDATE": True}, pack=True) if self.is_server else None,
            stdin=secret_stdin(secret, late, self.facts, join),
        )

    def _shared_props(self, control: ControlPlane) -> dict[str, Any]:
        # A removal uses what was stored, and the kubeconfig's own server may have died since.
        direct = len(control.addresses) > 1 and not self.settings.api_address
        others = [at for host, at in control.addresses.items() if direct and host != self.machine.id]
        return {
            "kubeconfig": control.kubeconfig,
            "otherServers": [pulumi.Output.from_input(address).apply(api_url) for address in others],
            "node": self.node_name,
            "vm": self.vm,
            "role": "server" if self.is_server else "worker",
            "revision": self.revision,
            "drainSeconds": self.settings.drain_timeout_seconds,
            "waitSeconds": self.settings.join_timeout_seconds,
        }


def _digest(*values: object) -> str:
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
