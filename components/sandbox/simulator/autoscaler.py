"""Keep each pool between its `min` and `max`.

A pool grows by a node when a pod cannot be placed. Whether the pod fits that node is left to the real
scheduler: if the node stays empty, the pod does not wake that pool again.
"""

import time
from collections import defaultdict
from itertools import islice

from ...health.placement import selects
from ...kube import Kube, Object, condition, is_finished
from ..nodes import PAUSED, SHAPE, SIMULATED, annotations, node_status, pool_nodes, shape
from .views import View

# How long the scheduler gets to use an empty node, and how long an unneeded one then stays.
SETTLE_SECONDS = 3
IDLE_SECONDS = 10


class NodeAutoscaler:
    def __init__(self, kube: Kube, nodes: View, pods: View) -> None:
        self._kube, self._nodes, self._pods = kube, nodes, pods
        self._empty_since: dict[str, float] = {}
        self._waiting_since: dict[str, float] = {}
        self._misfits: set[tuple[str, str]] = set()

    def reconcile(self, pools: dict[str, Object]) -> None:
        members: dict[str, dict[str, Object]] = defaultdict(dict)
        for obj in self._nodes.objects():
            if pool := annotations(obj).get(SIMULATED):
                members[pool][obj["metadata"]["name"]] = obj
        pods = self._pods.objects()
        waiting = [pod for pod in pods if condition(pod, "PodScheduled").get("reason") == "Unschedulable"]
        self._note_times(members, pods, waiting)
        for pool in members.keys() - pools.keys():
            for name in members[pool]:
                self._kube.delete(f"/api/v1/nodes/{name}")
        for pool, template in pools.items():
            self._scale(pool, template, members[pool], waiting)

    def _note_times(
        self, members: dict[str, dict[str, Object]], pods: list[Object], waiting: list[Object]
    ) -> None:
        now = time.monotonic()
        busy = {pod["spec"].get("nodeName") for pod in pods if _holds_node(pod)}
        empty = [name for pool in members.values() for name in pool if name not in busy]
        self._empty_since = {name: self._empty_since.get(name, now) for name in empty}
        self._waiting_since = {_uid(pod): self._waiting_since.get(_uid(pod), now) for pod in waiting}

    def _scale(self, pool: str, template: Object, members: dict[str, Object], waiting: list[Object]) -> None:
        """Add the first free node that a waiting pod selects, or remove one that has long been empty."""
        now, mark = time.monotonic(), pool + shape(template)
        empty_for = {name: now - self._empty_since[name] for name in members if name in self._empty_since}
        hopeful, unserved = [pod for pod in waiting if (_uid(pod), mark) not in self._misfits], []
        for pod in hopeful:
            offers = [seconds for name, seconds in empty_for.items() if _suits(members[name], pod)]
            if not offers:
                unserved.append(pod)
            elif min(max(offers), now - self._waiting_since[_uid(pod)]) > SETTLE_SECONDS:
                self._misfits.add((_uid(pod), mark))
        # The first `max` nodes, so that each zone has its share of them and no more.
        possible = islice(pool_nodes(pool, template), template["max"] if unserved else 0)
        free = (node for node in possible if node["metadata"]["name"] not in members)
        wanted = next((node for node in free if any(_suits(node, pod) for pod in unserved)), None)
        if wanted and len(members) < template["max"]:
            self._register(wanted, template)
            return
        idle = len(unserved) == len(hopeful) and max(empty_for.values(), default=0) > IDLE_SECONDS
        self._resize(pool, template, members, min(max(len(members) - idle, template["min"]), template["max"]))

    def _resize(self, pool: str, template: Object, members: dict[str, Object], size: int) -> None:
        # Busy nodes first, and the longest empty last.
        names = sorted(members, key=lambda name: (-self._empty_since.get(name, float("inf")), name))
        for name in names[size:]:
            self._kube.delete(f"/api/v1/nodes/{name}")
        stale = {
            name
            for name in names[:size]
            if annotations(members[name]).get(SHAPE) != shape(template)
            and PAUSED not in annotations(members[name])
        }
        missing = max(size - len(names), 0)
        for node in pool_nodes(pool, template):
            if not stale and not missing:
                return
            name = node["metadata"]["name"]
            if name in stale or (missing and name not in members):
                missing -= name not in members
                stale.discard(name)
                self._register(node, template)
        # The pool no longer has a node of that name. Another comes in its place.
        for name in stale:
            self._kube.delete(f"/api/v1/nodes/{name}")

    def _register(self, node: Object, template: Object) -> None:
        path = f"/api/v1/nodes/{node['metadata']['name']}"
        self._kube.apply(path, node)
        self._kube.apply(f"{path}/status", node_status(template))


def _suits(node: Object, pod: Object) -> bool:
    return selects(pod["spec"], node["metadata"]["labels"])


def _uid(pod: Object) -> str:
    return str(pod["metadata"]["uid"])


def _holds_node(pod: Object) -> bool:
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}
    return "DaemonSet" not in owners and not is_finished(pod)
