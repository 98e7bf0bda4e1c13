"""Hazards, which a reviewer must be told first, and the record in which a component declares its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...config import Stack
from ..planning import Planned
from .diff import NAMESPACE, RELEASE, Change, Diff, name_of
from .edits import Edit
from .words import listed

if TYPE_CHECKING:
    from .contents import Contents
    from .live import LiveCluster
    from .owners import Owners


class Kind(StrEnum):
    """What a hazard puts at risk, from the gravest down."""

    CLUSTER = "cluster"
    SERVER = "server"
    TENANT = "tenant"
    DATA = "data"
    # The data is kept, but what used it goes on without it.
    DETACHED = "detached"
    UNKNOWN = "unknown"
    REFUSED = "refused"
    RESTART = "restart"
    ACCESS = "access"
    NOTICE = "notice"

    @property
    def destroys(self) -> bool:
        """Whether it needs `--allow-destroy`."""
        return self not in (Kind.REFUSED, Kind.RESTART, Kind.ACCESS, Kind.NOTICE)


@dataclass(frozen=True)
class Hazard:
    kind: Kind
    # With `{}` for the subjects and `{s}` for a plural. Hazards with the same sentence are told as one.
    sentence: str
    subjects: tuple[str, ...] = ()
    # Set on a notice that something the stack does not manage may be lost. The all-clear is then withheld.
    unseen: bool = False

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
    # What differs between the two stack files.
    edits: tuple[Edit, ...] = ()
    # The project's folder, where relative paths of charts start.
    folder: Path = Path()
    # The cluster, where a real preview can ask it.
    live: LiveCluster | None = None
    # The old file's own project, if it lies in another.
    old_folder: Path | None = None
    _contents: dict[str, Contents] = field(default_factory=dict, repr=False)

    def of_type(self, type_: str) -> list[Change]:
        return self._index.get(type_, [])

    def old(self, type_: str) -> list[Planned]:
        return [change.old for change in self.of_type(type_) if change.old]

    def named(self, type_: str, name: str) -> Change | None:
        """What happens to the resource that had this name."""
        return self._by_old_name.get((type_, name))

    def declared(self, resource: Planned) -> Hazards:
        """What the resource's add-on or target declares."""
        return self._owners.of(resource)

    def contents(self, release: Change) -> Contents:
        """A Helm release's values and objects, before and after."""
        from .contents import contents_of

        key = f"{release.op} {release.resource.urn}"
        if key not in self._contents:
            self._contents[key] = contents_of(release, self)
        return self._contents[key]

    @cached_property
    def deleted_namespaces(self) -> frozenset[str]:
        ending = [change for change in self.of_type(NAMESPACE) if change.ends and not change.retained]
        return frozenset(name_of(change.previous) for change in ending)

    @cached_property
    def _owners(self) -> Owners:
        from .owners import Owners

        return Owners(self.stack, self.old_stack)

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
