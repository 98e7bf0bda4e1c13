"""EC2's quotas, which count vCPUs by region, kind of instance and way of paying."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from .instances import InstancePool

# Each with the pattern of its families, and its on-demand and spot codes.
_KINDS = (
    ("G and VT", r"(gr?|vt)\d", "L-DB2E81BA", "L-3819A6DF"),
    ("P", r"p\d", "L-417A185B", "L-7212CCBC"),
    ("standard", r"([acdhimrtz]|im|is)\d", "L-1216C47A", "L-34B43A08"),
)


class Demand(NamedTuple):
    name: str
    pool: InstancePool
    nodes: int
    spot: bool = False


@dataclass(frozen=True)
class Need:
    code: str
    title: str
    # By pool: the vCPUs of one node, and the most nodes.
    pools: dict[str, tuple[int, int]]

    @property
    def cpus(self) -> int:
        return sum(cpus * nodes for cpus, nodes in self.pools.values())

    def shortfall(self, quota: float, region: str) -> str | None:
        if quota >= self.cpus:
            return None
        stuck = [name for name, (cpus, _) in self.pools.items() if cpus > quota]
        effect = f"No node of {', '.join(stuck)} can start" if stuck else "Not every node can start"
        return (
            f"The account's quota for {self.title} instances ({self.code}) is {quota:g} vCPUs in {region}, "
            f"and the stack needs {self.cpus} at its peak, for {', '.join(self.pools)}. {effect}. Raise it: "
            "aws service-quotas request-service-quota-increase --service-code ec2 "
            f"--quota-code {self.code} --desired-value {self.cpus} --region {region}"
        )


def needs(demands: Iterable[Demand]) -> list[Need]:
    """A type of unknown size counts as one vCPU, so that a quota of zero is still noticed."""
    found: dict[str, Need] = {}
    for name, pool, nodes, spot in demands:
        known = pool.known_types
        for title, families, on_demand_code, spot_code in _KINDS:
            types = [kind for kind in pool.instance_types if re.match(families, kind)]
            if types:
                code, paying = (spot_code, "spot") if spot else (on_demand_code, "on-demand")
                cpus = max(known[kind].cpus if kind in known else pool.cpus or 1 for kind in types)
                found.setdefault(code, Need(code, f"{paying} {title}", {})).pools[name] = (cpus, nodes)
    return list(found.values())
