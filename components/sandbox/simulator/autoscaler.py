"""Keep each pool between its `min` and `max`.

A pool grows by a node when a pod cannot be placed. Whether the pod fits that node is left to the real
scheduler: if the node stays empty, the pod does not wake that pool again.
"""

import time
from collections import defaultdict
from itertools import islice

from ...kube import Kube, Object, condition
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
            size = len(members[pool]) + self._growth(pool, template, members[pool], waiting)
            self._resize(pool, template, members[pool], min(max(size, template["min"]), template["max"]))

    def _note_times(
        self, members: dict[str, dict[str, Object]], pods: list[Object], waiting: list[Object]
    ) -> None:
        now = time.monotonic()
        busy = {pod["spec"].get("nodeName") for pod in pods if _holds_node(pod)}
        empty = [name for pool in members.values() for name in pool if name not in busy]
        self._empty_since = {name: self._empty_since.get(name, now) for name in empty}
        self._waiting_since = {_uid(pod): self._waiting_since.get(_uid(pod), now) for pod in waiting}

    def _growth(self, pool: str, template: Object, members: dict[str, Object], waiting: list[Object]) -> int:
        now, mark = time.monotonic(), pool + shape(template)
        coming = (node for node in pool_nodes(pool, template) if node["metadata"]["name"] not in members)
        # A node that has just come for a pod counts too: the scheduler has yet to judge it.
        empty = [node for name, node in members.items() if name in self._empty_since]
        offers = [node["metadata"]["labels"].items() for node in [*empty, *islice(coming, 1)]]
        hopeful = [
            _uid(pod)
            for pod in waiting
            if any(pod["spec"].get("nodeSelector", {}).items() <= labels for labels in offers)
            and (_uid(pod), mark) not in self._misfits
        ]
        empty_for = [now - self._empty_since[name] for name in members if name in self._empty_since]
        if not empty_for:
            return 1 if hopeful else 0
        self._misfits |= {
            (uid, mark)
            for uid in hopeful
            if min(max(empty_for), now - self._waiting_since[uid]) > SETTLE_SECONDS
        }
        return -1 if max(empty_for) > IDLE_SECONDS and not hopeful else 0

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
                self._kube.apply(f"/api/v1/nodes/{name}", node)
                self._kube.apply(f"/api/v1/nodes/{name}/status", node_status(template))
        # The pool no longer has a node of that name. Another comes in its place.
        for name in stale:
            self._kube.delete(f"/api/v1/nodes/{name}")


def _uid(pod: Object) -> str:
    return str(pod["metadata"]["uid"])


def _holds_node(pod: Object) -> bool:
    owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])}
    return "DaemonSet" not in owners and pod["status"].get("phase") not in ("Succeeded", "Failed")
