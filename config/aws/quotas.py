"""EC2's quotas, which count vCPUs by region, kind of instance and way of paying."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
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
    # The nodes that `up` itself starts.
    least: int = 0


@dataclass(frozen=True)
class Need:
    code: str
    title: str
    # By pool: the vCPUs of one node, and the most nodes.
    pools: dict[str, tuple[int, int]]
    # By pool, the vCPUs that it cannot do without.
    least: dict[str, int] = field(default_factory=dict)

    @property
    def cpus(self) -> int:
        return sum(cpus * nodes for cpus, nodes in self.pools.values())

    def shortfall(self, quota: float, region: str) -> str | None:
        if quota >= self.cpus:
            return None
        stuck = [name for name, (cpus, _) in self.pools.items() if cpus > quota]
        effect = f"No node of {', '.join(stuck)} can start" if stuck else "Not every node can start"
        needed = f"the stack needs {self.cpus} at its peak, for {', '.join(self.pools)}"
        return self._message(quota, region, f"{needed}. {effect}")

    def refusal(self, quota: float, region: str) -> str | None:
        """Why `up` cannot start the nodes that the pools must have, if it cannot."""
        least = sum(self.least.values())
        needed = f"`up` would start {least}, for {', '.join(self.least)}. Ask for fewer nodes meanwhile"
        return self._message(quota, region, needed) if quota < least else None

    def _message(self, quota: float, region: str, fault: str) -> str:
        return (
            f"The account's quota for {self.title} instances ({self.code}) is {quota:g} vCPUs in {region}, "
            f"and {fault}. Raise it: aws service-quotas request-service-quota-increase --service-code ec2 "
            f"--quota-code {self.code} --desired-value {self.cpus} --region {region}"
        )


def needs(demands: Iterable[Demand]) -> list[Need]:
    """A type of unknown size counts as one vCPU, so that a quota of zero is still noticed."""
    found: dict[str, Need] = {}
    for name, pool, nodes, spot, least in demands:
        known = pool.known_types
        for title, families, on_demand_code, spot_code in _KINDS:
            types = [kind for kind in pool.instance_types if re.match(families, kind)]
            if types:
                code, paying = (spot_code, "spot") if spot else (on_demand_code, "on-demand")
                sizes = [known[kind].cpus if kind in known else pool.cpus or 1 for kind in types]
                need = found.setdefault(code, Need(code, f"{paying} {title}", {}))
                need.pools[name] = (max(sizes), nodes)
                # A pool with types under another quota can start on those.
                if least and len(types) == len(pool.instance_types):
                    need.least[name] = min(sizes) * least
    return list(found.values())
