"""The lines of a monthly estimate on AWS."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..claims import Claims
from ..cost import HOURS_A_MONTH, Cost, CostItem
from .instances import FREE_THROUGHPUT, InstancePool
from .regional_prices import HOME, Price, RegionalPrices

# Usage types, as AWS's price lists name them after a prefix for the region.
CONTROL_PLANE = "AmazonEKS-Hours:perCluster"
EXTENDED_SUPPORT = "AmazonEKS-Hours:extendedSupport"
NAT_GATEWAY = "NatGateway-Hours"
PUBLIC_ADDRESS = "PublicIPv4:InUseAddress"
DISK = "EBS:VolumeUsage.gp3"
# For a whole GiB/s.
DISK_THROUGHPUT = "EBS:VolumeP-Throughput.gp3"
KMS_KEY = "KMS-Keys"

SERVICES_BY_OFFER = {
    "AmazonEKS": (CONTROL_PLANE, EXTENDED_SUPPORT),
    "AmazonVPC": (PUBLIC_ADDRESS,),
    "awskms": (KMS_KEY,),
    "AmazonEC2": (NAT_GATEWAY, DISK, DISK_THROUGHPUT),
}
_BILLED_MONTHLY = (DISK, DISK_THROUGHPUT, KMS_KEY)
_VARY_BY_REGION = (NAT_GATEWAY, DISK, DISK_THROUGHPUT)


@dataclass
class Estimate:
    region: str

    def __post_init__(self) -> None:
        self._prices = RegionalPrices(self.region)
        self._items: list[CostItem] = []
        self._notes: list[str] = []

    def note(self, sentence: str) -> None:
        self._notes.append(sentence)

    def service(self, name: str, usage: str, idle: int = 1, peak: int | None = None) -> None:
        self.item(name, self._monthly(usage), idle, idle if peak is None else peak)

    def item(self, name: str, each: Price | None, idle: int, peak: int) -> None:
        """Add a line, at `each` a month. None of a thing costs nothing, even where its price is not known."""

        def total(count: int) -> float | None:
            return round(each.dollars * count, 2) if each else None if count else 0

        if peak:
            self._items.append(CostItem(name, total(idle), total(peak), bool(each and each.estimated)))

    def prepaid(self, name: str) -> None:
        self._items.append(CostItem(name, None, None, prepaid=True))

    def instances(self, name: str, pool: InstancePool, idle: int, peak: int) -> None:
        """A pool's instances, at the price of the dearest type."""
        known = {kind: price for kind in pool.instance_types if (price := self._prices.instance(kind))}
        unpriced = [kind for kind in pool.instance_types if kind not in known]
        if unpriced and (self._prices.own or self._prices.home):
            self.note(f"No price is known for {', '.join(unpriced)}. `gpuyard prices` may find one.")
        dearest = unpriced[0] if unpriced else max(known, key=known.__getitem__)
        each = None if unpriced else _times(known[dearest], HOURS_A_MONTH)
        self.item(f"Pool {name}: {_span(idle, peak)} x {dearest}", each, idle, peak)

    def disks(self, name: str, pool: InstancePool, idle: int, peak: int) -> None:
        space, speed, each = self._monthly(DISK), self._monthly(DISK_THROUGHPUT), None
        if space and speed:
            dollars = space.dollars * pool.disk + speed.dollars * (pool.throughput - FREE_THROUGHPUT) / 1024
            each = Price(dollars, space.estimated or speed.estimated)
        self.item(f"Disks of pool {name}: {pool.disk} GiB each", each, idle, peak)

    def volumes(self, claims: Claims) -> None:
        name = f"Volumes of {claims.name}: {claims.gib} GiB"
        self.service(name, DISK, claims.gib if claims.at_first else 0, claims.gib)

    def cost(self, left_out: str) -> Cost:
        notes = [*self._basis(), *self._notes]
        if unpriced := Cost(tuple(self._items)).peak_total.unpriced:
            notes.append(f"Not in the total, for want of a price: {'; '.join(unpriced)}.")
        notes.append(f"Left out: {left_out}, taxes and discounts.")
        return Cost(tuple(self._items), tuple(dict.fromkeys(notes)))

    def _basis(self) -> Iterator[str]:
        own, home, refresh = self._prices.own, self._prices.home, f"`gpuyard prices {self.region}`"
        if own:
            yield (
                f"On-demand list prices for {self.region} as of {own.date}, at {HOURS_A_MONTH} "
                f"hours a month. Source: {own.source}."
            )
        if home and (estimated := [item.name.partition(":")[0] for item in self._items if item.estimated]):
            yield (
                f"An estimate, from the prices of {HOME} as of {home.date}: {', '.join(estimated)}. "
                f"{refresh} gets the region's own."
            )
        if not own and not home:
            yield f"No prices are known for {self.region}. Run {refresh} in the project."

    def _monthly(self, usage: str) -> Price | None:
        price = self._prices.service(usage, varies=usage in _VARY_BY_REGION)
        return price and _times(price, 1 if usage in _BILLED_MONTHLY else HOURS_A_MONTH)


def _times(price: Price, count: int) -> Price:
    return price._replace(dollars=price.dollars * count)


def _span(least: int, most: int) -> str:
    return str(most) if least == most else f"{least} to {most}"
