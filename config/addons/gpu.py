"""`gpuyard:gpu`: what makes GPUs schedulable, and the check that they work."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from ..base import AnyCase, ChartSettings, Image, Int, Model
from ..mig import Layout
from ..pins import images
from ..problems import Problem

if TYPE_CHECKING:
    from ..stack import Stack


class GpuCheckSettings(Model):
    enabled: bool = True
    """Whether `up` runs a CUDA kernel on each GPU pool that has nodes."""
    image: Image = images.GPU_CHECK
    """Any glibc image with `python3`."""
    timeout_seconds: Annotated[Int, Field(ge=1, le=7200)] = 1200
    """How long to wait for the GPUs and the result. Building a driver can take ten minutes."""
    all_reduce_image: Image | None = None
    """The PyTorch image of `gpuyard verify`'s all-reduce. Give your jobs' own to see that it can use EFA."""


class GpuStackSettings(ChartSettings):
    stack: Annotated[Literal["device-plugin", "operator", "none"], AnyCase] = "device-plugin"
    """NVIDIA's device plugin, GPU Operator, or `none` where the cluster already has either."""
    check: GpuCheckSettings = Field(default_factory=lambda: GpuCheckSettings())

    def problems(self, stack: Stack) -> Iterator[Problem]:
        for pool in stack.layout:
            if pool.gpu is None:
                continue
            path = ("pools", pool.name, "gpu")
            if pool.gpu.mig and self.stack != "operator":
                cure = "Only GPU Operator cuts cards up. Set gpuyard:gpu.stack to `operator`."
                yield Problem((*path, "mig"), cure, uses=("gpu",))
            if pool.gpu.time_slicing > 1 and self.stack == "none":
                cure = "gpuyard sets this only in a plugin that it installs. Choose a gpuyard:gpu.stack."
                yield Problem((*path, "timeSlicing"), cure, uses=("gpu",))
            if pool.gpu.is_jetson and self.stack == "operator":
                cure = "GPU Operator does not support Jetson. Set gpuyard:gpu.stack to `device-plugin`."
                yield Problem((*path, "model"), cure, uses=("gpu",))
        yield from _layout_clashes(stack)

    def warnings(self, stack: Stack) -> Iterator[str]:
        if self.stack == "none" and stack.gpu_pools and stack.cluster.makes_nodes:
            yield "gpuyard:gpu.stack is `none`, so no GPU is schedulable until you install a device plugin."


def _layout_clashes(stack: Stack) -> Iterator[Problem]:
    """With counts in any pool, gpuyard writes every layout itself, and one name can have only one."""
    gpus = {pool.name: pool.gpu for pool in stack.gpu_pools if pool.gpu and pool.gpu.layout}
    if not any(isinstance(gpu.mig, Layout) for gpu in gpus.values()):
        return
    first: dict[str | None, str] = {}
    for name, gpu in gpus.items():
        other = first.setdefault(gpu.mig_config, name)
        if gpu.layout and gpus[other].layout != gpu.layout:
            ((profile, count),) = gpu.layout.instances
            cure = f"The cards of pool `{other}` hold another number of these. Write {{{profile}: {count}}}."
            yield Problem(("pools", name, "gpu", "mig"), cure)
