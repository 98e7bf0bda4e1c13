"""What Kueue and the teams' Rays take up, and how a rehearsal's workloads are admitted."""

from ....config import Stack
from ....config.addons.teams import namespace_of
from ....config.demand import Demand
from ...footprint import Footprint, Pods
from ..ray.sizing import AUTOSCALER_CPUS, AUTOSCALER_GIB
from .queues import NAMESPACE

NOT_SIMULATED = (
    "Kueue does not run. Admission is worked out from the shares, for queues that start empty, "
    "and nothing is preempted."
)


def footprint(stack: Stack) -> Footprint:
    from .admission import Queues

    head = stack.ray.head
    one = Demand(
        1, int((head.cpus + AUTOSCALER_CPUS) * 1000), int((head.memory_gib / 2 + AUTOSCALER_GIB) * 1024)
    )
    rays = [name for name, team in stack.teams.items() if team.ray and stack.ray.enabled]
    return Footprint(
        namespaces=[NAMESPACE, *map(namespace_of, stack.teams)],
        pods=[Pods("kueue", Demand(1, 500, 512)), *(Pods(f"ray-head of {name}", one) for name in rays)],
        admit=Queues(stack).admit,
        not_simulated=[NOT_SIMULATED],
    )
