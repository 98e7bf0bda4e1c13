"""An amount of room on nodes: what some pods request, or what some nodes hold."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Demand:
    pods: int = 0
    millicpus: int = 0
    mib: int = 0

    def __mul__(self, times: int) -> "Demand":
        return Demand(*(amount * times for amount in astuple(self)))

    def __str__(self) -> str:
        return f"{self.millicpus / 1000:.1f} CPUs, {self.mib / 1024:.1f} GiB and {self.pods} pods"

    def fits(self, room: "Demand") -> bool:
        return all(need <= most for need, most in zip(astuple(self), astuple(room), strict=True))


def total(demands: Iterable[Demand]) -> Demand:
    return Demand(*map(sum, zip(*map(astuple, demands), strict=True)))
