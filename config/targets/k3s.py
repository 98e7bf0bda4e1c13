"""k3s on machines that SSH reaches."""

import re
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ..base import AnyCase, Model
from ..hosts.cluster import HostCluster
from ..hosts.sources import Downloads, Sha256
from ..hosts.values import Url, is_private
from ..nodes import INSTANCE_TYPE_LABEL
from ..pins import hosts as pins
from ..pools import Reserved
from ..problems import Problem
from ..stack import Stack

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

    def warnings(self, stack: Stack) -> Iterator[str]:
        yield from super().warnings(stack)
        if (servers := self.server_count(stack)) % 2 == 0:
            yield f"{servers} servers survive no more failures than {servers - 1}. Have an odd number."


SETTINGS = K3sCluster
