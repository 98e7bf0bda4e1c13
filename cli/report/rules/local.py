"""Clusters on one machine: the sandbox and kind."""

from collections.abc import Iterator

from ....components.changes.diff import Change, Op
from ....components.changes.hazards import Hazard, Kind, Rule, Scene, gpuyard_type
from ....components.planning import Planned


def _sandbox(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    if change.ends:
        yield Hazard(Kind.CLUSTER, "Destroys the sandbox cluster, and everything in it.")


def _kind(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    """Of kind's commands, only the one that made the cluster has a `delete`."""
    if not (change.ends and "gpuyard:clusters:Kind$" in old.urn and old.inputs.get("delete")):
        return
    sentence = "Destroys the kind cluster, and everything in it."
    if change.op == Op.REPLACE:
        sentence += (
            " kind cannot change a live cluster's nodes, cards, version or address, so it makes a new one."
        )
    yield Hazard(Kind.CLUSTER, sentence)


RULES: dict[str, Rule] = {
    "command:local:Command": _kind,
    "command:remote:Command": _kind,
    gpuyard_type("SandboxControlPlane"): _sandbox,
}
