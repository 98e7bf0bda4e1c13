"""k3s on machines that SSH reaches."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ..base import AnyCase, Model
from ..hosts.checks import OWN_PUBLIC_ADDRESS, Listed, some
from ..hosts.cluster import HostCluster
from ..hosts.sources import Downloads, Sha256
from ..hosts.values import Url, as_ip, is_private
from ..nodes import INSTANCE_TYPE_LABEL
from ..pins import hosts as pins
from ..pools import Reserved
from ..problems import Problem, key_name
from ..stack import Stack
from ..versions import numbers

MAX_SERVERS = 7


class Checksums(Model):
    amd64: Sha256 | None = None
    """Of the file `k3s`."""
    arm64: Sha256 | None = None
    """Of the file `k3s-arm64`."""


class K3sDownloads(Downloads):
    k3s: Url = Field(pins.K3S_URL, alias="k3s")
    """k3s's releases."""
    k3s_sha256: Checksums = Field(default_factory=lambda: Checksums(), alias="k3sSha256")
    """Checksums to require, in place of those that are published beside the release."""


class K3sCluster(HostCluster):
    releases = pins.K3S_RELEASES
    reserved = Reserved(millicpus=0, mib=0, disk_share=0.08)
    node_labels: ClassVar = {INSTANCE_TYPE_LABEL: "k3s", "beta.kubernetes.io/instance-type": "k3s"}
    server_labels: ClassVar = {
        f"node-role.kubernetes.io/{role}": "true" for role in ("control-plane", "etcd")
    }

    downloads: K3sDownloads = Field(default_factory=lambda: K3sDownloads())
    """Where hosts download from."""
    packaged: tuple[Annotated[Literal["traefik", "servicelb"], AnyCase], ...] = ()
    """k3s's own ingress and load balancer, which open ports on every node. `servicelb` is then fixed."""

    def uses_wireguard(self, stack: Stack) -> bool:
        if self.network != "auto":
            return self.network == "wireguard"
        hosts = (entry.host for entry in self.listed(stack))
        return not all(host.private_address or is_private(host.address) for host in hosts)

    def tunnels_between_public_addresses(self, stack: Stack) -> bool:
        return self.uses_wireguard(stack)

    @property
    def loses_vxlan(self) -> bool:
        return numbers(self.exact_release) < numbers(pins.K3S_RESTORES_VXLAN.get(self.version, ""))

    def problems(self, stack: Stack) -> Iterator[Problem]:
        yield from super().problems(stack)
        if not re.fullmatch(rf"v{re.escape(self.version)}\.\d+\+k3s\d+", self.exact_release):
            cure = f"Give a k3s release of `version` {self.version}, such as {self.releases[self.version]}."
            yield Problem(("cluster", "release"), cure)
        if (servers := self.server_count(stack)) == 2:
            cure = "With two servers, the loss of either stops the cluster. Have one, or three."
            yield Problem(("pools",), cure)
        elif servers > MAX_SERVERS:
            yield Problem(("pools",), f"The limit is {MAX_SERVERS} servers. Make the others workers.")
        if self.uses_wireguard(stack):
            yield from _shared_addresses(self.listed(stack))

    def warnings(self, stack: Stack) -> Iterator[str]:
        yield from super().warnings(stack)
        if (servers := self.server_count(stack)) % 2 == 0:
            yield f"{servers} servers survive no more failures than {servers - 1}. Have an odd number."
        hosts = [entry.host for entry in self.listed(stack) if entry.is_server and not entry.host.dead]
        public = [
            h.address for h in hosts if as_ip(h.address) and not (h.private_address or is_private(h.address))
        ]
        if len(hosts) > 1 and public:
            yield (
                "Servers need a shared network for etcd, which WireGuard does not carry. If NAT lies between "
                f"{some(public)}, give each a `privateAddress` on such a network, or have one server."
            )


def _shared_addresses(listed: Iterable[Listed]) -> Iterator[Problem]:
    """WireGuard nodes behind one address. A loopback address is a tunnel to SSH, and no node's."""
    seen: dict[str, Listed] = {}
    for entry in listed:
        address = entry.host.address
        if entry.host.dead or address == "localhost" or address.startswith("127."):
            continue
        if (first := seen.setdefault(address, entry)) is not entry:
            yield Problem(entry.path, f"{key_name(first.path)} has the same address. {OWN_PUBLIC_ADDRESS}")


SETTINGS = K3sCluster
