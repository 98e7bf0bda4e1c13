"""A monthly cost estimate, in US dollars."""

from dataclasses import dataclass

HOURS_A_MONTH = 730


@dataclass(frozen=True)
class CostItem:
    name: str
    # None where no price is known: a price is never guessed.
    idle: float | None
    peak: float | None


@dataclass(frozen=True)
class Cost:
    items: tuple[CostItem, ...] = ()
    # Sentences on what the estimate rests on and what it leaves out.
    notes: tuple[str, ...] = ()

    @property
    def idle(self) -> float | None:
        return _total([item.idle for item in self.items])

    @property
    def peak(self) -> float | None:
        return _total([item.peak for item in self.items])


def _total(prices: list[float | None]) -> float | None:
    known = [price for price in prices if price is not None]
    return round(sum(known), 2) if prices and len(known) == len(prices) else None
