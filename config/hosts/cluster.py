"""The cluster and pool keys of both distributions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from ..aws import ec2
from ..base import AnyCase, Int, matching
from ..cluster_settings import ClusterSettings
from ..cost import Cost
from ..nodes import Node
from ..pools import Pool, Reserved
from ..problems import Problem
from . import checks
from .access import Host, SshSettings
from .sources import Downloads, NvidiaSettings, Proxy, Registry, RegistryName
from .values import Address, Range

if TYPE_CHECKING:
    from ..stack import Stack


class HostPool(ec2.Ec2Pool):
    role: Annotated[Literal["server", "worker"], AnyCase] = "worker"
    """Servers run the control plane, and pods too."""
    hosts: tuple[Host, ...] = ()
    """The pool's machines. Their order does not matter."""

    @field_validator("hosts", mode="before")
    @classmethod
    def _within_the_limit(cls, hosts: Any) -> Any:
        if isinstance(hosts, list) and len(hosts) > checks.MAX_HOSTS:
            raise ValueError(checks.TOO_MANY)
        return hosts

    @property
    def is_server(self) -> bool:
        return self.role == "server"


class HostCluster(ClusterSettings, ec2.Ec2Cluster):
    pool_model = HostPool
    # The pinned release of each minor.
    releases: ClassVar[Mapping[str, str]]
    # What the distribution's kubelet keeps, and the labels that it gives every node and each server.
    reserved: ClassVar[Reserved] = Reserved(millicpus=0, disk_share=0.13)
    node_labels: ClassVar[Mapping[str, str]] = {}
    server_labels: ClassVar[Mapping[str, str]] = {"node-role.kubernetes.io/control-plane": ""}

    ssh: SshSettings = Field(default_factory=lambda: SshSettings())
    """How to log in to the listed hosts."""
    release: Annotated[str, AnyCase] | None = None
    """An exact release of the minor, in place of the pinned one."""
    api_address: Address | None = None
    """Where this machine reaches the Kubernetes API: a load balancer or tunnel. A server unless given."""
    network: Annotated[Literal["auto", "vxlan", "wireguard"], AnyCase] = "auto"
    """What carries pods' traffic. VXLAN is not encrypted. Fixed at the first `up`."""
    pod_cidr: Range = "10.42.0.0/16"
    """Pods' addresses. Each node takes a /24 of them. Fixed at the first `up`."""
    service_cidr: Range = "10.43.0.0/16"
    """Services' addresses. Fixed at the first `up`."""
    registries: dict[RegistryName, Registry] = Field(default_factory=dict)
    """Mirrors and logins, by registry."""
    proxy: Proxy | None = None
    """An HTTP proxy for the hosts."""
    downloads: Downloads = Field(default_factory=lambda: Downloads())
    nvidia: NvidiaSettings = Field(default_factory=lambda: NvidiaSettings())
    """What GPU hosts get."""
    max_unavailable: Annotated[Int, Field(ge=1, le=100)] = 2
    """How many workers are drained and restarted at a time."""
    drain_timeout_seconds: Annotated[Int, Field(ge=1, le=86400)] = 600
    """How long a node's pods get to leave before `up` stops."""
    join_timeout_seconds: Annotated[Int, Field(ge=5, le=3000)] = 600
    """How long a node gets to start, and then to become Ready."""
    renew_certificates: Annotated[Int, Field(ge=0)] = 0
    """Raise it by one to renew the cluster's certificates and the kubeconfig. They last a year."""
    restore_from: (
        Annotated[str, matching(r"/[^\n]+", "Give the backup's absolute path on the server.")] | None
    ) = None
    """A backup on a reimaged lone server, to rebuild it from. A server that has its data ignores it."""

    @property
    def exact_release(self) -> str:
        return f"v{self.release.removeprefix('v')}" if self.release else self.releases[self.version]

    def layout(self, stack: Stack) -> Iterator[Pool]:
        for name, settings in stack.pools_as(HostPool).items():
            if settings.instance_types:
                pool = settings.resolve(name, (settings.vms, settings.vms), server=settings.is_server)
            else:
                size = sum(not host.dead for host in settings.hosts)
                pool = Pool.of(name, settings, (size, size), server=settings.is_server)
            yield replace(pool, reserved=self.reserved)

    def nodes(self, stack: Stack, pool: Pool) -> list[Node]:
        """No cloud controller runs, so even a VM on EC2 has no label for its zone or type."""
        settings = stack.pools_as(HostPool)[pool.name]
        role = self.server_labels if settings.is_server else {"node-role.kubernetes.io/worker": ""}
        node = Node.of(pool).labelled({**self.node_labels, **role})
        return [replace(node, name=host.node_name) for host in settings.hosts if not host.dead] or [node]

    def cost(self, stack: Stack) -> Cost:
        return ec2.cost(stack)

    def listed(self, stack: Stack) -> Iterator[checks.Listed]:
        for name, settings in stack.pools_as(HostPool).items():
            for index, host in enumerate(settings.hosts):
                yield checks.Listed(name, index, host, settings.is_server)

    def server_count(self, stack: Stack) -> int:
        """How many servers there are, with the dead ones, which are listed until they are replaced."""
        pools = stack.pools_as(HostPool)
        live = sum(pool.max for pool in stack.layout if pools[pool.name].is_server)
        return live + sum(entry.is_server and entry.host.dead for entry in self.listed(stack))

    def uses_wireguard(self, stack: Stack) -> bool:
        return self.network == "wireguard"

    def tunnels_between_public_addresses(self, stack: Stack) -> bool:
        """Whether nodes find each other by the addresses that the stack lists, and not by their own."""
        return False

    @property
    def loses_vxlan(self) -> bool:
        """Whether pods' traffic stops for good when the interface below it is made anew, as a VPN's is."""
        return False

    def problems(self, stack: Stack) -> Iterator[Problem]:
        yield from checks.problems(self, stack)
        yield from ec2.problems(self, stack, (self.pod_cidr, self.service_cidr))

    def warnings(self, stack: Stack) -> Iterator[str]:
        yield from super().warnings(stack)
        yield from checks.warnings(self, stack)
        yield from ec2.warnings(self, stack)
