"""Combinations of pool settings that work on no target."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from . import cards, mig
from .pool_settings import PoolSettings
from .pools import GPU_PRESENT_LABEL, MIG_CONFIG_LABEL, MODEL_LABEL, PLUGIN_CONFIG_LABEL, POOL_LABEL
from .problems import Problem

if TYPE_CHECKING:
    from .stack import Stack

_DERIVED_LABELS = {
    POOL_LABEL: "the pool's name",
    GPU_PRESENT_LABEL: "`gpu`",
    MODEL_LABEL: "`gpu.model`",
    PLUGIN_CONFIG_LABEL: "`gpu.timeSlicing`",
    MIG_CONFIG_LABEL: "`gpu.mig`",
}


def pool_problems(stack: Stack) -> Iterator[Problem]:
    for name, settings in stack.pools.items():
        yield from _settings_problems(name, settings)
    if not stack.pools:
        yield Problem(("pools",), "Add at least one pool, such as `cpu: {count: 1}`.")
    elif stack.cluster.makes_nodes and not any(pool.is_open and pool.min for pool in stack.layout):
        yield Problem(
            ("pools",),
            "Every node is tainted or can scale away, so DNS and the operators have nowhere to run. "
            "Keep one node in a pool without taints, or set `dedicated: false` on a GPU pool.",
        )


def _settings_problems(name: str, settings: PoolSettings) -> Iterator[Problem]:
    if (gpu := settings.gpu) and gpu.mig:
        possible = mig.candidates(cards.matching(gpu.model, gpu.memory_gib), gpu.memory_gib)
        if cure := mig.refusal(gpu.mig, possible):
            yield Problem(("pools", name, "gpu", "mig"), cure)
    for key in sorted(settings.labels.keys() & _DERIVED_LABELS.keys()):
        yield Problem(
            ("pools", name, "labels", key), f"This label is derived from {_DERIVED_LABELS[key]}. Remove it."
        )
    for (key, effect), times in Counter((taint.key, taint.effect) for taint in settings.taints).items():
        if times > 1:
            yield Problem(("pools", name, "taints"), f"`{key}:{effect}` is given twice. Keep one.")
