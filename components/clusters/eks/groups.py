"""How a pool is divided into managed node groups.

An Auto Scaling group of several zones ends nodes, busy or not, to even them out. So a GPU pool has a group
in each zone. They share its `max`, which only AWS's own bounds can make sure of.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ....config.aws.eks_pools import EksPool
from .live import GROUP_SEPARATOR, Live, LiveGroup


@dataclass(frozen=True)
class Group:
    # The pool's name for its first group, which holds its `min`. Others add the letter of their zone.
    key: str
    zones: tuple[str, ...]
    min: int
    max: int


def divide(name: str, pool: EksPool, offered: tuple[str, ...], live: Live) -> list[Group]:
    """A pool's groups. New subnets replace a group, so one that runs keeps its zones."""
    least, most = pool.size
    if pool.zone:
        return [Group(name, (pool.zone,), least, most)]
    running = {
        key: group
        for key, group in live.groups_of(name).items()
        if group.instance_types == pool.instance_types
    }
    first = running.get(name)
    kept = first.chosen_zones if first and not first.failed else ()
    if not pool.efa and not pool.has_group_per_zone(spans_zones=len(kept) > 1):
        rejoined = pool.group_per_zone is False and len(running) > 1
        return [Group(name, kept if kept and not rejoined else offered, least, most)]
    home = kept[0] if len(kept) == 1 else _first_zone(name, offered, running)
    zones = {name: home}
    if not pool.efa:
        used = {zone for key, group in running.items() if key != name for zone in group.chosen_zones}
        zones |= {_key(name, zone): zone for zone in sorted({*offered, *used} - {home})}
    # A group of several zones is being replaced, so its `max` is nobody's share.
    shares = _shares(least, most, [running.get(key) if len(kept) < 2 else None for key in zones])
    return [
        Group(key, (zone,), least if key == name else 0, share)
        for (key, zone), share in zip(zones.items(), shares, strict=True)
        if share
    ]


def _key(name: str, zone: str) -> str:
    return f"{name}{GROUP_SEPARATOR}{zone[-1]}"


def _first_zone(name: str, offered: tuple[str, ...], running: dict[str, LiveGroup]) -> str:
    """After a failed start, which most often means no capacity, the next zone whose group has no node."""
    tried = running[name].chosen_zones if name in running and running[name].failed else ()
    in_turn = sorted(offered, key=lambda zone: (zone <= max(tried, default=""), zone))
    idle = [zone for zone in in_turn if not ((group := running.get(_key(name, zone))) and group.desired)]
    return (idle or in_turn)[0]


def _shares(least: int, most: int, running: Sequence[LiveGroup | None]) -> list[int]:
    """Each group's `max`. They move as little as they can, and shrink where there are no nodes to end."""
    places = range(len(running))
    floors = [max(least, 1), *(0 for _ in running[1:])]
    shares = [max(group.max if group else 0, floor) for group, floor in zip(running, floors, strict=True)]
    nodes = [group.desired if group else 0 for group in running]
    while sum(shares) < most:
        shares[min(places, key=lambda at: shares[at] - (0 if at else least))] += 1
    while sum(shares) > most:
        spare = [at for at in places if shares[at] > floors[at]]
        shares[max(spare, key=lambda at: (shares[at] - nodes[at], at))] -= 1
    return shares
