"""The record that every target returns, and all that an add-on may know about the cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import pulumi

from ..config.nodes import Node
from ..config.pins.charts import Chart
from ..config.pools import Pool
from ..config.problems import Problem
from ..config.stack import Stack
from . import mode
from .checks import Check
from .cloud import Cloud
from .declarations import Component

if TYPE_CHECKING:
    import pulumi_kubernetes as k8s

    from .addon import Addon
    from .helm.charts import ChartSource


@dataclass(frozen=True)
class GpuSupply:
    """What the nodes bring themselves, and how their containers reach a GPU."""

    driver_on_host: bool = True
    toolkit_on_host: bool = True
    # The RuntimeClass that a GPU pod must name. None where it needs none.
    runtime_class: str | None = None
    # How the device plugin hands cards to the runtime, where its default does not suit the nodes.
    device_list_strategy: str | None = None
    # Whether a node must reboot to turn MIG on, as a cloud VM must.
    mig_needs_reboot: bool = False
    # Set where containerd's files are not in their usual place, for GPU Operator's toolkit.
    containerd_socket: str | None = None
    containerd_config: str | None = None


@dataclass(frozen=True)
class CniPaths:
    bin_dir: str = "/opt/cni/bin"
    conf_dir: str = "/etc/cni/net.d"


K3S_CNI = CniPaths("/var/lib/rancher/k3s/data/cni", "/var/lib/rancher/k3s/agent/etc/cni/net.d")


@dataclass(frozen=True)
class Bundled:
    """What the cluster has without any add-on."""

    metrics_server: bool = False
    # The name of its default StorageClass.
    storage_class: str | None = None
    cert_manager: bool = False


@dataclass(frozen=True)
class Cluster:
    provider: k8s.Provider
    kubeconfig: pulumi.Output[str]
    version: str
    pools: tuple[Pool, ...]
    # What must exist before anything is installed, and must outlive it.
    ready: tuple[pulumi.Resource, ...]
    bundled: Bundled = Bundled()
    gpu: GpuSupply = GpuSupply()
    cni: CniPaths = CniPaths()
    # Whether the cluster's CA signs the kubelets' serving certificates.
    kubelets_verifiable: bool = False
    # True where pods are scheduled and never executed.
    simulated: bool = False
    # A resource that takes all of the cluster's content with it, so that nothing need be deleted first.
    deleted_with: pulumi.Resource | None = None
    # Namespaces that someone else made. An add-on uses one as it is, and never deletes it.
    foreign_namespaces: frozenset[str] = frozenset()
    # Stack outputs of the target's own.
    outputs: Mapping[str, Any] = field(default_factory=dict)
    # None off AWS.
    cloud: Cloud | None = None

    @property
    def gpu_pools(self) -> tuple[Pool, ...]:
        return tuple(pool for pool in self.pools if pool.gpu)


def kubernetes_provider(
    name: str,
    kubeconfig: pulumi.Input[str],
    identity: pulumi.Input[str] | None,
    opts: pulumi.ResourceOptions,
) -> k8s.Provider:
    """A cluster's provider. A new `identity` means a new cluster, in which everything is made again."""
    import pulumi_kubernetes as k8s

    return k8s.Provider(
        name,
        kubeconfig=pulumi.Output.secret(kubeconfig),
        cluster_identifier=identity,
        # An object that a killed run made and never recorded must not stop the next run.
        upsert_existing_objects=True,
        opts=opts,
    )


class Target(Component):
    """A source of clusters. The class methods run before any resource exists."""

    _type_prefix = "gpuyard:clusters"
    # The add-ons that are part of it, which its `build` makes. Their declarations count beside its own.
    addons: ClassVar[tuple[type[Addon], ...]] = ()
    # What `look` or `assume` returned.
    facts: Any

    @classmethod
    def problems(cls, stack: Stack) -> Iterator[Problem]:
        """What is wrong on this machine, such as a missing key file. Never asked under `gpuyard plan`."""
        yield from ()

    @classmethod
    def checks(cls, stack: Stack) -> Iterator[Check]:
        """What `gpuyard doctor` tries, side by side, with no Pulumi engine. None may change anything."""
        yield from ()

    @classmethod
    def bundled(cls, stack: Stack) -> Bundled:
        return Bundled()

    @classmethod
    def nodes(cls, stack: Stack, pool: Pool) -> Sequence[Node]:
        """The labels and allocatable room of a pool's nodes, as the target's settings work them out."""
        return stack.cluster.nodes(stack, pool)

    @classmethod
    def may_leave_out(cls, name: str, needed: set[Chart], missing: set[Chart]) -> set[Chart]:
        """The missing charts that the cluster can do without. For any other, `up` stops."""
        return set()

    def __init__(self, name: str, stack: Stack, charts: ChartSource, opts: pulumi.ResourceOptions) -> None:
        super().__init__(self.type_token(), name, None, opts)
        self.prefix = name
        self.facts = self.assume(stack) if mode.planning() else self.look(stack)
        self.cluster = self.build(name, stack, charts)
        self.register_outputs({})

    def look(self, stack: Stack) -> Any:
        """The facts that `build` needs from the world. It may refuse the stack, and makes no resource."""
        return self.assume(stack)

    def assume(self, stack: Stack) -> Any:
        """The same record for `gpuyard plan`, with no network, credentials, key files or plugins."""
        return None

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        raise NotImplementedError
