"""The declarations of the add-on or target that owns a resource, found by the types in its URN."""

from collections.abc import Iterator

from ...config import Stack, targets
from .. import clusters, registry
from ..declarations import Component
from ..planning import Planned
from .diff import TARGETS, owner
from .hazards import Hazards


class Owners:
    """The stacks' add-ons, every target, and whatever a user's program has defined, by type."""

    def __init__(self, *stacks: Stack | None) -> None:
        named = [kind for stack in stacks for kind in registry.addons_of(stack)]
        self._kinds = {kind.type_token(): kind for kind in (*_subclasses(Component), *named)}

    def of(self, resource: Planned) -> Hazards:
        """What a resource's owner declares: nothing if it has none, or if the owner's class is gone."""
        token = owner(resource) or ""
        if token not in self._kinds and (name := token.removeprefix(TARGETS).lower()) in targets.NAMES:
            self._kinds[token] = clusters.target(name)
        return self._kinds.get(token, Component).hazards


def _subclasses(base: type[Component]) -> Iterator[type[Component]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _subclasses(kind)
