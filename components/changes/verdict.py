"""The hazards of a change: the generic rules', and those of the component that owns each resource."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ...config.problems import Failure
from ..planning import Planned
from . import kubernetes, objects, providers, resources, stateless
from .diff import (
    KUBERNETES_PROVIDER,
    NAMESPACE,
    RELEASE,
    TARGETS,
    Change,
    Op,
    namespace_of,
    owner,
    short_type,
)
from .forcing import step_of
from .hazards import Context, Hazard, Hazards, Kind, refusal

MOVED = "Moves the stack to another cluster, and removes all that it installed from the present one."
_MINOR = (Kind.DETACHED, Kind.RESTART, Kind.ACCESS, Kind.NOTICE)


def hazards_of(context: Context) -> list[Hazard]:
    """From the gravest down, with those of one sentence told as one."""
    if not any(change.old for change in context.diff.changes):
        return []
    found = [(change, hazard) for change in context.diff.changes for hazard in _hazards(change, context)]
    hazards = [*(hazard for _, hazard in found), *_of_settings(context), *providers.hazards(context)]
    if _moves_cluster(context) and not any(hazard.kind == Kind.CLUSTER for hazard in hazards):
        hazards.append(Hazard(Kind.CLUSTER, MOVED))
    if any(hazard.kind == Kind.CLUSTER for hazard in hazards):
        # Beside the loss of the cluster, doubts about what is in it would only be noise.
        outside = {hazard for change, hazard in found if not _is_in_cluster(change.resource)}
        hazards = [h for h in hazards if h.kind not in _MINOR and (h.kind != Kind.UNKNOWN or h in outside)]
    emptied = {
        name for hazard in hazards if hazard.sentence == objects.NAMESPACE_DATA for name in hazard.subjects
    }
    subjects: dict[Hazard, list[str]] = defaultdict(list)
    for hazard in hazards:
        if hazard.sentence != kubernetes.NAMESPACE_UNSEEN or not emptied.issuperset(hazard.subjects):
            subjects[replace(hazard, subjects=())] += hazard.subjects
    merged = [replace(hazard, subjects=tuple(names)) for hazard, names in subjects.items()]
    return sorted(merged, key=lambda hazard: (list(Kind).index(hazard.kind), hazard.sentence))


def is_declared(type_: str, declared: Hazards) -> bool:
    """Whether the report knows what deleting a resource of this type does, below such a component."""
    own = declared.is_stateless(type_) or type_ in declared.rules or type_ in declared.overrides
    generic = stateless.is_stateless(type_) or type_ in stateless.HOLDS_DATA or objects.is_understood(type_)
    return own or type_ == RELEASE or (generic and type_ != NAMESPACE)


def title(resource: Planned, context: Context) -> str:
    """What users call a resource's type."""
    titles = {**stateless.SHARED_STEPS, **context.declared(resource).titles}
    return titles.get(resource.type) or short_type(resource)


def _hazards(change: Change, context: Context) -> Iterator[Hazard]:
    old, declared = change.previous, context.declared(change.previous)
    is_kubernetes = old.type.startswith("kubernetes:") and old.custom
    if change.refused:
        yield Hazard(Kind.REFUSED, "Pulumi will refuse this, because `protect` is set on {}.", (old.name,))
    if is_kubernetes and change.old and namespace_of(old) in context.deleted_namespaces:
        # It goes with its namespace, whatever Pulumi is told to keep.
        change = change if change.ends else Change(Op.DELETE, old, None)
    elif change.retained and not _goes_with_owner(change, context):
        yield Hazard(Kind.NOTICE, "Leaves {} in place, no longer managed by the stack.", (old.name,))
        return
    yield from _refusals(change)
    generic = kubernetes.rule if is_kubernetes else resources.rule
    yield from declared.overrides.get(old.type, generic)(change, context)
    if old.type in declared.rules:
        yield from declared.rules[old.type](change, context)


def _refusals(change: Change) -> Iterator[Hazard]:
    """A step's own check, which in a real preview has already passed."""
    if change.op == Op.UPDATE and (step := step_of(change.resource)):
        try:
            step.refuse(change.previous.inputs, change.resource.inputs)
        except Failure as failure:
            yield refusal(str(failure))


def _of_settings(context: Context) -> Iterator[Hazard]:
    """Those that only the two stacks show. A target is asked only if both stacks have it."""
    old, new = context.old_stack, context.stack
    if old is None:
        return
    members = {owner(change.resource): change.resource for change in context.diff.changes}
    for token, resource in members.items():
        compare = context.declared(resource).settings
        if compare and (old.cluster.target == new.cluster.target or not str(token).startswith(TARGETS)):
            yield from compare(old, new, context)
    before = {pool.name: pool for pool in old.layout}
    for pool in new.layout:
        was = before.get(pool.name, pool)
        if pool.gpu and was.gpu and pool.gpu.mig != was.gpu.mig:
            sentence = "Changes the MIG layout of pool{s} {}, which needs every GPU pod there to stop."
            yield Hazard(Kind.RESTART, sentence, (pool.name,))
        if any(taint.effect == "NoExecute" and taint not in was.taints for taint in pool.taints):
            yield Hazard(Kind.RESTART, "A new taint evicts the pods of pool{s} {}.", (pool.name,))


def _moves_cluster(context: Context) -> bool:
    ending = [change.previous for change in context.of_type(KUBERNETES_PROVIDER) if change.ends]
    return any(str(owner(provider)).startswith(TARGETS) for provider in ending)


def _is_in_cluster(resource: Planned) -> bool:
    return resource.type.startswith(("kubernetes:", "pulumi-python:dynamic/gpuyard:"))


def _goes_with_owner(change: Change, context: Context) -> bool:
    """`deletedWith` names a resource that takes this one along, whatever Pulumi is told to keep."""
    urn = change.previous.options.get("deletedWith")
    others = context.of_type(urn.split("::")[2].rpartition("$")[2]) if urn else []
    return any(other.previous.urn == urn and other.ends and not other.retained for other in others)
