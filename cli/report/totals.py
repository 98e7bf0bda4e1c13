"""What a stack costs and how many GPUs it has, idle and at its peak."""

from dataclasses import dataclass
from typing import Any

from ...config import Stack
from ...config.cost import Cost

NO_PRICES = "No price is known for this target's machines."


@dataclass(frozen=True)
class Totals:
    cost: Cost
    # Whole cards, however they are shared.
    idle_gpus: int
    peak_gpus: int

    @classmethod
    def of(cls, stack: Stack) -> "Totals":
        cards = [(pool, pool.gpu.count) for pool in stack.layout if pool.gpu]
        idle, peak = sum(pool.min * n for pool, n in cards), sum(pool.max * n for pool, n in cards)
        return cls(stack.cluster.cost(stack), idle, peak)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.cost.notes or (() if self.cost.items else (NO_PRICES,))

    def document(self) -> dict[str, Any]:
        items = [{"name": i.name, "idleMonthly": i.idle, "peakMonthly": i.peak} for i in self.cost.items]
        cost = {"idleMonthly": self.cost.idle, "peakMonthly": self.cost.peak}
        whole = self.cost.peak_total
        known = {"idleMonthly": self.cost.idle_total.known, "peakMonthly": whole.known}
        basis = {"estimated": whole.estimated, "unpriced": whole.unpriced, "known": known}
        return {
            "cost": cost | basis | {"items": items, "notes": self.notes},
            "gpus": {"idle": self.idle_gpus, "peak": self.peak_gpus},
        }
