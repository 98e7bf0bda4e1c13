"""Which checks a stack gets, and in which order."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ...components.addon import Addon
from ...components.checks import Check, progress
from ...components.health import cluster_checks
from ...components.health.pool_checks import PoolChecks
from ...components.kube import KubeError, wait_for
from ...components.machine import interrupts
from ...components.registry import addons_of
from ...config.pools import Pool
from ...config.problems import Failure
from ..deployed import Deployed
from ..findings import Finding, Findings, Status, attempt

NAMESPACES = "/api/v1/namespaces"


@dataclass(frozen=True)
class Verification:
    stack: Deployed
    pools: Sequence[Pool]
    findings: Findings
    # None unless empty pools are to be woken.
    scale_seconds: float | None

    def run(self) -> None:
        self.findings.run([Check("API server", partial(cluster_checks.reachable, self.stack))])
        if not self.findings.ok:
            return
        self.findings.run(self._looks())
        with self._namespace() as namespace:
            pool_checks = PoolChecks(
                replace(
                    self.stack,
                    namespace=namespace,
                    may_scale=bool(self.scale_seconds),
                    only_pools=frozenset(pool.name for pool in self.pools),
                )
            )
            empty = [pool for pool in self.pools if not pool.min and not self.stack.nodes_of(pool)]
            self.findings.run(self._pool_checks(pool_checks, empty))
            # On this thread, so that Ctrl-C stops the job. While the pools are awake, so that it wakes none.
            for check in (check for kind in self._addons for check in kind.checks(pool_checks.stack)):
                progress(check.name)
                self.findings.add(attempt(check))
        self._see_back_to_zero(pool_checks, empty)
        for key in sorted({*self.stack.outputs.get("addons", ())} - {kind.key for kind in self._addons}):
            unknown = "only your program knows this add-on. Name it in gpuyard:addons to have its checks run"
            self.findings.add(Finding(key, Status.SKIPPED, unknown, 0))

    @cached_property
    def _addons(self) -> list[type[Addon]]:
        """Those that are deployed. Release 0.1.0 did not list them, and its own go by their outputs."""
        keys = self.stack.outputs.get("addons")
        if keys is None:
            return addons_of(None)
        return [kind for kind in addons_of(self.stack.settings) if kind.key in keys]

    def _looks(self) -> Iterator[Check]:
        yield Check("nodes", partial(cluster_checks.nodes_ready, self.stack, self.pools))
        for pool in self.pools:
            if pool.gpu:
                yield Check(
                    f"GPUs of {pool.name}", partial(cluster_checks.gpus_as_declared, self.stack, pool)
                )
        yield Check("pods", partial(cluster_checks.pods_running, self.stack, self._addons))

    def _pool_checks(self, pool_checks: PoolChecks, empty: list[Pool]) -> Iterator[Check]:
        for pool in self.pools:
            if pool in empty and self.scale_seconds:
                yield Check(f"{pool.name} wakes", partial(pool_checks.wake, pool, self.scale_seconds))
            elif pool.gpu:
                yield Check(f"CUDA on {pool.name}", partial(pool_checks.cuda, pool, self.stack.seconds))

    def _see_back_to_zero(self, pool_checks: PoolChecks, empty: list[Pool]) -> None:
        """A node that came and failed its check costs as much as one that passed."""
        if not self.scale_seconds:
            return
        failed = {finding.name for finding in self.findings.found if finding.status == Status.FAILED}
        self.findings.run(
            Check(f"{pool.name} empties", partial(pool_checks.empties, pool, self.scale_seconds))
            for pool in empty
            if f"{pool.name} wakes" not in failed or self.stack.nodes_of(pool)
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
