"""What a stack says about a pool. Each target adds the keys that say where its nodes come from."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from . import mig
from .base import Int, LabelKey, Labels, LabelValue, Model, Number
from .problems import closest

MAX_NODES = 5000

NodeCount = Annotated[Int, Field(ge=0, le=MAX_NODES)]


def _known_profile(text: Any) -> str:
    profile = str(text).strip().lower()
    if profile not in mig.PROFILES:
        hint = closest(profile, mig.PROFILES) or "1g.10gb"
        raise ValueError(f"Not a MIG profile that GPU Operator lays out. Did you mean `{hint}`?")
    return profile


def _known_profiles(given: Any) -> str | dict[str, int]:
    """One profile, or counts by profile. Checked here whole, since a union would report each half."""
    if isinstance(given, str):
        return _known_profile(given)
    if not (isinstance(given, dict) and given and all(re.fullmatch("[1-7]", str(n)) for n in given.values())):
        raise ValueError("Give a MIG profile, or 1 to 7 of each of several, like {3g.40gb: 1, 1g.10gb: 4}.")
    counts = {_known_profile(profile): int(count) for profile, count in given.items()}
    if len(counts) < len(given):
        raise ValueError("A MIG profile is given twice. Keep one.")
    return counts


def _model_slug(model: Any) -> Any:
    return re.sub(r"\s+", "-", str(model).strip().lower()) if type(model) in (str, int) else model


class GpuSettings(Model):
    count: Annotated[Int, Field(ge=1, le=64)] | None = None
    """Cards in each node. One, unless the target can tell from the instance type."""
    model: Annotated[LabelValue, BeforeValidator(_model_slug)] | None = None
    """The card's name, such as `l4`. It decides the driver and the MIG profiles; `jetson` marks a Jetson."""
    memory_gib: Annotated[Number, Field(gt=0)] | None = None
    """Memory of each card. It decides how many instances a MIG profile gives."""
    time_slicing: Annotated[Int, Field(ge=1, le=256)] = 1
    """How many pods share each card, or each MIG instance. They are not isolated from each other."""
    mig: Annotated[str | dict[str, int], BeforeValidator(_known_profiles)] | None = None
    """How every card is cut: a MIG profile such as `1g.10gb`, or counts by profile. Needs GPU Operator."""


class Taint(Model):
    """Also written as kubectl does: `key=value:Effect`."""

    key: LabelKey
    value: LabelValue = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] = "NoSchedule"

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        if not isinstance(data, str):
            return data
        pair, _, effect = data.partition(":")
        key, _, value = pair.partition("=")
        return {"key": key, "value": value, "effect": effect}

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> dict[str, Any]:
        schema: dict[str, Any] = handler(core_schema)
        handler.resolve_ref_schema(schema)["type"] = ["object", "string"]
        return schema

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class PoolSettings(Model):
    gpu: GpuSettings | None = None
    """The pool's GPUs. Leave it out for a CPU pool."""
    cpus: Annotated[Int, Field(ge=1, le=4096)] | None = None
    """CPUs in each node. Ray's workers are sized from it."""
    memory_gib: Annotated[Number, Field(ge=1, le=65536)] | None = None
    """Memory of each node. Ray's workers are sized from it."""
    labels: Labels = Field(default_factory=dict)
    """Extra node labels."""
    taints: tuple[Taint, ...] = ()
    """Extra node taints. Whatever gpuyard runs on the pool tolerates them."""
    dedicated: bool | None = None
    """Whether a GPU pool is tainted to keep off pods that ask for no GPU. True, except on servers."""


class ScaledPoolSettings(PoolSettings):
    """A pool whose size is a fixed `count`, or a range."""

    count: Annotated[NodeCount, Field(ge=1)] | None = None
    """A fixed number of nodes: the same as equal `min` and `max`."""
    min: NodeCount | None = None
    """The fewest nodes. One unless given."""
    max: Annotated[NodeCount, Field(ge=1)] | None = None
    """The most nodes. The same as `min` unless given."""

    @model_validator(mode="after")
    def _one_size(self) -> "ScaledPoolSettings":
        if self.count is not None and (self.min is not None or self.max is not None):
            raise ValueError("Give either `count`, or `min` and `max`.")
        if self.min == 0 and self.max is None:
            raise ValueError("With `min: 0` the pool could never have a node. Add `max`.")
        if self.max is not None and self.size[0] > self.max:
            raise ValueError("`min` is above `max`. Lower `min` or raise `max`.")
        return self

    @property
    def size(self) -> tuple[int, int]:
        least = self.count or (1 if self.min is None else self.min)
        return least, self.max or least
