"""A pool as everything else sees it, whatever the target.

Labels, taints, tolerations and GPU counts are all derived here, so no two of them can disagree.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from . import mig
from .pool_settings import GpuSettings, PoolSettings, Taint

GPU_RESOURCE = "nvidia.com/gpu"
POOL_LABEL = "gpuyard.io/pool"
MODEL_LABEL = "gpuyard.io/gpu-model"
GPU_PRESENT_LABEL = "nvidia.com/gpu.present"
PLUGIN_CONFIG_LABEL = "nvidia.com/device-plugin.config"
MIG_CONFIG_LABEL = "nvidia.com/mig.config"

Toleration = dict[str, str]


def gpu_taint() -> Taint:
    """EKS and the device plugin's chart both mishandle this taint when it has no value."""
    return Taint(key=GPU_RESOURCE, value="present")


@dataclass(frozen=True)
class Gpu:
    count: int = 1
    model: str | None = None
    memory_gib: float | None = None
    time_slicing: int = 1
    mig: str | None = None

    @classmethod
    def of(cls, settings: GpuSettings) -> "Gpu":
        return cls(
            settings.count or 1, settings.model, settings.memory_gib, settings.time_slicing, settings.mig
        )

    @property
    def allocatable(self) -> int:
        """The `nvidia.com/gpu` that one node advertises."""
        parts = mig.instances(self.mig, self.memory_gib) if self.mig else 1
        return self.count * parts * self.time_slicing

    @property
    def is_jetson(self) -> bool:
        return (self.model or "").startswith("jetson")

    @property
    def plugin_config(self) -> str | None:
        """Named for its content, because the plugin reloads on a new label and not on an edit."""
        return f"shared-{self.time_slicing}" if self.time_slicing > 1 else None

    @property
    def sharing_labels(self) -> dict[str, str]:
        labels = {PLUGIN_CONFIG_LABEL: self.plugin_config, MIG_CONFIG_LABEL: self.mig and f"all-{self.mig}"}
        return {key: value for key, value in labels.items() if value}


@dataclass(frozen=True)
class Reserved:
    """What a kubelet keeps from pods, its eviction thresholds included."""

    millicpus: int = 100
    mib: int = 100
    disk_mib: int = 0
    disk_share: float = 0.1


@dataclass(frozen=True)
class Pool:
    name: str
    min: int
    max: int
    gpu: Gpu | None = None
    # The size of one node, where it is known.
    cpus: int | None = None
    memory_gib: float | None = None
    disk_gib: int | None = None
    max_pods: int | None = None
    arch: Literal["amd64", "arm64"] | None = None
    reserved: Reserved = Reserved()
    # What one node advertises besides GPUs: network devices, and hugepages in bytes.
    extended: Mapping[str, int] = field(default_factory=dict)
    # Every label and taint that the pool's nodes carry.
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    # The labels that single out the pool's nodes.
    selector: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, settings: PoolSettings, size: tuple[int, int], *, server: bool = False) -> "Pool":
        """A target that knows more passes filled-in settings, or calls `replace` on the result."""
        gpu = Gpu.of(settings.gpu) if settings.gpu else None
        selector = {POOL_LABEL: name}
        labels = {**settings.labels, **selector}
        taints = settings.taints
        if gpu:
            labels |= {GPU_PRESENT_LABEL: "true", **gpu.sharing_labels}
            if gpu.model:
                labels[MODEL_LABEL] = gpu.model
            dedicated = not server if settings.dedicated is None else settings.dedicated
            if dedicated and all(taint.key != GPU_RESOURCE for taint in taints):
                taints = (gpu_taint(), *taints)
        return cls(
            name,
            *size,
            gpu=gpu,
            cpus=settings.cpus,
            memory_gib=settings.memory_gib,
            labels=labels,
            taints=taints,
            selector=selector,
        )

    @property
    def tolerations(self) -> list[Toleration]:
        return tolerations([self])

    @property
    def is_open(self) -> bool:
        """Whether a pod that tolerates nothing can run here."""
        return all(taint.effect == "PreferNoSchedule" for taint in self.taints)

    @property
    def node_selector_term(self) -> dict[str, list[dict[str, object]]]:
        """The selector, as node affinity spells it."""
        return {
            "matchExpressions": [
                {"key": key, "operator": "In", "values": [value]} for key, value in self.selector.items()
            ]
        }


def tolerations(pools: Iterable[Pool]) -> list[Toleration]:
    """What a pod needs to run on any of the pools, in an order that the stack's order does not change."""
    pairs = {(taint.key, taint.effect) for pool in pools for taint in pool.taints}
    return [{"key": key, "operator": "Exists", "effect": effect} for key, effect in sorted(pairs)]
