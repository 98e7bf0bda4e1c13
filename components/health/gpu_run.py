"""Wait for a pool's GPUs, run the check's Job on one, and say why if it does not pass."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ...config.pools import GPU_RESOURCE, Pool
from ...config.problems import Failure
from ..kube import Kube, Object, is_finished, is_true, label_selector, wait_for
from .causes import allocatable_gpus, known_cause, last_warning, likely_cause
from .diagnosis import NODES, Diagnosis
from .placement import gpu_resource

BUSY = "not run: every GPU is in use"


class CheckFailure(Failure):
    def __init__(self, pool: str, cause: str) -> None:
        super().__init__(f"The GPU check failed on pool {pool}. {cause}")
        self.cause = cause


def checked_resource(job: Object) -> str:
    return gpu_resource(job["spec"]["template"]["spec"]) or GPU_RESOURCE


@dataclass(frozen=True)
class PoolCheck:
    kube: Kube
    pool: str
    # How many nodes must advertise how many GPUs.
    nodes: int
    gpus: int
    job: Object
    # The cluster's pools, where the caller has them. They make a cause more exact.
    pools: Sequence[Pool] = ()
    # After this many seconds, a fault that waiting rarely cures ends the check early.
    patience: float = float("inf")

    def run(self, seconds: float) -> str:
        """The probe's verdict. Raises `Failure` with the likely cause."""
        deadline = time.monotonic() + seconds
        if not wait_for(lambda: len(self._equipped()) >= self.nodes, seconds):
            raise CheckFailure(self.pool, self._shortfall())
        # People's jobs are no fault, and a pending check could wake a node that costs money.
        if not any(
            self._diagnosis.free_gpus(node, checked_resource(self.job)) > 0 for node in self._equipped()
        ):
            return BUSY
        return self.run_job(max(deadline - time.monotonic(), min(seconds, 120)))

    def run_job(self, seconds: float) -> str:
        """Like `run`, whether or not the pool has a node."""
        jobs = f"/apis/batch/v1/namespaces/{self.job['metadata']['namespace']}/jobs"
        job = self.kube.create(jobs, self.job)
        try:
            impatient_at = time.monotonic() + self.patience
            wait_for(lambda: self._is_over(job, time.monotonic() > impatient_at), seconds)
            pod = self._pod_of(job)
            if pod and pod["status"]["phase"] == "Succeeded":
                ended = pod["status"]["containerStatuses"][0]["state"]["terminated"]
                return str(ended.get("message") or "passed")
            raise CheckFailure(self.pool, self._cause(job))
        finally:
            self.kube.delete(f"{jobs}/{job['metadata']['name']}")

    @property
    def _diagnosis(self) -> Diagnosis:
        return Diagnosis(self.kube, self.pools)

    @property
    def _selector(self) -> str:
        return label_selector(self.job["spec"]["template"]["spec"]["nodeSelector"])

    def _members(self) -> list[Object]:
        return self.kube.items(NODES, labelSelector=self._selector)

    def _is_equipped(self, node: Object) -> bool:
        return is_true(node, "Ready") and allocatable_gpus(node) >= self.gpus

    def _equipped(self) -> list[Object]:
        return list(filter(self._is_equipped, self._members()))

    def _shortfall(self) -> str:
        members = self._members()
        for node in members:
            if not self._is_equipped(node):
                return self._diagnosis.of_node(node, self.gpus)
        return (
            f"{len(members)} of its {self.nodes} nodes have the labels {self._selector}. "
            "Compare them with `kubectl get nodes --show-labels`."
        )

    def _pod_of(self, job: Object) -> Object | None:
        path = f"/api/v1/namespaces/{job['metadata']['namespace']}/pods"
        pods = self.kube.items(path, labelSelector=f"batch.kubernetes.io/job-name={job['metadata']['name']}")
        return pods[0] if pods else None

    def _is_over(self, job: Object, impatient: bool) -> bool:
        if (pod := self._pod_of(job)) and is_finished(pod):
            return True
        if not impatient:
            return False
        cause = self._cause(job)
        return bool(known_cause(cause)) or "does not tolerate" in cause

    def _cause(self, job: Object) -> str:
        pod = self._pod_of(job)
        if pod is None:
            return likely_cause(last_warning(self._diagnosis.events(job)) or "Its Job made no pod")
        members = [] if pod["spec"].get("nodeName") else self._members()
        # A node came for the pod, and never got its GPUs.
        if members and not any(map(self._is_equipped, members)):
            return self._diagnosis.of_node(members[0], self.gpus)
        return self._diagnosis.of_pod(pod)
