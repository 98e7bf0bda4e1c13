"""A pool as everything else sees it, whatever the target.

Labels, taints, tolerations and GPU counts are all derived here, so no two of them can disagree.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from . import cards, mig
from .cards import Card
from .mig import Layout
from .pool_settings import GpuSettings, PoolSettings, Taint

GPU_RESOURCE = "nvidia.com/gpu"
POOL_LABEL = "gpuyard.io/pool"
MODEL_LABEL = "gpuyard.io/gpu-model"
GPU_PRESENT_LABEL = "nvidia.com/gpu.present"
PLUGIN_CONFIG_LABEL = "nvidia.com/device-plugin.config"
MIG_CONFIG_LABEL = "nvidia.com/mig.config"

Toleration = dict[str, str]


def gpu_taint() -> Taint:
    """The taint of GPU pools. EKS and the device plugin's chart both mishandle it when it has no value."""
    return Taint(key=GPU_RESOURCE, value="present")


def is_gpu_resource(name: str) -> bool:
    return name == GPU_RESOURCE or name.startswith(mig.RESOURCE_PREFIX)


@dataclass(frozen=True)
class Gpu:
    count: int = 1
    model: str | None = None
    memory_gib: float | None = None
    time_slicing: int = 1
    # A profile that fills each card, or a layout with counts of its own.
    mig: str | Layout | None = None
    # The cards that a node may have. Empty where the stack does not tell.
    cards: tuple[Card, ...] = ()

    @classmethod
    def of(cls, settings: GpuSettings) -> "Gpu":
        return cls(
            settings.count or 1,
            settings.model,
            settings.memory_gib,
            settings.time_slicing,
            Layout.of(settings.mig) if isinstance(settings.mig, dict) else settings.mig,
            cards.matching(settings.model, settings.memory_gib),
        )

    @property
    def layout(self) -> Layout | None:
        if isinstance(self.mig, str):
            return Layout.of({self.mig: mig.instances(self.mig, self.memory_gib, self.cards)})
        return self.mig

    @property
    def is_mixed(self) -> bool:
        """Whether a card holds several MIG profiles, so that pods must ask for one by name."""
        return isinstance(self.mig, Layout) and self.mig.is_mixed

    @property
    def resources(self) -> dict[str, int]:
        """What one node advertises, by the name that pods ask for. The largest instances come first."""
        parts = self.layout.instances if self.layout else (("", 1),)
        return {
            mig.RESOURCE_PREFIX + profile if self.is_mixed else GPU_RESOURCE: (
                self.count * instances * self.time_slicing
            )
            for profile, instances in parts
        }

    @property
    def resource(self) -> str:
        """What a pod asks for that wants any one GPU of the pool: in a mixed pool, the largest."""
        return next(iter(self.resources))

    @property
    def allocatable(self) -> int:
        """How many GPUs, slices or MIG instances one node advertises, under all of their names."""
        return sum(self.resources.values())

    def driver_branch(self, preferred: int) -> int:
        """The branch nearest to `preferred` that knows the pool's cards."""
        oldest = max((card.oldest_driver for card in self.cards), default=preferred)
        return min(
            [max(preferred, oldest), *(card.newest_driver for card in self.cards if card.newest_driver)]
        )

    @property
    def is_jetson(self) -> bool:
        return (self.model or "").startswith("jetson")

    @property
    def plugin_config(self) -> str | None:
        """The name of the pool's device plugin config. The plugin reloads on a new name, not on an edit."""
        shared = f"shared-{self.time_slicing}" if self.time_slicing > 1 else None
        if self.is_mixed:
            return f"mixed-{shared}" if shared else "mixed"
        return shared

    @property
    def mig_config(self) -> str | None:
        """The name of the pool's layout, among those of GPU Operator's MIG manager."""
        return self.mig.name if isinstance(self.mig, Layout) else self.mig and f"all-{self.mig}"

    @property
    def sharing_labels(self) -> dict[str, str]:
        labels = {PLUGIN_CONFIG_LABEL: self.plugin_config, MIG_CONFIG_LABEL: self.mig_config}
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


def on_pools(pools: Iterable[Pool]) -> dict[str, object]:
    """The node affinity that holds a pod to the pools."""
    terms = [pool.node_selector_term for pool in pools]
    return {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}


def gpu_resources(pools: Iterable[Pool]) -> list[str]:
    """Every name under which the pools' GPUs are asked for. `nvidia.com/gpu` is always among them."""
    return sorted({GPU_RESOURCE, *(name for pool in pools if pool.gpu for name in pool.gpu.resources)})


def gpu_quota(most: int, pools: Iterable[Pool]) -> dict[str, str]:
    """A ResourceQuota's limits on GPUs. It cannot add names up, so each mixed MIG profile gets the same."""
    return {f"requests.{name}": str(most) for name in gpu_resources(pools)}
