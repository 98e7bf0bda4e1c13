"""What every add-on and target declares about itself. Engines read these, and name no component."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import pulumi

from ..config.pins.charts import Chart
from ..config.stack import Stack
from .artifacts import Artifact
from .changes.hazards import Hazards
from .footprint import Footprint


class Component(pulumi.ComponentResource):
    """The base of `Addon` and `Target`. Its class methods run with no Pulumi engine."""

    # In every URN below the component, so it never changes. The class's name unless given.
    type_name: ClassVar[str | None] = None
    _type_prefix: ClassVar[str]
    # What a change of its resources risks, for reports. Deleting what it does not declare is unknown.
    hazards: ClassVar[Hazards] = Hazards()

    @classmethod
    def type_token(cls) -> str:
        return f"{cls._type_prefix}:{cls.type_name or cls.__name__}"

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[Chart]:
        """The published charts that it installs, at the stack's versions."""
        yield from ()

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        """All that it gets from outside: its charts, and any downloads and images. It reads no network."""
        yield from cls.charts(stack)

    @classmethod
    def images_started_by(cls, obj: Mapping[str, Any]) -> Iterator[Artifact]:
        """The images that an operator starts for an object that one of its releases renders."""
        yield from ()

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        """What it takes up in a cluster, for rehearsals, the capacity check and monitoring."""
        return Footprint()
