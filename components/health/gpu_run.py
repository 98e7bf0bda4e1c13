"""Wait for a pool's GPUs, run the check's Job on one, and say why if it does not pass."""

import time
from dataclasses import dataclass

from ...config.pools import GPU_RESOURCE
from ...config.problems import Failure
from ..kube import Kube, Object, is_true, label_selector, wait_for
from .causes import allocatable_gpus, last_warning, likely_cause, node_shortfall, plugin_pods, pod_symptom

BUSY = "not run: every GPU is in use"


@dataclass(frozen=True)
class PoolCheck:
    kube: Kube
    pool: str
    # How many nodes must advertise how many GPUs.
    nodes: int
    gpus: int
    job: Object

    def run(self, seconds: float) -> str:
        """The probe's verdict. Raises `Failure` with the likely cause."""
        deadline = time.monotonic() + seconds
        if not wait_for(lambda: len(self._equipped()) >= self.nodes, seconds):
            raise self._failure(self._shortfall())
        if self._all_in_use():
            return BUSY
        return self.run_job(max(deadline - time.monotonic(), min(seconds, 120)))

    def run_job(self, seconds: float) -> str:
        jobs = f"/apis/batch/v1/namespaces/{self.job['metadata']['namespace']}/jobs"
        job = self.kube.create(jobs, self.job)
        try:
            pod = wait_for(lambda: _if_ended(self._pod_of(job)), seconds)
            if pod and pod["status"]["phase"] == "Succeeded":
                return str(pod["status"]["containerStatuses"][0]["state"]["terminated"]["message"])
            raise self._failure(likely_cause(self._symptom(job)))
        finally:
            self.kube.delete(f"{jobs}/{job['metadata']['name']}")

    @property
    def _selector(self) -> str:
        return label_selector(self.job["spec"]["template"]["spec"]["nodeSelector"])

    def _members(self) -> list[Object]:
        return self.kube.items("/api/v1/nodes", labelSelector=self._selector)

    def _equipped(self) -> list[Object]:
        return [
            node for node in self._members() if is_true(node, "Ready") and allocatable_gpus(node) >= self.gpus
        ]

    def _pods_on(self, node: Object) -> list[Object]:
        fields = f"spec.nodeName={node['metadata']['name']},status.phase!=Succeeded,status.phase!=Failed"
        return self.kube.items("/api/v1/pods", fieldSelector=fields)

    def _events(self, obj: Object) -> list[Object]:
        path = f"/api/v1/namespaces/{obj['metadata']['namespace']}/events"
        return self.kube.items(path, fieldSelector=f"involvedObject.uid={obj['metadata']['uid']}")

    def _all_in_use(self) -> bool:
        """People's jobs are no fault, and a pending check could wake a node that costs money."""
        return all(
            sum(map(_gpus_of, self._pods_on(node))) >= allocatable_gpus(node) for node in self._equipped()
        )

    def _shortfall(self) -> str:
        members = self._members()
        for node in members:
            if not is_true(node, "Ready") or allocatable_gpus(node) < self.gpus:
                pods = self._pods_on(node)
                events = [event for pod in plugin_pods(pods) for event in self._events(pod)]
                return node_shortfall(node, self.gpus, pods, events)
        return (
            f"{len(members)} of its {self.nodes} nodes have the labels {self._selector}. "
            "Compare them with `kubectl get nodes --show-labels`."
        )

    def _pod_of(self, job: Object) -> Object | None:
        path = f"/api/v1/namespaces/{job['metadata']['namespace']}/pods"
        pods = self.kube.items(path, labelSelector=f"batch.kubernetes.io/job-name={job['metadata']['name']}")
        return pods[0] if pods else None

    def _symptom(self, job: Object) -> str:
        if pod := self._pod_of(job):
            return pod_symptom(pod, self._events(pod))
        return last_warning(self._events(job)) or "Its Job made no pod"

    def _failure(self, cause: str) -> Failure:
        return Failure(f"The GPU check failed on pool {self.pool}. {cause}")


def _if_ended(pod: Object | None) -> Object | None:
    return pod if pod and pod["status"]["phase"] in ("Succeeded", "Failed") else None


def _gpus_of(pod: Object) -> int:
    limits = (container.get("resources", {}).get("limits", {}) for container in pod["spec"]["containers"])
    return sum(int(limit.get(GPU_RESOURCE, 0)) for limit in limits)
