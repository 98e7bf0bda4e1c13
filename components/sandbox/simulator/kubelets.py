"""Report pods on simulated nodes as running, and those of Jobs as finished."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address

from ...kube import STRATEGIC_PATCH, Kube, KubeError, Object
from ..nodes import PAUSED, SIMULATED, annotations
from .views import View

# From the range that is set aside for benchmarks, and routed nowhere.
FIRST_ADDRESS, ADDRESSES = ip_address("198.18.0.1"), 2**17 - 2
MESSAGE = "simulated: scheduled, not executed"


class Kubelets:
    def __init__(self, kube: Kube, nodes: View, pods: View) -> None:
        self._kube, self._nodes, self._pods = kube, nodes, pods
        self._bound_since: dict[str, float] = {}
        self._known_nodes: set[str] = set()

    def reconcile(self, start_seconds: float) -> None:
        now = time.monotonic()
        nodes = {node["metadata"]["name"]: annotations(node) for node in self._nodes.objects()}
        ours = {name for name, noted in nodes.items() if SIMULATED in noted and PAUSED not in noted}
        self._known_nodes |= ours
        gone = self._known_nodes - nodes.keys()
        bound_since = {}
        for pod in self._pods.objects():
            meta, node = pod["metadata"], pod["spec"].get("nodeName")
            path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}"
            # A pod that went away meanwhile is no reason to keep the others waiting.
            with suppress(KubeError):
                if node in gone or (node in ours and meta.get("deletionGracePeriodSeconds")):
                    self._kube.request("DELETE", path, _at_once(meta["uid"]))
                elif node in ours and pod["status"]["phase"] == "Pending":
                    since = bound_since[meta["uid"]] = self._bound_since.get(meta["uid"], now)
                    if now - since >= start_seconds:
                        self._kube.patch(f"{path}/status", {"status": _status(pod)}, STRATEGIC_PATCH)
        self._bound_since = bound_since


def _at_once(uid: str) -> Object:
    return {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}


def _status(pod: Object) -> Object:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    finished = any(owner["kind"] == "Job" for owner in pod["metadata"].get("ownerReferences", []))
    ended = {"exitCode": 0, "reason": "Completed", "message": MESSAGE, "startedAt": now, "finishedAt": now}

    def container(spec: Object, done: bool) -> Object:
        state = {"terminated": ended} if done else {"running": {"startedAt": now}}
        identity = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": 0}
        return identity | {"state": state, "ready": not finished, "started": not done}

    truths = {"Initialized": True, "ContainersReady": not finished, "Ready": not finished}
    return {
        "phase": "Succeeded" if finished else "Running",
        "startTime": now,
        "podIP": str(FIRST_ADDRESS + int(pod["metadata"]["uid"][:8], 16) % ADDRESSES),
        "conditions": [
            {"type": kind, "status": str(truth), "lastTransitionTime": now} for kind, truth in truths.items()
        ],
        "initContainerStatuses": [
            container(spec, finished or spec.get("restartPolicy") != "Always")
            for spec in pod["spec"].get("initContainers", [])
        ],
        "containerStatuses": [container(spec, finished) for spec in pod["spec"]["containers"]],
    }
