"""The hazards of teams. Their data is in their namespaces, which stay unless `deleteData` was deployed."""

from collections.abc import Iterator
from itertools import product

from ....config import Stack
from ...changes.access import access
from ...changes.diff import NAMESPACE, RELEASE, Change, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind
from ...changes.words import code

QUEUE, READY = step_type("TeamQueue"), step_type("KueueReady")


def _queue(change: Change, context: Context) -> Iterator[Hazard]:
    name, keeps = (change.previous.inputs["team"],), change.previous.inputs["keepData"]
    if change.ends:
        kept = " The volumes are kept." if keeps else ""
        yield Hazard(Kind.RESTART, f"Removes team{{s}} {{}}, and ends the jobs and pods there.{kept}", name)
    if change.ends and not keeps:
        yield Hazard(Kind.DATA, "Deletes the namespace{s} of team{s} {}, with every volume there.", name)
    elif change.touches("keepData") and keeps:
        yield Hazard(Kind.NOTICE, "From now on, removing team{s} {} deletes the volumes there.", name)


def _ray_cluster(change: Change, context: Context) -> Iterator[Hazard]:
    if change.ends:
        namespace = (change.previous.inputs["metadata"]["namespace"],)
        yield Hazard(Kind.RESTART, "Stops the Ray cluster{s} in {}, which ends the jobs there.", namespace)


def _settings(old: Stack, new: Stack, context: Context) -> Iterator[Hazard]:
    yield from _members(old, new)
    pools = {pool.name: pool for pool in new.gpu_pools}
    for name, pool in product(sorted(old.teams.keys() & new.teams.keys()), old.gpu_pools):
        now = new.teams[name].share(pools[pool.name]) if pool.name in pools else {}
        if any(now.get(resource, 0) < count for resource, count in old.teams[name].share(pool).items()):
            yield Hazard(
                Kind.NOTICE, "Lowers the share of team{s} {}. Jobs beyond it can be stopped.", (name,)
            )


def _members(old: Stack, new: Stack) -> Iterator[Hazard]:
    for name in sorted(old.teams | new.teams):
        teams = (stack.teams.get(name) for stack in (old, new))
        before, after = ([member.lower() for member in team.members] if team else [] for team in teams)
        yield from access(before, after, f"membership of team {code(name)}")


HAZARDS = Hazards(
    stateless=(NAMESPACE, RELEASE, READY, "kubernetes:kueue.x-k8s.io/*", "*:Profile", "*:PodDefault"),
    rules={QUEUE: _queue, "kubernetes:ray.io/v1:RayCluster": _ray_cluster},
    settings=_settings,
    titles={QUEUE: "team queue", READY: "readiness check"},
)
