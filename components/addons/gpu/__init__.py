"""NVIDIA's device plugin or GPU Operator, and the check that the GPUs then work."""

from __future__ import annotations

from collections.abc import Iterator

import pulumi

from ....config import Stack
from ....config.pins import charts
from ...addon import Addon
from ...artifacts import Artifact, ContainerImage
from ...cluster import Bundled
from ...health.all_reduce import all_reduce_checks, can_span_nodes, torch_image
from ...health.gpu_check import GpuCheckRun
from ...health.gpu_job import check_job
from . import footprint
from .hazards import HAZARDS
from .operands import operand_images
from .values import device_plugin_values, operator_values, refuse_unserved_cards

CHARTS = {"device-plugin": charts.DEVICE_PLUGIN, "operator": charts.GPU_OPERATOR}
CHECK_NAMESPACE = "gpuyard-check"


class GpuStack(Addon):
    key = section = "gpu"
    checks = staticmethod(all_reduce_checks)
    images_started_by = staticmethod(operand_images)
    footprint = staticmethod(footprint.footprint)
    hazards = HAZARDS

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return bool(stack.gpu_pools) and stack.gpu.stack != "none"

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[charts.Chart]:
        yield CHARTS[stack.gpu.stack].at(stack.gpu.version)

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield from super().artifacts(stack)
        # `gpuyard verify` runs the check even where `up` does not.
        yield ContainerImage(stack.gpu.check.image)
        for pool in filter(can_span_nodes, stack.layout):
            yield ContainerImage(stack.gpu.check.all_reduce_image or torch_image(pool))

    def build(self) -> list[pulumi.Resource | None]:
        chart = CHARTS[self.stack.gpu.stack]
        is_operator = chart == charts.GPU_OPERATOR
        pools, supply, settings = self.cluster.pools, self.cluster.gpu, self.stack.gpu
        if is_operator and not supply.driver_on_host and "driver" not in settings.values:
            refuse_unserved_cards(pools)
        make_values = operator_values if is_operator else device_plugin_values
        # Both have one resource name, so that a switch removes the old plugin before the new one starts.
        # Side by side they would fight over the kubelet's socket.
        release = self.release(
            chart,
            namespace=chart.name,
            values=make_values(pools, supply, settings.version),
            after=[self.namespace(chart.name, privileged=True)],
        )
        self.revision = release.status.apply(lambda status: status and status.revision) if release else None
        return [release]


class GpuCheck(Addon):
    """A pool that may be empty is not checked, since the check would wake it."""

    key = "gpu-check"
    partly_after = ("gpu",)
    hazards = HAZARDS

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return stack.gpu.check.enabled and any(pool.min for pool in stack.gpu_pools)

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield ContainerImage(stack.gpu.check.image)

    def build(self) -> list[pulumi.Resource | None]:
        settings, gpu_stack = self.stack.gpu.check, self.site.addon("gpu")
        namespace = self.namespace(CHECK_NAMESPACE)
        runs = {
            pool.name: GpuCheckRun(
                f"{self.prefix}-{pool.name}",
                kubeconfig=self.cluster.kubeconfig,
                pool=pool,
                job=check_job(pool, CHECK_NAMESPACE, settings.image, self.cluster.gpu.runtime_class),
                timeout_seconds=settings.timeout_seconds,
                after_change=gpu_stack and gpu_stack.revision,
                opts=self.step_opts(namespace, *self.site.ready("gpu")),
            )
            for pool in self.cluster.gpu_pools
            if pool.min
        }
        self.outputs["gpuCheck"] = {name: run.result for name, run in runs.items()}
        return list(runs.values())


ADDONS = (GpuStack, GpuCheck)
