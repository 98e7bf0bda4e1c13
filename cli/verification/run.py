"""Which checks a stack gets, and in which order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ...components.checks import Check
from ...components.kube import KubeError, wait_for
from ...config.pools import Pool
from ...config.problems import Failure
from .. import interrupts
from ..deployed import Deployed
from ..findings import Findings, Status, attempt
from ..toolchain import say
from . import cluster, kubeflow, ray
from .pools import PoolTrials

NAMESPACES = "/api/v1/namespaces"


@dataclass(frozen=True)
class Verification:
    stack: Deployed
    pools: Sequence[Pool]
    findings: Findings
    seconds: float
    # None unless empty pools are to be woken.
    scale_seconds: float | None

    def run(self) -> None:
        self.findings.run([Check("API server", partial(cluster.reachable, self.stack))])
        if not self.findings.ok:
            return
        self.findings.run(self._looks())
        with self._namespace() as namespace:
            trials = PoolTrials(self.stack, namespace)
            empty = [pool for pool in self.pools if not pool.min and not cluster.members(self.stack, pool)]
            self.findings.run(self._trials(trials, empty))
            # On this thread, so that Ctrl-C stops the job. While the pools are awake, so that it wakes none.
            for check in self._pages():
                say(f"{'...':9} {check.name}")
                self.findings.add(attempt(check))
        self._see_back_to_zero(trials, empty)

    def _looks(self) -> Iterator[Check]:
        yield Check("nodes", partial(cluster.nodes_ready, self.stack, self.pools))
        for pool in self.pools:
            if pool.gpu:
                yield Check(f"GPUs of {pool.name}", partial(cluster.gpus_as_declared, self.stack, pool))
        yield Check("pods", partial(cluster.pods_running, self.stack, self.seconds))

    def _trials(self, trials: PoolTrials, empty: list[Pool]) -> Iterator[Check]:
        for pool in self.pools:
            if pool in empty and self.scale_seconds:
                yield Check(f"{pool.name} wakes", partial(trials.wake, pool, self.scale_seconds))
            elif pool.gpu:
                yield Check(f"CUDA on {pool.name}", partial(trials.cuda, pool, self.seconds))

    def _pages(self) -> Iterator[Check]:
        if "ray" in self.stack.endpoints:
            yield Check("Ray job", partial(ray.run_job, self.stack, self.seconds))
        if "kubeflow" in self.stack.endpoints:
            yield Check("Kubeflow login", partial(kubeflow.login_page, self.stack))

    def _see_back_to_zero(self, trials: PoolTrials, empty: list[Pool]) -> None:
        """A node that came and failed its check costs as much as one that passed."""
        if not self.scale_seconds:
            return
        failed = {finding.name for finding in self.findings.found if finding.status == Status.FAILED}
        self.findings.run(
            Check(f"{pool.name} empties", partial(trials.empties, pool, self.scale_seconds))
            for pool in empty
            if f"{pool.name} wakes" not in failed or cluster.members(self.stack, pool)
        )

    @contextmanager
    def _namespace(self) -> Iterator[str]:
        """One of this run's own. Deleting it takes every Job with it, whichever thread made it."""
        kube = self.stack.kube
        name = kube.create(NAMESPACES, {"metadata": {"generateName": "gpuyard-verify-"}})["metadata"]["name"]
        try:
            wait_for(lambda: kube.get(f"{NAMESPACES}/{name}/serviceaccounts/default"), 60)
            yield name
        finally:
            with interrupts.held_off():
                try:
                    kube.delete(f"{NAMESPACES}/{name}")
                except KubeError as error:
                    raise Failure(f"{error}\nClean up with `kubectl delete namespace {name}`.") from None
