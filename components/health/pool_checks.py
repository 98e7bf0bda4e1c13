"""The checks that run a pod on a pool: CUDA, and the way up from zero and back."""

import time
from dataclasses import dataclass

from ...config.pools import Pool
from ...config.problems import Failure
from ..checks import Concern, OnlyScheduled, Skipped, listed
from ..deployed import Deployed
from ..kube import Object, is_true, wait_for
from ..sandbox.simulator.kubelets import MESSAGE as NOT_EXECUTED
from .causes import allocatable_gpus
from .diagnosis import Diagnosis
from .gpu_job import check_job
from .gpu_run import BUSY, CheckFailure, PoolCheck

PATIENCE_SECONDS = 45


@dataclass(frozen=True)
class PoolChecks:
    stack: Deployed

    def cuda(self, pool: Pool, seconds: float) -> str:
        nodes = self.stack.nodes_of(pool)
        if not nodes:
            raise Skipped("the pool has no node" + ("" if pool.min else "; --scale wakes it"))
        if not any(is_true(node, "Ready") and allocatable_gpus(node) for node in nodes):
            raise Skipped("no node of the pool is Ready with a GPU")
        try:
            verdict = self._check(pool, 1, PATIENCE_SECONDS).run(seconds)
        except CheckFailure as failure:
            raise Failure(failure.cause) from None
        if verdict == BUSY:
            full = f", and the pool is at its maximum of {pool.max}" if len(nodes) >= pool.max else ""
            raise Skipped(f"every GPU is in use{full}")
        if verdict == NOT_EXECUTED:
            raise OnlyScheduled("its pod got a simulated GPU; no kernel ran")
        return verdict

    def wake(self, pool: Pool, seconds: float) -> str:
        """A new node is tainted and lacks its runtime for a while, so no fault ends this early."""
        start = time.monotonic()
        try:
            verdict = self._check(pool, pool.gpu.allocatable if pool.gpu else 0, seconds).run_job(seconds)
        except CheckFailure as failure:
            raise Failure(failure.cause) from None
        took = f"{time.monotonic() - start:.0f} s from zero"
        if verdict == NOT_EXECUTED:
            raise OnlyScheduled(f"{took} to a placed pod, on a simulated node")
        return f"{took} to a finished pod: {verdict}"

    def empties(self, pool: Pool, seconds: float) -> str:
        start = time.monotonic()
        if wait_for(lambda: not self.stack.nodes_of(pool), seconds, 2):
            return f"back to zero in {time.monotonic() - start:.0f} s"
        diagnosis = Diagnosis(self.stack.kube)
        pods = [pod for node in self.stack.nodes_of(pool) for pod in diagnosis.pods_on(node)]
        fact = f"It still has a node after {seconds:.0f} s"
        if holders := [
            f"{p['metadata']['namespace']}/{p['metadata']['name']}" for p in pods if _holds_node(p)
        ]:
            raise Concern(f"{fact}, for these pods:\n{listed(holders)}")
        raise Failure(f"{fact}, with nothing to do. That node costs money: see the autoscaler's log.")

    def _check(self, pool: Pool, gpus: int, patience: float) -> PoolCheck:
        job = check_job(pool, self.stack.namespace, self.stack.check_image, self.stack.runtime_class(pool))
        return PoolCheck(self.stack.kube, pool.name, 1, gpus, job, self.stack.pools, patience)


def _holds_node(pod: Object) -> bool:
    return all(
        owner["kind"] not in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", [])
    )
