"""What Kueue and the teams' Rays take up, and how a rehearsal's workloads are admitted."""

from ....config import Stack
from ....config.addons.teams import namespace_of
from ....config.demand import Demand
from ...footprint import Footprint, Pods
from ..ray.sizing import head_demand
from .admission import Queues
from .queues import NAMESPACE

NOT_SIMULATED = (
    "Kueue does not run. Admission is worked out from the shares, for queues that start empty, "
    "and nothing is preempted."
)


def footprint(stack: Stack) -> Footprint:
    one = head_demand(stack.ray.head)
    rays = [name for name, team in stack.teams.items() if team.ray and stack.ray.enabled]
    return Footprint(
        namespaces=[NAMESPACE, *map(namespace_of, stack.teams)],
        pods=[Pods("kueue", Demand(1, 500, 512)), *(Pods(f"ray-head of {name}", one) for name in rays)],
        admit=Queues(stack).admit,
        not_simulated=[NOT_SIMULATED],
    )
