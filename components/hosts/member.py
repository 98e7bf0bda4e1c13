"""The resources of one host: probe, prepare, enrolment, uninstall, install and node."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import pulumi
from pulumi_command import remote

from . import registries
from .access import api_url
from .machine import Machine
from .nodes import Enrolment, Node
from .probe import Facts, host_values, probe_script, probe_values
from .remote import command_line, connection, hidden, run
from .rollout import Rollout
from .scripts import command, script

if TYPE_CHECKING:
    from .fleet import Fleet

# Building a driver on a slow machine, after waiting for its first boot's updates.
PREPARE_SECONDS = 3600
UNINSTALL_SECONDS = 1200
WORKER_LABEL = "node-role.kubernetes.io/worker"


def uninstaller(fleet: Fleet, machine: Machine, opts: pulumi.ResourceOptions) -> remote.Command:
    """It runs nothing until it is deleted, and has no trigger that could replace it."""
    values = {
        "HOST": machine.id,
        "HOST_ID": machine.id,
        "CLUSTER_ID": fleet.identity.value,
        "DEADLINE": UNINSTALL_SECONDS,
    }
    return remote.Command(
        f"{fleet.name}-{machine.id}-uninstall",
        connection=connection(machine),
        delete=None if machine.dead else command_line("leave", script("common", "leave"), values),
        add_previous_output_in_env=False,
        opts=opts,
    )


class Member:
    """Made in three stages, since the cluster's own resources come between them."""

    node: Node

    def __init__(self, fleet: Fleet, machine: Machine) -> None:
        self.fleet, self.machine, self.settings = fleet, machine, fleet.settings
        self.name, self.pool = f"{fleet.name}-{machine.id}", fleet.pools[machine.pool]
        self.is_server = fleet.roles[machine.pool] == "server"
        self.vm: pulumi.Input[str] = machine.vm.id if machine.vm else ""
        self.recipe = fleet.recipe(self.is_server, self.pool.gpu is not None)
        self.values = host_values(machine, self.pool, fleet.stack)
        self.facts = self._probe().stdout.apply(self._read_facts)
        self.node_name = self.facts.apply(lambda facts: facts["NODE_NAME"])
        toolkit = self.settings.nvidia.toolkit_version if self.pool.gpu else ""
        sources = self.settings.model_dump(mode="json", include={"registries", "proxy"})
        self.restarts_on = {
            "release": self.settings.exact_release,
            "toolkit": toolkit,
            "settings": _digest(self.recipe.running, sources),
        }
        self.revision: pulumi.Output[str] = pulumi.Output.secret(
            self.facts.apply(lambda facts: _digest(self.restarts_on, self.recipe.confidential, facts))
        )

    def enlist(self, after: list[pulumi.Resource]) -> None:
        fleet, host = self.fleet, self.machine.id
        turn = self._when(
            lambda rollout: [fleet.members[rollout.after[host]].node] if host in rollout.after else []
        )
        props = {
            "restartsOn": self.restarts_on,
            "needsToken": fleet.target.mints_tokens and not self.is_server,
        }
        self.enrolment = Enrolment(
            f"{self.name}-enrolment", self._node_props() | props, fleet.opts(*after, turn, in_cluster=True)
        )
        prepare = self._prepare(
            self._when(lambda rollout: [self.enrolment] if host in rollout.careful else [])
        )
        # The lead's enrolment needs the API that its install starts. A lone server is only ever removed with
        # its cluster, so its uninstall need not wait, and a failed first install is then cleaned up too.
        lone = self.is_server and len(fleet.servers) == 1
        before: list[pulumi.Resource] = [] if lone else [self.enrolment]
        if self.machine.vm is None:
            before = [uninstaller(fleet, self.machine, fleet.opts(fleet.roster, *before))]
        is_lead = fleet.lead.apply(lambda lead: lead == host)
        self.install = self._install(
            prepare, is_lead.apply(lambda it: [] if it and not lone else before), is_lead
        )
        self._before = before

    def settle(self, after: list[pulumi.Resource]) -> None:
        props = {
            "release": self.settings.exact_release,
            "labels": {**({} if self.is_server else {WORKER_LABEL: ""}), **self.pool.labels},
            "taints": [
                {key: value for key, value in taint.model_dump().items() if value}
                for taint in self.pool.taints
            ],
            "token": self.enrolment.token,
        }
        opts = self.fleet.opts(self.install, *self._before, *after, in_cluster=True)
        self.node = Node(f"{self.name}-node", self._node_props() | props, opts)

    def _when(self, waits: Callable[[Rollout], list[Any]]) -> pulumi.Output[list[Any]]:
        return self.fleet.rollout.apply(waits)

    def _probe(self) -> remote.Command:
        """Its script is on stdin, so that the error of an unfit host shows little but the reasons."""
        fleet, machine = self.fleet, self.machine
        values = probe_values(machine, self.pool, fleet.stack, fleet.wireguard)
        return run(
            f"{self.name}-probe",
            machine,
            fleet.opts(*machine.after),
            create=command_line("probe", None, values | {"CLUSTER_ID": fleet.identity.value}),
            stdin=probe_script(),
            logging=remote.Logging.NONE,
        )

    def _read_facts(self, output: str) -> dict[str, str]:
        facts = Facts.read(output)
        for note in facts.notes if facts.is_fresh else ():
            pulumi.log.warn(f"{self.machine.id}: {note}")
        return facts.of_node

    def _prepare(self, turn: pulumi.Output[list[Any]]) -> remote.Command:
        settings, key = self.settings, self.fleet.target.key
        values = self.values | self.recipe.sources | self._share(self.recipe.running, prepare=True)
        if self.pool.gpu:
            values |= {
                "DRIVER_BRANCH": settings.nvidia.driver_branch,
                "DRIVER_URL": settings.downloads.driver,
                "TOOLKIT_VERSION": settings.nvidia.toolkit_version,
                "TOOLKIT_URL": settings.downloads.toolkit,
            }
        gpu_parts = ("cards", "nvidia") if self.pool.gpu else ()
        text = script("common", "change", "authorities", "prepare", *gpu_parts, f"{key}_prepare")
        words = {"SECRET_WORDS": "\n".join(registries.secret_words(settings))}
        return run(
            f"{self.name}-prepare",
            self.machine,
            self.fleet.opts(self.fleet.roster, turn),
            create=command("prepare", text, values | {"DEADLINE": PREPARE_SECONDS}),
            stdin=hidden(
                registries.proxy_values(settings)
                | words
                | self._share(self.recipe.confidential, prepare=True)
            ),
        )

    def _install(
        self, prepare: pulumi.Resource, turn: pulumi.Output[list[Any]], is_lead: pulumi.Output[bool]
    ) -> remote.Command:
        fleet, settings, key = self.fleet, self.settings, self.fleet.target.key
        values = (
            self.values
            | self._share(self.recipe.running, prepare=False)
            | {
                "DEADLINE": 2 * settings.join_timeout_seconds + settings.drain_timeout_seconds + 1800,
                "JOIN_TIMEOUT": settings.join_timeout_seconds,
                "DRAIN_TIMEOUT": settings.drain_timeout_seconds,
                "UNINSTALL": "#!/bin/bash\n" + script("uninstall", f"{key}_uninstall"),
            }
        )
        text = script("common", "change", "authorities", "install", f"{key}_install")
        join: pulumi.Output[dict[str, str]] = is_lead.apply(
            lambda lead: fleet.target.joining(fleet, self.machine, None if lead else self.enrolment.token)
        )
        late = {"CLUSTER_ID": fleet.identity.value, "ADDRESS": self.machine.address}
        return run(
            f"{self.name}-install",
            self.machine,
            fleet.opts(prepare, turn),
            # The host may be rebooting.
            patient=self.pool.gpu is not None,
            create=command("install", text, values),
            update=command("install", text, values | {"UPDATE": True}) if self.is_server else None,
            stdin=hidden(self._share(self.recipe.confidential, prepare=False), late, self.facts, join),
        )

    def _share(self, values: Mapping[str, object], *, prepare: bool) -> dict[str, object]:
        return {name: value for name, value in values.items() if (name in self.recipe.for_prepare) == prepare}

    def _node_props(self) -> dict[str, Any]:
        # A removal uses what was stored, and the kubeconfig's own server may have died since.
        direct = len(self.fleet.servers) > 1 and not self.settings.api_address
        others = [server.machine.address for server in self.fleet.servers if direct and server is not self]
        return {
            "kubeconfig": self.fleet.kubeconfig,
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
