"""The lines of a monthly estimate on AWS."""

from dataclasses import dataclass

from ..cost import HOURS_A_MONTH, Cost, CostItem
from .catalogue import PriceList, prices
from .instances import FREE_THROUGHPUT, InstancePool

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


@dataclass
class Estimate:
    region: str

    def __post_init__(self) -> None:
        self._prices: PriceList | None = prices(self.region)
        self._items: list[CostItem] = []
        self._notes: list[str] = []

    def note(self, sentence: str) -> None:
        self._notes.append(sentence)

    def service(self, name: str, usage: str, idle: int = 1, peak: int | None = None) -> None:
        self.item(name, self._monthly(usage), idle, idle if peak is None else peak)

    def item(self, name: str, each: float | None, idle: int, peak: int) -> None:
        """`each` is for a month. None of a thing costs nothing, even where its price is not known."""

        def total(count: int) -> float | None:
            return None if each is None and count else round((each or 0) * count, 2)

        if peak:
            self._items.append(CostItem(name, total(idle), total(peak)))

    def instances(self, name: str, pool: InstancePool, idle: int, peak: int) -> None:
        """At the price of the dearest type."""
        known = self._prices.instances if self._prices else {}
        unpriced = [kind for kind in pool.instance_types if kind not in known]
        if unpriced and self._prices:
            self.note(f"No price is known for {', '.join(unpriced)}. `gpuyard prices` may find one.")
        dearest = unpriced[0] if unpriced else max(pool.instance_types, key=known.__getitem__)
        each = None if unpriced else known[dearest] * HOURS_A_MONTH
        self.item(f"Pool {name}: {_span(idle, peak)} x {dearest}", each, idle, peak)

    def disks(self, name: str, pool: InstancePool, idle: int, peak: int) -> None:
        space, speed = self._monthly(DISK), self._monthly(DISK_THROUGHPUT)
        extra = (pool.throughput - FREE_THROUGHPUT) / 1024
        each = None if space is None or speed is None else space * pool.disk + speed * extra
        self.item(f"Disks of pool {name}: {pool.disk} GiB each", each, idle, peak)

    def cost(self, left_out: str) -> Cost:
        if self._prices:
            basis = (
                f"On-demand list prices for {self.region} as of {self._prices.date}, at {HOURS_A_MONTH} "
                f"hours a month. Source: {self._prices.source}."
            )
        else:
            basis = (
                f"No prices are known for {self.region}. Run `gpuyard prices {self.region}` in the project."
            )
        notes = (basis, *self._notes, f"Left out: {left_out}, taxes and discounts.")
        return Cost(tuple(self._items), tuple(dict.fromkeys(notes)))

    def _monthly(self, usage: str) -> float | None:
        price = self._prices.services.get(usage) if self._prices else None
        return price and price * (1 if usage in _BILLED_MONTHLY else HOURS_A_MONTH)


def _span(least: int, most: int) -> str:
    return str(most) if least == most else f"{least} to {most}"
