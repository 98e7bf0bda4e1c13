"""The hazards of kind."""

from collections.abc import Iterator

from ...changes.diff import Change, Op, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind

UNCHANGEABLE = " kind cannot change a live cluster's nodes, cards, version or address, so it makes a new one."


def _command(change: Change, context: Context) -> Iterator[Hazard]:
    """Of kind's commands, only the one that made the cluster has a `delete`."""
    if change.ends and change.previous.inputs.get("delete"):
        why = UNCHANGEABLE if change.op == Op.REPLACE else ""
        yield Hazard(Kind.CLUSTER, f"Destroys the kind cluster, and everything in it.{why}")


HAZARDS = Hazards(
    stateless=(step_type("KindNodes"),),
    rules={"command:local:Command": _command, "command:remote:Command": _command},
    titles={step_type("KindNodes"): "nodes"},
)
