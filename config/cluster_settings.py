"""What every target's `gpuyard:cluster` has, and what a target's schema must answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator, WithJsonSchema

from .base import AnyCase, Section
from .cost import Cost
from .nodes import Node
from .pins.kubernetes import DEFAULT_MINOR, END_OF_LIFE
from .pool_settings import PoolSettings
from .pools import Pool

if TYPE_CHECKING:
    from .stack import Stack


def _minor(value: Any) -> str:
    """Unquoted, 1.36 is a number. No supported minor ends in zero, so nothing was lost."""
    minor = str(value).strip().lower().removeprefix("v")
    if minor not in END_OF_LIFE:
        choices = ", ".join(f'"{choice}"' for choice in END_OF_LIFE)
        raise ValueError(f"Give a supported Kubernetes minor, without a patch number: {choices}.")
    return minor


Minor = Annotated[
    str, BeforeValidator(_minor), WithJsonSchema({"enum": [*END_OF_LIFE, *map(float, END_OF_LIFE)]})
]


class ClusterSettings(Section):
    pool_model: ClassVar[type[PoolSettings]] = PoolSettings
    # False where the pools describe only some nodes of someone else's cluster.
    makes_nodes: ClassVar[bool] = True
    # True where pods are only scheduled, gpuyard keeps the state, and missing charts are left out.
    simulated: ClassVar[bool] = False
    # Whether a service account can have an IAM role.
    has_pod_roles: ClassVar[bool] = False

    target: Annotated[str, AnyCase]
    """Where the cluster comes from."""
    version: Minor = DEFAULT_MINOR
    """The Kubernetes minor."""

    def layout(self, stack: Stack) -> Iterator[Pool]:
        """Resolve the stack's pools. It runs before `problems`, so it must not raise."""
        raise NotImplementedError

    def nodes(self, stack: Stack, pool: Pool) -> Sequence[Node]:
        """The pool's nodes, in the order that they come. A pool with more nodes repeats the unnamed ones."""
        return [Node.of(pool)]

    def on_aws(self, stack: Stack) -> bool:
        """Whether the stack makes its nodes in AWS, so that its `Cluster` has a `cloud`."""
        return any(getattr(pool, "instance_types", ()) for pool in stack.pools.values()) and self.makes_nodes

    def cost(self, stack: Stack) -> Cost:
        return Cost()

    def warnings(self, stack: Stack) -> Iterator[str]:
        end = END_OF_LIFE[self.version]
        if end < date.today():
            yield (
                f"Kubernetes {self.version} has had no security fixes since {end}. "
                "Raise gpuyard:cluster.version, one minor at a time."
            )
