"""The base of every add-on, and what it is given to work with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import pulumi
from pulumi_kubernetes.core.v1 import Namespace
from pulumi_kubernetes.helm.v3 import Release

from ..config.base import ChartSettings
from ..config.pins.charts import Chart
from ..config.problems import Problem
from ..config.stack import Stack
from .cluster import Bundled, Cluster
from .helm.charts import ChartSource
from .helm.releases import conceal, helm_release, merge

AddonT = TypeVar("AddonT", bound="Addon")

PART_OF = {"app.kubernetes.io/part-of": "gpuyard"}


@dataclass(frozen=True)
class Endpoint:
    """A web page in the cluster. None is exposed: users forward a loopback port to it."""

    namespace: str
    service: str
    port: int
    local_port: int
    # A command that prints the credential, or a sentence that says where it is.
    sign_in: str

    @property
    def command(self) -> str:
        return (
            f"kubectl -n {self.namespace} port-forward service/{self.service} {self.local_port}:{self.port}"
        )

    def describe(self) -> dict[str, Any]:
        return {
            "command": self.command,
            "url": f"http://localhost:{self.local_port}",
            "signIn": self.sign_in,
            "namespace": self.namespace,
            "service": self.service,
            "port": self.port,
        }


def print_secret(namespace: str, name: str, key: str) -> str:
    """A command that prints one value of a Secret."""
    template = f'{{{{index .data "{key}" | base64decode}}}}'
    return f"kubectl -n {namespace} get secret {name} -o go-template='{template}'"


@dataclass
class Site:
    """One cluster, and the add-ons on it so far."""

    name: str
    stack: Stack
    cluster: Cluster
    charts: ChartSource
    parent: pulumi.Resource
    addons: dict[type[Addon], Addon | None] = field(default_factory=dict)

    def addon(self, kind: type[AddonT]) -> AddonT | None:
        """The add-on, made on first use, or None if the stack does not want it."""
        if kind not in self.addons:
            self.addons[kind] = kind(self) if kind.wanted(self.stack, self.cluster.bundled) else None
        found = self.addons[kind]
        return found if isinstance(found, kind) else None

    def ready(self, *kinds: type[Addon]) -> list[pulumi.Resource]:
        """What to wait for, to come after those of these add-ons that the stack has."""
        return [resource for kind in kinds if (addon := self.addon(kind)) for resource in addon.ready]


class Addon(pulumi.ComponentResource):
    """A module in `addons/` lists its subclasses as `ADDONS`. The class methods run before any resource."""

    # Part of every resource name below this add-on, so it never changes.
    key: ClassVar[str]

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        raise NotImplementedError

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[Chart]:
        """The published charts that it installs, at the stack's versions."""
        yield from ()

    @classmethod
    def own_charts(cls, stack: Stack) -> Iterator[Chart]:
        """The charts that it makes itself, from sources that `fill_mirror` downloads."""
        yield from ()

    @classmethod
    def unavailable(cls, stack: Stack, charts: ChartSource) -> dict[Chart, str]:
        """Those of its own charts that cannot be made, with the reasons. Never asked under `gpuyard plan`."""
        return {}

    @classmethod
    def problems(cls, stack: Stack, charts: ChartSource) -> Iterator[Problem]:
        """What else it needs and cannot have on this machine. Never asked under `gpuyard plan`."""
        yield from ()

    @classmethod
    def fill_mirror(cls, stack: Stack | None, folder: Path) -> Iterator[Path]:
        """Download what it needs besides charts, for one stack or for any, and yield each file."""
        yield from ()

    def __init__(self, site: Site) -> None:
        self.prefix = f"{site.name}-{self.key}"
        opts = pulumi.ResourceOptions(parent=site.parent)
        super().__init__(f"gpuyard:addons:{type(self).__name__}", self.prefix, None, opts)
        self.site, self.stack, self.cluster = site, site.stack, site.cluster
        self.endpoints: dict[str, Endpoint] = {}
        self.outputs: dict[str, Any] = {}
        self.ready = [resource for resource in self.build() if resource is not None]
        self.register_outputs({})

    def build(self) -> list[pulumi.Resource | None]:
        """Make the resources, and return those that mean that the add-on is ready."""
        raise NotImplementedError

    def step_opts(self, *after: pulumi.Resource | None) -> pulumi.ResourceOptions:
        """Options for a resource of gpuyard's own that acts on the cluster."""
        return pulumi.ResourceOptions(
            parent=self,
            depends_on=[*self.cluster.ready, *(resource for resource in after if resource is not None)],
            deleted_with=self.cluster.deleted_with,
        )

    def opts(self, *after: pulumi.Resource | None) -> pulumi.ResourceOptions:
        """Options for a Kubernetes resource."""
        return self.step_opts(*after).merge(pulumi.ResourceOptions(provider=self.cluster.provider))

    def namespace(self, name: str, *, privileged: bool = False) -> Namespace:
        if name in self.cluster.foreign_namespaces:
            return Namespace.get(f"{self.prefix}-{name}", name, opts=self.opts())
        labels = PART_OF | ({"pod-security.kubernetes.io/enforce": "privileged"} if privileged else {})
        metadata: Any = {"name": name, "labels": labels}
        return Namespace(f"{self.prefix}-{name}", metadata=metadata, opts=self.opts())

    def release(
        self,
        chart: Chart,
        settings: ChartSettings,
        *,
        section: str,
        namespace: str,
        values: Mapping[str, Any],
        after: list[pulumi.Resource | None],
        resource_name: str | None = None,
        name: str | None = None,
        **release_args: Any,
    ) -> Release | None:
        """Install a chart with the `version` and `values` of a stack section. None if it is left out."""
        chart = chart.at(settings.version)
        if chart in self.site.charts.left_out:
            return None
        extra = conceal(settings.values) if section in self.stack.secret_sections else settings.values
        # Two releases of one add-on would collide on their cluster-wide objects. A sandbox's releases are
        # also replaced when its folder is lost, and then there is nothing left to delete them from.
        order = pulumi.ResourceOptions(delete_before_replace=not self.cluster.simulated)
        return helm_release(
            resource_name or self.prefix,
            self.site.charts.locate(chart),
            name=name or chart.name,
            namespace=namespace,
            values=merge(values, extra),
            opts=self.opts(*after).merge(order),
            **release_args,
        )
