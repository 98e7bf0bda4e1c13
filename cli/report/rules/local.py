"""Clusters on the user's own machine."""

from collections.abc import Iterator

from ....components.planning import Planned
from ..changes import Change
from ..hazards import Hazard, Kind, Rule, Scene, gpuyard_type


def _sandbox(change: Change, old: Planned, scene: Scene) -> Iterator[Hazard]:
    if change.ends:
        yield Hazard(Kind.CLUSTER, "Destroys the sandbox cluster, and everything in it.")


RULES: dict[str, Rule] = {gpuyard_type("SandboxControlPlane"): _sandbox}
