"""The hazards of a change: the generic rules', and those of the component that owns each resource."""

from collections import defaultdict
from collections.abc import Iterator

from ...config.problems import Failure
from . import kubernetes
from .diff import KUBERNETES_PROVIDER, Change, Op
from .forcing import step_of
from .hazards import Context, Hazard, Kind, refusal
from .owners import Owners

MOVED = "Moves the stack to another cluster, and removes all that it installed from the present one."


def hazards_of(context: Context) -> list[Hazard]:
    owners = Owners(context.stack, context.old_stack)
    found = [hazard for change in context.diff.changes for hazard in _hazards(change, context, owners)]
    found += _evictions(context)
    gone = any(hazard.kind == Kind.CLUSTER for hazard in found)
    if not gone and any(change.ends for change in context.of_type(KUBERNETES_PROVIDER)):
        gone, found = True, [*found, Hazard(Kind.CLUSTER, MOVED)]
    subjects: dict[tuple[Kind, str], list[str]] = defaultdict(list)
    for hazard in found:
        # Beside the loss of the cluster these would only be noise.
        if not (gone and hazard.kind in (Kind.RESTART, Kind.NOTICE)):
            subjects[hazard.kind, hazard.sentence] += hazard.subjects
    hazards = [Hazard(kind, sentence, tuple(names)) for (kind, sentence), names in subjects.items()]
    return sorted(hazards, key=lambda hazard: (list(Kind).index(hazard.kind), hazard.sentence))


def _evictions(context: Context) -> Iterator[Hazard]:
    """These are the same on every target, so they are read from the pools."""
    before = {pool.name: pool for pool in context.old_stack.layout} if context.old_stack else {}
    for pool in context.stack.layout:
        old = before.get(pool.name, pool)
        if pool.gpu and old.gpu and pool.gpu.mig != old.gpu.mig:
            sentence = "Changes the MIG layout of pool{s} {}, which needs every GPU pod there to stop."
            yield Hazard(Kind.RESTART, sentence, (pool.name,))
        if any(taint.effect == "NoExecute" and taint not in old.taints for taint in pool.taints):
            yield Hazard(Kind.RESTART, "A new taint evicts the pods of pool{s} {}.", (pool.name,))


def _hazards(change: Change, context: Context, owners: Owners) -> Iterator[Hazard]:
    old, declared = change.previous, owners.of(change.previous)
    if change.refused:
        yield Hazard(Kind.REFUSED, "Pulumi will refuse this, because `protect` is set on {}.", (old.name,))
    if change.retained and not _goes_with_owner(change, context):
        yield Hazard(Kind.NOTICE, "Leaves {} in place, no longer managed by the stack.", (old.name,))
        return
    yield from _refusals(change)
    for rules in ({**kubernetes.RULES, **declared.overrides}, declared.rules):
        if old.type in rules:
            yield from rules[old.type](change, context)


def _refusals(change: Change) -> Iterator[Hazard]:
    """A step's own check, which in a real preview has already passed."""
    if change.op == Op.UPDATE and (step := step_of(change.resource)):
        try:
            step.refuse(change.previous.inputs, change.resource.inputs)
        except Failure as failure:
            yield refusal(str(failure))


def _goes_with_owner(change: Change, context: Context) -> bool:
    """`deletedWith` names a resource that takes this one along, whatever Pulumi is told to keep."""
    owner = change.old and change.old.options.get("deletedWith")
    others = context.of_type(owner.split("::")[2].rpartition("$")[2]) if owner else []
    return any(other.old and other.old.urn == owner and other.ends and not other.retained for other in others)
