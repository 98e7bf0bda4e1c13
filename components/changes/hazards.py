"""Hazards, which a reviewer must be told first, and the record in which a component declares its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property

from ...config import Stack
from ..planning import Planned
from .diff import NAMESPACE, RELEASE, Change, Diff
from .words import listed


class Kind(StrEnum):
    """From the gravest down."""

    CLUSTER = "cluster"
    SERVER = "server"
    TENANT = "tenant"
    DATA = "data"
    REFUSED = "refused"
    RESTART = "restart"
    NOTICE = "notice"

    @property
    def destroys(self) -> bool:
        return self in (Kind.CLUSTER, Kind.SERVER, Kind.TENANT, Kind.DATA)


@dataclass(frozen=True)
class Hazard:
    kind: Kind
    # With `{}` for the subjects and `{s}` for a plural. Hazards with the same sentence are told as one.
    sentence: str
    subjects: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.subjects:
            return self.sentence
        plural = "s" if len(set(self.subjects)) > 1 else ""
        return self.sentence.replace("{s}", plural).replace("{}", listed(self.subjects), 1)


@dataclass(frozen=True)
class Context:
    """The whole change, for a rule that looks beyond its own resource."""

    diff: Diff
    stack: Stack
    old_stack: Stack | None

    def of_type(self, type_: str) -> list[Change]:
        return self._index.get(type_, [])

    def old(self, type_: str) -> list[Planned]:
        return [change.old for change in self.of_type(type_) if change.old]

    def named(self, type_: str, name: str) -> Change | None:
        """What happens to the resource that had this name."""
        return self._by_old_name.get((type_, name))

    @cached_property
    def _index(self) -> dict[str, list[Change]]:
        found = defaultdict(list)
        for change in self.diff.changes:
            found[change.resource.type].append(change)
        return found

    @cached_property
    def _by_old_name(self) -> dict[tuple[str, str], Change]:
        return {(change.old.type, change.old.name): change for change in self.diff.changes if change.old}


Rule = Callable[[Change, Context], Iterable[Hazard]]


@dataclass(frozen=True)
class Hazards:
    """What one add-on or target declares about the resources below it. What it leaves out is unknown."""

    # Patterns of the types whose deletion loses nothing. A Helm release holds data unless its type is here.
    stateless: tuple[str, ...] = ()
    # By type. A rule is asked about each such resource, changed or not, beside the generic rule.
    rules: Mapping[str, Rule] = field(default_factory=dict)
    # By type, rules that take the generic rule's place.
    overrides: Mapping[str, Rule] = field(default_factory=dict)
    # Given the old stack and the new, the hazards that no resource's inputs show.
    settings: Callable[[Stack, Stack, Context], Iterable[Hazard]] | None = None
    # Given a resource and the old and new stacks, the inputs that replace it although two plans look alike.
    replaced_for: Callable[[Planned, Stack, Stack], Iterable[str]] | None = None
    # A regular expression for the start of those dotted Helm values that cannot cost its releases any data.
    harmless_values: str | None = None
    # What its releases store, in users' words.
    holds: str = "data"
    # By type, what users call a resource.
    titles: Mapping[str, str] = field(default_factory=dict)
    # Sentences on what an offline plan takes for granted.
    assumes: tuple[str, ...] = ()

    def is_stateless(self, type_: str) -> bool:
        return any(fnmatchcase(type_, pattern) for pattern in self.stateless)


# For an add-on that is a chart with no volumes, in a namespace of its own.
STATELESS_CHART = Hazards(stateless=(NAMESPACE, RELEASE))


def needs_new_cluster(*keys: str) -> Hazard:
    return Hazard(Kind.CLUSTER, "Changes {}, which takes destroying the cluster and making a new one.", keys)


def refusal(message: str) -> Hazard:
    return Hazard(Kind.REFUSED, message)


def destroys_cluster(sentence: str) -> Rule:
    """The rule for a resource that is the cluster itself."""
    return lambda change, _: [Hazard(Kind.CLUSTER, sentence)] if change.ends else []


# Its name in 0.1.0.
Scene = Context
