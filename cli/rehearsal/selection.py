"""How users' pods choose nodes, where a sandbox's nodes would answer otherwise than the real ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...components.health.placement import in_pool, requested, required_terms, why_unplaced
from ...components.kube import Object
from ...components.sandbox import nodes as simulated
from ...config.nodes import HOSTNAME_LABEL, Node
from ...config.pools import Pool
from ...config.problems import Failure

_ANY_NODE = {"key": HOSTNAME_LABEL, "operator": "Exists"}
_ABSENCE = ("NotIn", "DoesNotExist")


@dataclass(frozen=True)
class Selection:
    pools: Sequence[Pool]
    # By pool.
    nodes: Mapping[str, Sequence[Node]]
    # The prefixes of labels that only some of are known.
    discovered: tuple[str, ...]

    def adapt(self, spec: Object) -> Iterator[str]:
        """Edit a pod's spec so that the sandbox's scheduler can judge it, and yield warnings."""
        if name := spec.pop("nodeName", None):
            # The scheduler would be passed over, and nothing would ask whether the node has the room.
            spec["nodeSelector"] = spec.get("nodeSelector", {}) | {HOSTNAME_LABEL: name}
            spec.setdefault("tolerations", []).append({"operator": "Exists", "effect": "NoSchedule"})
        selector, rules = spec.get("nodeSelector", {}), _rules(spec)
        name = selector.get(HOSTNAME_LABEL)
        if name and all(name != node["metadata"]["name"] for node in self._samples):
            cure = "Select its pool, or give that host a `nodeName`."
            raise Failure(f"It names the node {name}, and the stack does not. {cure}")
        known = {key for node in self._samples for key in node["metadata"]["labels"]}
        for key in sorted({*selector, *(rule["key"] for rule in rules)}):
            if key in known or not key.startswith(self.discovered):
                yield from self._not_counted_on(key)
                continue
            yield f"Only a running node tells its label {key}, so every node was taken to match."
            selector.pop(key, None)
            for rule in (rule for rule in rules if rule["key"] == key):
                rule.clear()
                rule |= _ANY_NODE

    def why_nowhere(self, spec: Object) -> str | None:
        """Why such a pod would fit no node even if all were empty."""
        return why_unplaced({"spec": _tolerant(spec)}, self._samples, self.pools, [])

    def pools_for(self, spec: Object) -> list[Pool]:
        """The pools that the scheduler may choose for such a pod."""
        pod = {"spec": _tolerant(spec)}
        return [
            pool
            for pool in self.pools
            if not why_unplaced(pod, [node for node in self._samples if in_pool(pool, node)], [pool], [])
        ]

    def _not_counted_on(self, key: str) -> Iterator[str]:
        asleep = [
            pool.name for pool in self.pools if not pool.min and key in self.nodes[pool.name][0].discovered
        ]
        if asleep:
            yield (
                f"It selects {key}, which an autoscaler does not know of an empty pool, so it would wait for "
                f"ever while {', '.join(asleep)} has no node. Select the pool's own labels."
            )

    @cached_property
    def _samples(self) -> list[Object]:
        """A Node object for each kind of node that a pool may have."""
        templates = simulated.describe(self.pools, nodes_of=lambda pool: self.nodes[pool.name])["pools"]
        return [
            node | {"status": simulated.node_status(template)["status"]}
            for pool, template in templates.items()
            for node, _ in zip(simulated.pool_nodes(pool, template), range(template["max"]), strict=False)
        ]


def _tolerant(spec: Object) -> Object:
    """With the tolerations that admission gives a pod for the devices that it asks for."""
    given = [
        {"key": name, "operator": "Exists", "effect": "NoSchedule"} for name in requested(spec) if "/" in name
    ]
    return spec | {"tolerations": [*spec.get("tolerations", []), *given]}


def _rules(spec: Object) -> list[Object]:
    """The expressions of the required node affinity that need a label to be there."""
    return [
        rule
        for term in required_terms(spec)
        for rule in term.get("matchExpressions", [])
        if rule["operator"] not in _ABSENCE
    ]
