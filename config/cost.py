"""A monthly cost estimate, in US dollars."""

from dataclasses import dataclass

HOURS_A_MONTH = 730


@dataclass(frozen=True)
class CostItem:
    name: str
    # None where no price is known.
    idle: float | None
    peak: float | None
    # Whether the price was worked out from another region's.
    estimated: bool = False
    # Whether it was paid for before the stack used it.
    prepaid: bool = False


@dataclass(frozen=True)
class Total:
    """The sum of the prices that are known, and the names of the items that have none."""

    known: float
    unpriced: tuple[str, ...]
    estimated: bool

    def __str__(self) -> str:
        if not self.known:
            return "no price"
        return f"{'about ' if self.estimated else ''}${self.known:,.2f}{' or more' if self.unpriced else ''}"


@dataclass(frozen=True)
class Cost:
    items: tuple[CostItem, ...] = ()
    # Sentences on what the estimate rests on and what it leaves out.
    notes: tuple[str, ...] = ()

    @property
    def idle(self) -> float | None:
        return self._whole(self.idle_total)

    @property
    def peak(self) -> float | None:
        return self._whole(self.peak_total)

    @property
    def idle_total(self) -> Total:
        return _total([(item, item.idle) for item in self.items])

    @property
    def peak_total(self) -> Total:
        return _total([(item, item.peak) for item in self.items])

    def _whole(self, total: Total) -> float | None:
        return total.known if self.items and not total.unpriced else None


def _total(prices: list[tuple[CostItem, float | None]]) -> Total:
    return Total(
        round(sum(price or 0 for _, price in prices), 2),
        tuple(item.name for item, price in prices if price is None),
        any(item.estimated and price for item, price in prices),
    )
