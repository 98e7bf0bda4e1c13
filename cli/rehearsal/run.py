"""A rehearsal from start to end."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...components.addons.ray import spec as ray
from ...components.kube import Object
from ...components.sandbox.nodes import DEFAULT_CPUS, DEFAULT_GIB
from ...config.problems import key_name
from .. import toolchain
from ..toolchain import say
from .casting import Casting
from .report import Report
from .script import Script
from .seating import Seating
from .stage import throwaway

ADDONS, RAY_WORKERS, MANIFESTS = "Add-ons", "Ray workers", "Your manifests"
# Kinds of the add-ons whose pods an operator would make.
OPERATED = {"Prometheus": "prometheuses", "Alertmanager": "alertmanagers"}


@dataclass(frozen=True)
class Rehearsal:
    script: Script
    manifests: list[Object]
    namespace: str
    seconds: float

    def run(self) -> Report:
        stack = self.script.stack
        toolchain.set_up()
        with throwaway() as stage:
            say(f"Starting a sandbox with the pools {', '.join(pool.name for pool in stack.layout)}.")
            stage.build(self.script)
            seating = Seating(stage.plane, stack.layout)
            say("Deploying the add-ons.")
            left_out = stage.deploy(self.seconds, lambda: seating.excuse_stuck_hooks(ADDONS))
            self._place(seating, ADDONS, list(self._operated(seating)))
            self._try_workers(seating)
            podless = self._place(seating, MANIFESTS, self.manifests).podless if self.manifests else []
            say("Removing the sandbox.")
        return Report(stack, seating.seats, seating.nodes_used, left_out, list(self._notes(podless)))

    def _place(self, seating: Seating, group: str, objects: list[Object]) -> Casting:
        say(f"Waiting for the scheduler: {group}.")
        casting = Casting(seating.kube, group, self.namespace)
        for obj in objects:
            casting.add(obj, validate=group == MANIFESTS)
        seating.note(group, count_nodes=group != RAY_WORKERS)
        seating.seats += casting.refused
        return casting

    def _operated(self, seating: Seating) -> Iterator[Object]:
        if self.script.stack.ray.enabled:
            yield self._ray_cluster(without="workerGroupSpecs")
        for kind, plural in OPERATED.items():
            for obj in seating.kube.items(f"/apis/monitoring.coreos.com/v1/{plural}"):
                yield obj | {"kind": kind}

    def _try_workers(self, seating: Seating) -> None:
        """One of each group. They make way again, as idle workers do."""
        if self.script.stack.ray.enabled:
            workers = self._ray_cluster(without="headGroupSpec")
            workers["spec"]["enableInTreeAutoscaling"] = False
            self._place(seating, RAY_WORKERS, [workers]).withdraw()

    def _ray_cluster(self, without: str) -> Object:
        stack = self.script.stack
        spec = ray.ray_cluster_spec(stack.ray, stack.layout, self.script.gpu.runtime_class)
        del spec[without]
        return {
            "kind": "RayCluster",
            "metadata": {"name": ray.NAME, "namespace": ray.NAMESPACE},
            "spec": spec,
        }

    def _notes(self, podless: list[str]) -> Iterator[str]:
        stack = self.script.stack
        yield "Pods were scheduled, not executed, and no webhook added a sidecar to any."
        if stack.cluster.target != "sandbox":
            yield "The cluster's own pods, such as DNS, the pod network and the autoscaler, were not there."
        if stack.gpu_pools and self.manifests and not stack.cluster.makes_nodes:
            yield "Pods that ask for a GPU were given a toleration for its taint. Your cluster may not do so."
        if stack.gpu_pools and stack.gpu.stack == "operator":
            yield "GPU Operator did not run, so its driver, toolkit and plugin pods were not there."
        if unsized := [pool.name for pool in stack.layout if not (pool.cpus and pool.memory_gib)]:
            yield (
                f"The size of the nodes of {', '.join(unsized)} is a guess: {DEFAULT_CPUS} CPUs and "
                f"{DEFAULT_GIB} GiB, for each card if they have any. Give `cpus` and `memoryGiB`."
            )
        if self.script.secrets:
            yield f"A placeholder stood for each secret: {', '.join(map(key_name, self.script.secrets))}."
        if podless:
            yield f"These were accepted, and have no pod of their own: {', '.join(podless)}."
