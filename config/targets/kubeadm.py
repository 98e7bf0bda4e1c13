"""Upstream Kubernetes, set up by kubeadm on machines that SSH reaches."""

import re
from collections.abc import Iterator

from pydantic import Field

from ..base import ChartSettings
from ..hosts.cluster import HostCluster
from ..hosts.sources import Downloads
from ..hosts.values import Range, Url
from ..pins import hosts as pins
from ..problems import Problem
from ..stack import Stack


class KubeadmDownloads(Downloads):
    kubernetes: Url = pins.KUBERNETES_URL
    """Kubernetes' package repositories, one for each minor."""
    containerd: Url = pins.CONTAINERD_URL
    """Docker's package repositories, for containerd."""


class KubeadmCluster(HostCluster):
    releases = pins.KUBEADM_RELEASES

    pod_cidr: Range = "10.244.0.0/16"
    """Pods' addresses. Each node takes a /24 of them. Fixed at the first `up`."""
    service_cidr: Range = "10.96.0.0/16"
    """Services' addresses. Fixed at the first `up`."""
    downloads: KubeadmDownloads = Field(default_factory=lambda: KubeadmDownloads())
    """Where hosts download from."""
    flannel: ChartSettings = Field(default_factory=lambda: ChartSettings())
    """The pod network's chart."""

    def problems(self, stack: Stack) -> Iterator[Problem]:
        yield from super().problems(stack)
        if not re.fullmatch(rf"v{re.escape(self.version)}\.\d+", self.exact_release):
            cure = f"Give a patch release of `version` {self.version}, such as {self.releases[self.version]}."
            yield Problem(("cluster", "release"), cure)
        if self.server_count(stack) > 1:
            cure = "The kubeadm target has one server. Make the others workers, or use the k3s target."
            yield Problem(("pools",), cure)


SETTINGS = KubeadmCluster
