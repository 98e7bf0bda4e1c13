"""The generic rules for Helm releases, namespaces and other Kubernetes resources, whoever made them."""

from collections.abc import Iterable, Iterator

from ...config.problems import KeyPath
from ..helm.render import location_of
from ..kube import Object
from ..planning import Planned
from . import objects, values
from .contents import Contents, is_same_chart
from .diff import NAMESPACE, RELEASE, Change, Op, name_of, namespace_of, revealed
from .hazards import Context, Hazard, Kind
from .objects import NAMESPACE_DATA, ObjectChanges, keyed
from .words import code, listed

NAMESPACE_UNSEEN = "Deletes namespace{s} {}. The stack keeps no data there, but whatever you added is lost."
_VOLUME = "kubernetes:core/v1:PersistentVolume"
_CURE = "`gpuyard report` can tell more, as can `plan` with the chart in a gpuyard:mirror folder."


def rule(change: Change, context: Context) -> Iterable[Hazard]:
    if change.op == Op.SAME:
        return ()
    return {RELEASE: release, NAMESPACE: _namespace}.get(change.resource.type, _object)(change, context)


def may_hold_data(release: Planned, context: Context) -> bool:
    """Whether its component does not declare it stateless, or its values ask for storage all the same."""
    declared = context.declared(release).is_stateless(RELEASE)
    return not declared or values.asks_for_storage(revealed(release).get("values"))


def release(change: Change, context: Context) -> Iterator[Hazard]:
    """A release is judged by its objects where they can be had, and otherwise by its values."""
    old, declared = change.previous, context.declared(change.previous)
    if change.op == Op.CREATE:
        yield from _exposures(values.edited({}, revealed(old).get("values")), old)
        return
    contents = context.contents(change)
    has_data = may_hold_data(old, context)
    if contents.invalid:
        yield Hazard(Kind.REFUSED, f"The chart of {code(name_of(old))} refuses its values: {contents.reason}")
    # A chart that makes nothing at all says nothing of the real one.
    elif contents.before and contents.after is not None:
        before = keyed(contents.before, namespace_of(old))
        after = keyed(contents.after, namespace_of(change.resource))
        yield from ObjectChanges(
            before,
            after,
            declared,
            context.deleted_namespaces,
            recreated=change.ends,
            by_helm=True,
            vouched=declared.is_stateless(RELEASE),
            retained_volumes=_retained_volumes(context, contents.before),
        ).hazards()
        has_data = has_data or objects.has_volumes(before)
    else:
        yield from _exposures(contents.edits, old)
        if has_data:
            yield from _unseen(change, contents, context)
    if change.op == Op.UPDATE:
        sides = (contents.old_values, contents.new_values)
        yield from values.retention(*sides, name_of(old), declared.holds, has_data=has_data)


def _unseen(change: Change, contents: Contents, context: Context) -> Iterator[Hazard]:
    old, declared = change.previous, context.declared(change.previous)
    namespace, reason = namespace_of(old), contents.reason.partition("\n")[0].rstrip(".")
    why = f"What that does to its volumes is not known: {reason or 'its chart makes no objects'}."
    why += "" if context.diff.real else f" {_CURE}"
    if namespace in context.deleted_namespaces and values.asks_for_storage(contents.old_values):
        yield Hazard(Kind.DATA, NAMESPACE_DATA, (namespace,))
    elif change.ends:
        yield Hazard(Kind.UNKNOWN, f"Uninstalls Helm release{{s}} {{}}. {why}", (name_of(old),))
    else:
        keys = [
            values.dotted(path) or "values"
            for path, sides in contents.edits.items()
            if not values.is_harmless(path, *sides, declared.harmless_values)
        ]
        keys += [key for key in ("valueYamlFiles", "postrender") if change.touches(key)]
        parts = [listed(keys)] if keys else []
        parts += [] if is_same_chart(old, change.resource, context) else ["the chart"]
        if parts:
            sentence = f"Changes {' and '.join(parts)} of Helm release {code(name_of(old))}. {why}"
            yield Hazard(Kind.UNKNOWN, sentence)


def _exposures(edits: dict[KeyPath, tuple[object, object]], release: Planned) -> Iterator[Hazard]:
    if keys := values.exposures(edits):
        sentence = f"Opens {code(name_of(release))} to traffic from outside the cluster, through {{}}."
        yield Hazard(Kind.ACCESS, sentence, tuple(keys))


def _namespace(change: Change, context: Context) -> Iterator[Hazard]:
    """What the stack itself has there is judged as deleted, each by its own rule. This tells of the rest."""
    if not change.ends:
        return
    old, name = change.previous, (name_of(change.previous),)
    claims = context.live.claims(old) if context.live else None
    retained = _retained_volumes(context, [])
    if any(claim["spec"].get("volumeName") not in retained for claim in claims or ()):
        yield Hazard(Kind.DATA, NAMESPACE_DATA, name)
    elif claims is not None:
        yield Hazard(Kind.NOTICE, "Deletes namespace{s} {}. No volume is lost with that.", name)
    elif context.declared(old).is_stateless(NAMESPACE):
        yield Hazard(Kind.NOTICE, NAMESPACE_UNSEEN, name, unseen=True)
    else:
        yield Hazard(Kind.UNKNOWN, "Deletes namespace{s} {}. What is stored there is not known.", name)


def _object(change: Change, context: Context) -> Iterator[Hazard]:
    before, after = (
        keyed([_as_object(side)] if side else [], "default") for side in (change.old, change.new)
    )
    return ObjectChanges(
        before,
        after,
        context.declared(change.previous),
        context.deleted_namespaces,
        recreated=change.ends,
        by_helm=False,
        retained_volumes=_retained_volumes(context, []),
    ).hazards()


def _as_object(resource: Planned) -> Object:
    _, api_version, kind = resource.type.split(":")
    metadata = {"name": name_of(resource), "namespace": namespace_of(resource)}
    return revealed(resource) | {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _retained_volumes(context: Context, rendered: list[Object]) -> frozenset[str]:
    """The volumes that the stack made, and that keep their data when their claim goes."""
    made = [*rendered, *map(_as_object, context.old(_VOLUME))]
    return frozenset(
        volume["metadata"].get("name")
        for volume in made
        if volume["kind"] == "PersistentVolume"
        and isinstance(spec := volume.get("spec"), dict)
        and spec.get("persistentVolumeReclaimPolicy", "Retain") == "Retain"
    )


def chart_caveats(context: Context) -> Iterator[str]:
    """What an offline plan cannot see of charts."""
    if context.diff.real:
        return
    folders = [
        name_of(release)
        for release in context.old(RELEASE)
        if location_of(release.inputs).is_local
        and not str(release.inputs.get("chart")).endswith(".tgz")
        and RELEASE not in context.declared(release).overrides
    ]
    updated = [change.resource for change in context.of_type(RELEASE) if change.op == Op.UPDATE]
    if any(not context.declared(release).is_stateless(RELEASE) for release in updated):
        yield "It misses what a chart decides by looking into the cluster, and what the chart's pods do."
    if folders:
        yield f"It sees only the present files of the chart of {listed(folders)}, and misses their edits."
