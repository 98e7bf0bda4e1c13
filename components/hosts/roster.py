"""What the stack remembers of its cluster as a whole, and the edits that it therefore refuses.

These names are in users' state, and so stay: the `Roster` is the list of hosts with their names and
revisions, the `Lead` is the server that others join through, and an `Enrolment` (in `nodes`) is a host's
membership of the cluster. A host's revision is a digest of every setting whose change restarts it.
"""

import uuid
from typing import Any

import pulumi
from pulumi import dynamic

from ...config.problems import Failure
from ...config.versions import upgrade_refusal
from ..dynamic import Props, Step

NO_SURVIVOR = (
    "No server of the cluster would be left, so all of its data would be lost. Keep one of {servers}: "
    "if only its address changed, give it that `id`. To start over, run `pulumi destroy` first."
)


class ClusterIdStep(Step):
    def apply(self, inputs: Props, previous: Props | None) -> Props:
        return {"value": previous["value"] if previous else uuid.uuid4().hex}


class ClusterId(dynamic.Resource, module="gpuyard", name="ClusterId"):
    """The cluster's identity, which every host keeps too. It is deleted only with the whole cluster."""

    value: pulumi.Output[str]

    def __init__(self, name: str, opts: pulumi.ResourceOptions) -> None:
        super().__init__(ClusterIdStep(), name, {"value": None}, opts)


def _survivors(old: Props, new: Props) -> list[str]:
    """The servers that stay. `servers` maps each to its VM's id, which in a preview may be unknown."""
    kept = [
        host
        for host, vm in old["servers"].items()
        if host in new["servers"]
        and (new["servers"][host] == vm or not isinstance(new["servers"][host], str))
    ]
    if not kept:
        raise Failure(NO_SURVIVOR.format(servers=", ".join(sorted(old["servers"]))))
    return sorted(kept)


class RosterStep(Step):
    """The list of hosts, which is checked after every probe and before any change."""

    inputs = ("servers", "workers", "fixed", "names", "revisions")

    def refuse(self, old: Props, new: Props) -> None:
        for key, value in new["fixed"].items():
            if (was := old["fixed"].get(key, value)) != value:
                raise Failure(
                    f"gpuyard:cluster.{key}: The cluster was made with `{was}`, and cannot change to "
                    f"`{value}`. Set it as it was, or destroy the cluster first."
                )
        moved = {*old["servers"]} & {*new["workers"]} | {*old["workers"]} & {*new["servers"]}
        if moved:
            raise Failure(
                f"{', '.join(sorted(moved))} would change between server and worker: a reinstall. "
                "Remove the host, run `up`, and then add it in its new role."
            )
        _survivors(old, new)

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        _unique_names(inputs["names"], previous["names"] if previous else {})
        if previous is None:
            return {"lead": min(inputs["servers"]), "restarted": []}
        survivors, before = _survivors(previous, inputs), set(previous["restarted"])
        restarted = [
            host
            for host, revision in sorted(inputs["revisions"].items())
            if host in before or previous["revisions"].get(host, revision) != revision
        ]
        return {
            "lead": previous["lead"] if previous["lead"] in survivors else survivors[0],
            "restarted": restarted,
        }


def _unique_names(names: dict[str, str], before: dict[str, str]) -> None:
    """Refuse two hosts of one name. One that is being removed keeps its name until the update ends."""
    owners = {name: host for host, name in before.items() if host not in names}
    clashes = [
        f"{owners[name]} and {host} are both named {name}."
        for host, name in sorted(names.items())
        if owners.setdefault(name, host) != host
    ]
    if clashes:
        raise Failure(f"{' '.join(clashes[:20])} Give the newer host a `nodeName` of its own.")


class Roster(dynamic.Resource, module="gpuyard", name="Roster"):
    lead: pulumi.Output[str]
    # Hosts whose settings have changed since they joined. They stay listed, so that a rollout that was
    # interrupted goes on in the same order.
    restarted: pulumi.Output[list[str]]
    # The SDK seeks a cycle by walking all that a dependency depends on: for each host, every probe. The
    # roster is made before all that wait for it, so it is in no cycle, and the walk may end here.
    _direct_computed_dependencies = property(lambda _: set(), lambda _, __: None)

    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(RosterStep(), name, props | {"lead": None, "restarted": None}, opts)


class LeadStep(Step):
    def apply(self, inputs: Props, previous: Props | None) -> Props:
        return {"host": inputs["choice"]}

    def changed(self, state: Props, inputs: Props) -> list[str]:
        lead = state["host"]
        return ["servers"] if inputs["servers"].get(lead) != state["servers"][lead] else []


class Lead(dynamic.Resource, module="gpuyard", name="Lead"):
    """The server that others join through. Unlike the roster's, its output stays known in most previews."""

    host: pulumi.Output[str]

    def __init__(self, name: str, servers: object, roster: Roster, opts: pulumi.ResourceOptions) -> None:
        super().__init__(LeadStep(), name, {"servers": servers, "choice": roster.lead, "host": None}, opts)


class ClusterReadyStep(Step):
    """Holds what the last whole update reached. Each host's probe also checks what it really runs."""

    inputs = ("release", "servers", "authority")

    def refuse(self, old: Props, new: Props) -> None:
        if refusal := upgrade_refusal(old["release"], new["release"]):
            raise Failure(f"gpuyard:cluster.version: {refusal}")
        _survivors(old, new)
        if isinstance(new["authority"], str) and new["authority"] != old["authority"]:
            raise Failure(
                "The server now answers for another cluster than the one that this stack made. "
                "Restore the server from a backup, or run `pulumi destroy` and start over."
            )

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        return {}


class ClusterReady(dynamic.Resource, module="gpuyard", name="ClusterReady"):
    """Every node being Ready. Add-ons wait for this alone, so that their state does not grow with hosts."""

    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(ClusterReadyStep(), name, props, opts)
