"""A region's prices: from its own list where that has them, and otherwise worked out from us-east-1's."""

import re
from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from .account import partition_of
from .catalogue import prices

HOME = "us-east-1"
# For a region with no list at all. All but one of those with a list are below it for CPU types.
UNLISTED_FACTOR = 1.35


class Price(NamedTuple):
    dollars: float
    estimated: bool


class RegionalPrices:
    def __init__(self, region: str) -> None:
        self.own = prices(region)
        # Other partitions have price lists, and in China a currency, of their own.
        self.home = prices(HOME) if partition_of(region) == "aws" else None

    def instance(self, name: str) -> Price | None:
        """An hour of an instance type."""
        if self.own and name in self.own.instances:
            return Price(self.own.instances[name], False)
        if not self.home or name not in self.home.instances:
            return None
        factor = self._factor(
            lambda other: other.partition(".")[0] == name.partition(".")[0],
            lambda other: _has_gpu(other) == _has_gpu(name),
        )
        return Price(self.home.instances[name] * factor, True)

    def service(self, usage: str, *, varies: bool) -> Price | None:
        """A service's price. One that `varies` by region is taken to follow CPU types, but only upwards."""
        if self.own and usage in self.own.services:
            return Price(self.own.services[usage], False)
        if not self.home or usage not in self.home.services:
            return None
        factor = max(self._factor(lambda other: not _has_gpu(other)), 1) if varies else 1
        return Price(self.home.services[usage] * factor, True)

    def _factor(self, *kinds: Callable[[str], bool]) -> float:
        """How much dearer than us-east-1 the region is, for the first kind of type that its list has."""
        own, home = (each.instances if each else {} for each in (self.own, self.home))
        for is_alike in kinds:
            if ratios := [own[name] / home[name] for name in own.keys() & home.keys() if is_alike(name)]:
                return median(ratios)
        return UNLISTED_FACTOR


def _has_gpu(name: str) -> bool:
    return re.match(r"(gr?|p)\d", name) is not None
