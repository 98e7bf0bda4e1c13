"""Which zones a stack uses, and the address range of each subnet."""

from collections.abc import Collection, Iterable, Mapping
from ipaddress import IPv4Network
from typing import Annotated

from pydantic import AfterValidator

from .values import Cidr, is_private

DEFAULT_CIDR = "10.0.0.0/16"
# EKS refuses cluster subnets in these. Their names differ from one account to the next.
NO_EKS_ZONE_IDS = ("use1-az3", "usw1-az2", "cac1-az3")


def _vpc_range(cidr: str) -> str:
    if not is_private(cidr) or not 16 <= IPv4Network(cidr).prefixlen <= 20:
        raise ValueError("Give a private range between /16 and /20, such as 10.1.0.0/16.")
    return cidr


VpcCidr = Annotated[Cidr, AfterValidator(_vpc_range)]


def subnet_cidr(vpc_cidr: str, zone: str, *, public: bool) -> str:
    """By the zone's letter, so that adding a zone moves no subnet."""
    sixteenths = list(IPv4Network(vpc_cidr).subnets(prefixlen_diff=4))
    return str(sixteenths[ord(zone[-1]) - ord("a") + (8 if public else 0)])


def best_zones(zones: Iterable[str], offered: Mapping[str, Collection[str]], count: int) -> tuple[str, ...]:
    """Those that serve the most pools. `offered` has each pool's possible zones."""
    ranked = sorted(zones, key=lambda zone: (-sum(zone in possible for possible in offered.values()), zone))
    return tuple(sorted(ranked[:count]))
