"""The base of the k3s and kubeadm targets: what a distribution must say for hosts to become its nodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import pulumi

from ...config import Problem, Stack
from ...config.aws.ec2 import ec2_pools
from ..checks import Check
from ..cluster import Cluster, CniPaths, GpuSupply, Target
from ..helm.charts import ChartSource
from . import listed
from .machine import Machine

if TYPE_CHECKING:
    from .fleet import Fleet

# With NVIDIA's runtime as the default, a variable would hand every GPU to any CUDA image.
GPU_SUPPLY = GpuSupply(device_list_strategy="volume-mounts")
ADMISSION_PLUGINS = "NodeRestriction,ExtendedResourceToleration"


@dataclass(frozen=True)
class Recipe:
    """A distribution's values for the scripts of one kind of node."""

    # A change in these restarts the node.
    running: dict[str, object]
    # So does one in these, which may hold secrets.
    confidential: dict[str, str]
    # Where `prepare` downloads from.
    sources: dict[str, object] = field(default_factory=dict)
    # The names among `running` and `confidential` that `prepare` reads. `install` gets the others.
    for_prepare: tuple[str, ...] = ()


class Distribution(Target):
    # Starts the names of its files in `shell/`.
    key: ClassVar[str]
    kubeconfig_file: ClassVar[str]
    # Whether each worker joins with a short-lived token of its own.
    mints_tokens: ClassVar[bool] = False
    cni: ClassVar[CniPaths] = CniPaths()
    kubelets_verifiable: ClassVar[bool] = False

    @classmethod
    def problems(cls, stack: Stack) -> Iterator[Problem]:
        yield from listed.key_problems(stack)

    @classmethod
    def checks(cls, stack: Stack) -> Iterator[Check]:
        from .doctor import host_checks

        yield from host_checks(stack)
        if ec2_pools(stack):
            from ..aws import ec2_hosts

            yield from ec2_hosts.checks(stack)

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        from .fleet import Fleet

        self.prefix, self.stack, self.chart_source = name, stack, charts
        machines, outputs = list(listed.machines(stack)), {}
        if ec2_pools(stack):
            from ..aws import ec2_hosts

            made = ec2_hosts.fleet(name, stack, self)
            machines, outputs = made.machines, made.outputs
        fleet = Fleet(self, machines)
        return Cluster(
            provider=fleet.provider,
            kubeconfig=fleet.kubeconfig,
            version=stack.cluster.version,
            pools=stack.layout,
            ready=(fleet.ready,),
            bundled=self.bundled(stack),
            gpu=GPU_SUPPLY,
            cni=self.cni,
            kubelets_verifiable=self.kubelets_verifiable,
            deleted_with=fleet.identity,
            outputs={"hosts": fleet.describe(), "kubeconfigExpires": fleet.expires, **outputs},
        )

    def recipe(self, *, server: bool, gpu: bool, wireguard: bool) -> Recipe:
        raise NotImplementedError

    def fixed(self) -> dict[str, str]:
        """Its own settings that a running cluster cannot change, by key."""
        return {}

    def joining(
        self, fleet: Fleet, machine: Machine, token: pulumi.Output[str] | None
    ) -> pulumi.Output[dict[str, str]]:
        """The secret values with which a node joins. The lead has no `token`, and must not await access."""
        raise NotImplementedError

    def pod_network(self, fleet: Fleet, after: pulumi.Resource) -> list[pulumi.Resource]:
        """Install what nodes need to become Ready."""
        return []
