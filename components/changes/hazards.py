"""What a reviewer must be told first, and what a rule is given to find it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from ...config import Stack
from ..planning import Planned
from .diff import Change, Diff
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
        return self.sentence.format(listed(self.subjects), s="s" if len(set(self.subjects)) > 1 else "")


@dataclass(frozen=True)
class Scene:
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


# It is asked about every resource that exists now, and is given that resource as it is.
Rule = Callable[[Change, Planned, Scene], Iterator[Hazard]]


def needs_new_cluster(*keys: str) -> Hazard:
    return Hazard(Kind.CLUSTER, "Changes {}, which takes destroying the cluster and making a new one.", keys)


def refusal(message: str) -> Hazard:
    return Hazard(Kind.REFUSED, message.replace("{", "{{").replace("}", "}}"))


def gpuyard_type(name: str) -> str:
    return f"pulumi-python:dynamic/gpuyard:{name}"
