"""What it means for users when a resource goes or changes. Each module here has `RULES`, by resource type.

A rule reads resources' inputs rather than the stack files, so that a real preview and a plan agree.
"""

from collections import defaultdict
from collections.abc import Iterator
from importlib import import_module
from pkgutil import iter_modules

from ....components.changes.diff import KUBERNETES_PROVIDER, Change
from ....components.changes.hazards import Hazard, Kind, Rule, Scene

_TABLES: list[dict[str, Rule]] = [
    import_module(f"{__name__}.{module.name}").RULES for module in iter_modules(__path__)
]

MOVED = "Moves the stack to another cluster, and removes all that it installed from the present one."


def hazards_of(scene: Scene) -> list[Hazard]:
    found = [hazard for change in scene.diff.changes for hazard in _hazards(change, scene)]
    found += _evictions(scene)
    gone = any(hazard.kind == Kind.CLUSTER for hazard in found)
    if not gone and any(change.ends for change in scene.of_type(KUBERNETES_PROVIDER)):
        gone, found = True, [*found, Hazard(Kind.CLUSTER, MOVED)]
    subjects: dict[tuple[Kind, str], list[str]] = defaultdict(list)
    for hazard in found:
        # Beside the loss of the cluster these would only be noise.
        if not (gone and hazard.kind in (Kind.RESTART, Kind.NOTICE)):
            subjects[hazard.kind, hazard.sentence] += hazard.subjects
    hazards = [Hazard(kind, sentence, tuple(names)) for (kind, sentence), names in subjects.items()]
    return sorted(hazards, key=lambda hazard: (list(Kind).index(hazard.kind), hazard.sentence))


def _evictions(scene: Scene) -> Iterator[Hazard]:
    """These are the same on every target, so they are read from the pools."""
    before = {pool.name: pool for pool in scene.old_stack.layout} if scene.old_stack else {}
    for pool in scene.stack.layout:
        old = before.get(pool.name, pool)
        if pool.gpu and old.gpu and pool.gpu.mig != old.gpu.mig:
            sentence = "Changes the MIG layout of pool{s} {}, which needs every GPU pod there to stop."
            yield Hazard(Kind.RESTART, sentence, (pool.name,))
        if any(taint.effect == "NoExecute" and taint not in old.taints for taint in pool.taints):
            yield Hazard(Kind.RESTART, "A new taint evicts the pods of pool{s} {}.", (pool.name,))


def _hazards(change: Change, scene: Scene) -> Iterator[Hazard]:
    old = change.old
    if old is None:
        return
    if change.refused:
        yield Hazard(Kind.REFUSED, "Pulumi will refuse this, because `protect` is set on {}.", (old.name,))
    if change.retained and not _goes_with_owner(change, scene):
        yield Hazard(Kind.NOTICE, "Leaves {} in place, no longer managed by the stack.", (old.name,))
        return
    for table in _TABLES:
        if old.type in table:
            yield from table[old.type](change, old, scene)


def _goes_with_owner(change: Change, scene: Scene) -> bool:
    """`deletedWith` names a resource that takes this one along, whatever Pulumi is told to keep."""
    owner = change.old and change.old.options.get("deletedWith")
    others = scene.of_type(owner.split("::")[2].rpartition("$")[2]) if owner else []
    return any(other.old and other.old.urn == owner and other.ends and not other.retained for other in others)
