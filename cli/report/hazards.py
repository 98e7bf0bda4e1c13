"""What a reviewer must be told first, and what a rule is given to find it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from ...components.planning import Planned
from ...config import Stack
from .changes import Change, Diff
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
        return self._by_type.get(type_, [])

    def old(self, type_: str) -> list[Planned]:
        return [change.old for change in self.of_type(type_) if change.old]

    @cached_property
    def _by_type(self) -> dict[str, list[Change]]:
        found = defaultdict(list)
        for change in self.diff.changes:
            found[change.resource.type].append(change)
        return found


# It is given a change, and the resource as it was. A creation endangers nothing, so it is never asked.
Rule = Callable[[Change, Planned, Scene], Iterator[Hazard]]


def needs_new_cluster(*keys: str) -> Iterator[Hazard]:
    yield Hazard(Kind.CLUSTER, "Changes {}, which takes destroying the cluster and making a new one.", keys)
    yield Hazard(
        Kind.REFUSED, "It does not do that unasked. Undo the change to {}, or destroy the stack.", keys
    )


def version_step(old: str, new: str) -> Iterator[Hazard]:
    before, after = (int(version.split(".")[1]) for version in (old, new))
    if after - before not in (0, 1):
        sentence = f"Kubernetes moves up one minor at a time, so 1.{before} cannot become 1.{after}."
        yield Hazard(Kind.REFUSED, sentence)


def gpuyard_type(name: str) -> str:
    return f"pulumi-python:dynamic/gpuyard:{name}"
