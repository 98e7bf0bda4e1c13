"""The generic rules for namespaces, claims and Helm releases, whoever made them."""

from collections.abc import Iterator

from ..planning import Planned
from . import paths
from .diff import CLAIM, NAMESPACE, RELEASE, Change, Op
from .hazards import Context, Hazard, Kind, Rule


def _name(resource: Planned) -> str:
    return str(resource.inputs.get("metadata", resource.inputs).get("name", resource.name))


def _namespace_of(resource: Planned) -> str:
    return str(resource.inputs.get("metadata", resource.inputs).get("namespace"))


def _claims_volumes(release: Planned) -> bool:
    """Whether its values ask for a volume, in one of the two ways that charts commonly spell it."""
    templated = any("volumeClaimTemplate" in path for path, _ in paths.leaves(release.inputs.get("values")))
    return templated or bool(_own_claims(release))


def _own_claims(release: Planned) -> set[str]:
    """The parts of a chart with `persistence.enabled`. Helm owns their claims, and deletes them with it.

    A value that is secret may be on.
    """
    return {
        paths.spell((_name(release), *path[:-2]))
        for path, value in paths.leaves(release.inputs.get("values"))
        if path[-2:] == ("persistence", "enabled") and value
    }


def _namespace(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    if not change.ends:
        return
    holders = [*context.old(CLAIM), *filter(_claims_volumes, context.old(RELEASE))]
    if any(_namespace_of(holder) == _name(old) for holder in holders):
        yield Hazard(
            Kind.DATA, "Deletes the volumes in namespace{s} {}, and all data on them.", (_name(old),)
        )
    else:
        sentence = "Deletes namespace{s} {}. The stack keeps no data there, but whatever you added is lost."
        yield Hazard(Kind.NOTICE, sentence, (_name(old),))


def _claim(change: Change, context: Context) -> Iterator[Hazard]:
    old = change.previous
    if change.ends:
        name = f"{_namespace_of(old)}/{_name(old)}"
        yield Hazard(Kind.DATA, "Deletes the volume{s} of claim{s} {}, with all data.", (name,))


def _release(change: Change, context: Context) -> Iterator[Hazard]:
    if change.op == Op.UPDATE and (lost := _own_claims(change.previous) - _own_claims(change.resource)):
        yield Hazard(Kind.DATA, "Deletes the volume of {}, with all data.", tuple(lost))


RULES: dict[str, Rule] = {NAMESPACE: _namespace, CLAIM: _claim, RELEASE: _release}
