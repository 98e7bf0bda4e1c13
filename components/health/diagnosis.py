"""Ask a live cluster what is wrong with a pod or a node."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...config.pools import GPU_RESOURCE, Pool
from ..kube import Kube, Object
from . import causes
from .placement import is_unplaced, requested, scheduler_reason, why_unplaced

NODES, PODS = "/api/v1/nodes", "/api/v1/pods"
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


@dataclass(frozen=True)
class Diagnosis:
    kube: Kube
    pools: Sequence[Pool] = ()

    def of_pod(self, pod: Object) -> str:
        """Why a pod waits, or why it failed."""
        events = self.events(pod)
        if not is_unplaced(pod):
            return causes.likely_cause(causes.pod_symptom(pod, events))
        refusals = [event["message"] for event in events if event.get("reason") in _AUTOSCALER_REFUSALS]
        parts = [self.why_unplaced(pod), f"The scheduler says: {scheduler_reason(pod)}"]
        parts += [f"The autoscaler says: {message}" for message in refusals[-1:]]
        return " ".join(filter(None, parts))

    def why_unplaced(self, pod: Object) -> str | None:
        claims = self.kube.items(f"/api/v1/namespaces/{pod['metadata']['namespace']}/persistentvolumeclaims")
        return why_unplaced(pod, self.kube.items(NODES), self.pools, claims)

    def of_node(self, node: Object, wanted: int) -> str:
        """Why a node advertises another number of GPUs than its pool declares."""
        if cause := causes.not_ready(node):
            return cause
        found = causes.allocatable_gpus(node)
        fact = f"Node {node['metadata']['name']} advertises {found} of {wanted} GPUs."
        if found:
            return f"{fact} Compare the pool's `gpu` settings with `nvidia-smi -L` on the node."
        pod = next(filter(causes.is_plugin, self.pods_on(node)), None)
        if pod is None:
            return f"{fact} {causes.missing_plugin(node, self.kube.items('/apis/apps/v1/daemonsets'))}"
        logs = f"kubectl -n {pod['metadata']['namespace']} logs {pod['metadata']['name']} --all-containers"
        if all(each["ready"] for each in pod["status"].get("containerStatuses") or [{"ready": False}]):
            return f"{fact} Its device plugin finds no card: the driver or toolkit is missing. See `{logs}`."
        return f"{fact} Its device plugin does not run: {self.of_pod(pod)} See `{logs}`."

    def free_gpus(self, node: Object, resource: str = GPU_RESOURCE) -> int:
        used = sum(requested(pod["spec"]).get(resource, 0) for pod in self.pods_on(node))
        return int(node.get("status", {}).get("allocatable", {}).get(resource, 0)) - int(used)

    def pods_on(self, node: Object) -> list[Object]:
        return self.kube.items(PODS, fieldSelector=f"spec.nodeName={node['metadata']['name']},{UNFINISHED}")

    def events(self, obj: Object) -> list[Object]:
        path = f"/api/v1/namespaces/{obj['metadata']['namespace']}/events"
        return self.kube.items(path, fieldSelector=f"involvedObject.uid={obj['metadata']['uid']}")


# The reasons of cluster-autoscaler's events on a pod.
_AUTOSCALER_REFUSALS = ("NotTriggerScaleUp", "FailedScaleUp")
