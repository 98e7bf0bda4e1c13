"""What happens to each resource. A real preview and two offline plans both come to this."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar

from ..planning import Planned
from . import paths
from .edits import Edit

T = TypeVar("T")

RELEASE = "kubernetes:helm.sh/v3:Release"
NAMESPACE = "kubernetes:core/v1:Namespace"
CLAIM = "kubernetes:core/v1:PersistentVolumeClaim"
KUBERNETES_PROVIDER = "pulumi:providers:kubernetes"
TARGETS = "gpuyard:clusters:"


class Op(StrEnum):
    DELETE = "delete"
    REPLACE = "replace"
    UPDATE = "update"
    CREATE = "create"
    SAME = "same"


@dataclass(frozen=True)
class Change:
    op: Op
    old: Planned | None
    new: Planned | None
    edits: tuple[Edit, ...] = ()
    # The inputs that force a replacement, or `provider`.
    reasons: tuple[str, ...] = ()

    @property
    def resource(self) -> Planned:
        resource = self.new or self.old
        assert resource is not None
        return resource

    @property
    def previous(self) -> Planned:
        """The resource as it is now, or as it will be if it is new."""
        return self.old or self.resource

    @property
    def ends(self) -> bool:
        """Whether the stack lets go of the thing that exists now."""
        return self.op in (Op.DELETE, Op.REPLACE)

    @property
    def retained(self) -> bool:
        """Whether Pulumi only forgets it. What counts is the option as the last `up` stored it."""
        return self.ends and self.old is not None and bool(self.old.options.get("retainOnDelete"))

    @property
    def refused(self) -> bool:
        """Whether `protect` stops `up` here. Lifting it in the same `up` allows only a replacement."""
        return self.ends and all(side.options.get("protect") for side in (self.old, self.new) if side)

    def touches(self, *keys: str) -> bool:
        return any(edit.path[0] in keys for edit in self.edits)


@dataclass
class Diff:
    # Every resource of either side but the components, changed or not.
    changes: list[Change]
    # True when Pulumi's engine made it, from the deployed state.
    real: bool
    # Sentences on what it cannot know.
    caveats: list[str] = field(default_factory=list)
    # Only a real preview has these. They are not listed among the changes.
    default_providers: list[Change] = field(default_factory=list)

    @property
    def changed(self) -> list[Change]:
        return [change for change in self.changes if change.op != Op.SAME]


def short_type(resource: Planned) -> str:
    kind = resource.type.rpartition(":")[2]
    return "Provider" if resource.type.startswith("pulumi:providers:") else kind


def name_of(resource: Planned) -> str:
    """The name of a Kubernetes object or Helm release in its cluster."""
    return str(_metadata(resource).get("name") or resource.name)


def namespace_of(resource: Planned) -> str:
    return str(_metadata(resource).get("namespace") or "default")


def _metadata(resource: Planned) -> dict[str, Any]:
    return paths.children(resource.inputs.get("metadata", resource.inputs))


def revealed(resource: Planned) -> dict[str, Any]:
    """Its inputs with the values of those that are secret, where a plan has them. Never to be shown."""
    inputs = resource.inputs
    for path, value in resource.secrets.items():
        inputs = paths.with_value(inputs, path, value)
    return inputs


def step_type(name: str) -> str:
    """The type of one of the resources that gpuyard implements itself."""
    return f"pulumi-python:dynamic/gpuyard:{name}"


def owner(resource: Planned) -> str | None:
    """The type of the add-on or target that a resource belongs to."""
    *lineage, _ = resource.urn.split("::")[2].split("$")
    return next((kind for kind in lineage if kind.startswith((TARGETS, "gpuyard:addons:"))), None)


def component(resource: Planned) -> str:
    """The name of the add-on that a resource belongs to, or `Cluster`, or `Other`."""
    token = owner(resource) or "Other"
    return "Cluster" if token.startswith(TARGETS) else token.rpartition(":")[2]


def by_component(items: Iterable[T], resource_of: Callable[[T], Planned]) -> list[tuple[str, list[T]]]:
    """The cluster first, then the add-ons by name."""
    groups = defaultdict(list)
    for item in items:
        groups[component(resource_of(item))].append(item)
    return sorted(groups.items(), key=lambda group: (group[0] != "Cluster", group[0]))
