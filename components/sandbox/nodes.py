"""Node objects shaped like a pool's machines."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle

from ...config.nodes import HOSTNAME_LABEL, Node
from ...config.pool_settings import MAX_NODES
from ...config.pools import Pool
from ..kube import Object

# On every simulated node, with the name of its pool.
SIMULATED = "gpuyard.io/simulated"
# On a node, with any value: the simulator leaves the node and its pods alone.
PAUSED = "gpuyard.io/simulator-paused"
SHAPE = "gpuyard.io/shape"


def describe(
    pools: Iterable[Pool],
    pod_start_seconds: float = 0,
    nodes_of: Callable[[Pool], Sequence[Node]] = lambda pool: [Node.of(pool)],
) -> Object:
    """What the simulator works from."""
    templates = {pool.name: _template(pool, nodes_of(pool)) for pool in pools}
    return {"podStartSeconds": pod_start_seconds, "pools": templates}


def _template(pool: Pool, nodes: Sequence[Node]) -> Object:
    labels = [{**node.discovered, **node.labels} for node in nodes]
    return {
        "min": pool.min,
        "max": pool.max,
        "labels": labels[0],
        # Each node's name or "" (Pulumi drops a None), and the labels in which it differs from the first.
        "nodes": [
            {"name": node.name or "", "labels": dict(own.items() - labels[0].items())}
            for node, own in zip(nodes, labels, strict=True)
        ],
        "taints": [
            taint.model_dump(exclude_defaults=True) | {"effect": taint.effect} for taint in pool.taints
        ],
        "capacity": nodes[0].allocatable,
        "allocatable": nodes[0].allocatable,
    }


def shape(template: Object) -> str:
    return hashlib.sha256(json.dumps(template, sort_keys=True).encode()).hexdigest()[:12]


def node_name(pool: str, index: int) -> str:
    return f"{pool}.{index}.sandbox"


def pool_nodes(pool: str, template: Object) -> Iterator[Object]:
    """The nodes that a pool may have, in the order that they come."""
    kinds = template.get("nodes") or [{"name": "", "labels": {}}]
    for index, kind in zip(range(1, MAX_NODES + 1), cycle(kinds), strict=False):
        name = (index <= len(kinds) and kind["name"]) or node_name(pool, index)
        labels = template["labels"] | kind["labels"] | {HOSTNAME_LABEL: name}
        yield {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels, "annotations": {SIMULATED: pool}},
            "spec": {"taints": template["taints"]},
        }


def node_status(template: Object) -> Object:
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "message": "No kubelet runs here."}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        # Set with the status, so that a node which has its shape is complete.
        "metadata": {"annotations": {SHAPE: shape(template)}},
        "status": {
            "capacity": template["capacity"],
            "allocatable": template["allocatable"],
            "conditions": [ready],
            "nodeInfo": {"kubeletVersion": "simulated", "operatingSystem": "linux"},
        },
    }


def annotations(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}
