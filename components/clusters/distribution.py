"""The base of the k3s and kubeadm targets: machines, listed or made on EC2, become a distribution's nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import pulumi

from ...config import Problem, Stack
from ...config.aws.ec2 import ec2_pools
from ...config.aws.placeholders import placeholders
from ...config.pins import hosts as pins
from ..artifacts import Artifact, Download, Unlisted
from ..checks import Check
from ..cluster import Cluster, CniPaths, GpuSupply, Target
from ..helm.charts import ChartSource
from ..hosts import listed
from ..hosts.context import ClusterContext, NodeSetup
from ..hosts.hazards import HAZARDS
from ..hosts.machine import Machine

if TYPE_CHECKING:
    from ..aws.ec2_hosts import Ec2Facts
    from ..hosts.host import HostResources

# With NVIDIA's runtime as the default, a variable would hand every GPU to any CUDA image.
GPU_SUPPLY = GpuSupply(device_list_strategy="volume-mounts")
ADMISSION_PLUGINS = "NodeRestriction,ExtendedResourceToleration"


@dataclass(frozen=True)
class HostFacts:
    # The listed hosts, with the keys that reach them.
    machines: tuple[Machine, ...]
    # Whether the state can say which of several servers leads. Otherwise the first does.
    has_state: bool
    # None unless the stack makes its machines on EC2.
    ec2: Ec2Facts | None = None


def _ec2_hosts() -> Any:
    """That module, imported on use: AWS's SDK takes a second to load."""
    from ..aws import ec2_hosts

    return ec2_hosts


class Distribution(Target):
    facts: HostFacts
    kubeconfig_file: ClassVar[str]
    cni: ClassVar[CniPaths] = CniPaths()
    kubelets_verifiable: ClassVar[bool] = False
    hazards = HAZARDS

    @classmethod
    def problems(cls, stack: Stack) -> Iterator[Problem]:
        yield from listed.key_problems(stack)
        if ec2_pools(stack):
            yield from placeholders(stack)

    @classmethod
    def checks(cls, stack: Stack) -> Iterator[Check]:
        from ..hosts.doctor import host_checks

        yield from host_checks(stack)
        if ec2_pools(stack):
            yield from _ec2_hosts().checks(stack)

    @classmethod
    def artifacts(cls, stack: Stack) -> Iterator[Artifact]:
        yield from super().artifacts(stack)
        yield Unlisted(
            "Hosts install missing packages, and Ubuntu's NVIDIA driver, from their own apt sources."
        )
        if any(pool.gpu for pool in stack.layout):
            yield Download(pins.TOOLKIT_URL, "cluster.downloads.toolkit")
            yield Download(pins.DRIVER_URL, "cluster.downloads.driver")

    def look(self, stack: Stack) -> HostFacts:
        ec2 = _ec2_hosts().look(self, stack) if ec2_pools(stack) else None
        return HostFacts(tuple(listed.machines(stack)), has_state=True, ec2=ec2)

    def assume(self, stack: Stack) -> HostFacts:
        ec2 = _ec2_hosts().assume(self, stack) if ec2_pools(stack) else None
        return HostFacts(tuple(listed.machines(stack, offline=True)), has_state=False, ec2=ec2)

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        from ..hosts.cluster import ClusterResources
        from ..hosts.host import HostResources, uninstaller
        from ..hosts.pacing import in_batches

        vms: Any = self.facts.ec2 and _ec2_hosts().build(self, stack, self.facts.ec2)
        machines, outputs = (vms.machines, vms.outputs) if vms else (self.facts.machines, {})
        self.context = context = ClusterContext(name, stack, self)
        setup, hosts = cache(self.node_setup), []

        def add(machine: Machine) -> pulumi.Output[Any] | None:
            if machine.dead:
                uninstaller(context, machine)
                return None
            server, gpu = context.roles[machine.pool] == "server", bool(context.pools[machine.pool].gpu)
            hosts.append(HostResources(context, machine, setup(server=server, gpu=gpu)))
            return hosts[-1].facts

        def join(worker: HostResources) -> pulumi.Output[str]:
            cluster.install(worker, *(server.node for server in cluster.servers))
            worker.add_node()
            return worker.node.urn

        in_batches(sorted(machines, key=lambda machine: machine.id), add)
        cluster = ClusterResources(context, hosts, self.fixed(), self.kubeconfig_file, self.facts.has_state)
        for host in cluster.servers:
            cluster.install(host)
        network = self.pod_network(cluster.servers[0], cluster.provider, charts)
        for host in cluster.servers:
            host.add_node(*network)
        in_batches(cluster.workers, join)
        return Cluster(
            provider=cluster.provider,
            kubeconfig=cluster.control.kubeconfig,
            version=stack.cluster.version,
            pools=stack.layout,
            ready=(cluster.ready(),),
            bundled=self.bundled(stack),
            gpu=GPU_SUPPLY,
            cni=self.cni,
            kubelets_verifiable=self.kubelets_verifiable,
            deleted_with=context.identity,
            cloud=vms.cloud if vms else None,
            outputs={"hosts": cluster.describe(), "kubeconfigExpires": cluster.expires, **outputs},
        )

    def node_setup(self, *, server: bool, gpu: bool) -> NodeSetup:
        raise NotImplementedError

    def fixed(self) -> dict[str, str]:
        """Its own settings that a running cluster cannot change, by key."""
        return {}

    def pod_network(
        self, server: HostResources, provider: pulumi.ProviderResource, charts: ChartSource
    ) -> list[pulumi.Resource]:
        """Install what nodes need to become Ready."""
        return []
