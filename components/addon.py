"""The base of every add-on, and what it is given to work with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, overload

import pulumi
from pulumi_kubernetes.core.v1 import Namespace
from pulumi_kubernetes.helm.v3 import Release

from ..config.base import ChartSettings, Section
from ..config.pins.charts import Chart
from ..config.problems import Problem
from ..config.stack import Stack
from .checks import Check
from .cluster import Bundled, Cluster
from .declarations import Component
from .helm.charts import ChartSource
from .helm.releases import conceal, helm_release, merge
from .kube import Object

if TYPE_CHECKING:
    from .deployed import Deployed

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
    # Every add-on that the stack can have, by key.
    kinds: Mapping[str, type[Addon]] = field(default_factory=dict)
    # Those that are being made, innermost last.
    _making: list[type[Addon]] = field(default_factory=list)

    @property
    def assumed(self) -> bool:
        """True under `gpuyard plan`: nothing was looked at or downloaded, and nothing may be reached for."""
        return self.charts.assumed

    @overload
    def addon(self, kind: type[AddonT]) -> AddonT | None: ...
    @overload
    def addon(self, kind: str) -> Any: ...
    def addon(self, kind: type[Addon] | str) -> Any:
        """The add-on with this key or class, made on first use, or None if the stack does not want it."""
        from .registry import cycle

        if isinstance(kind, str):
            kind = self._declared(kind)
        if kind in self._making:
            raise cycle(each.key for each in [*self._making[self._making.index(kind) :], kind])
        if kind not in self.addons:
            self._making.append(kind)
            self.addons[kind] = kind(self) if kind.wanted(self.stack, self.cluster.bundled) else None
            self._making.pop()
        return self.addons[kind]

    def ready(self, *kinds: type[Addon] | str) -> list[pulumi.Resource]:
        """What to wait for, to come after those of these add-ons that the stack has."""
        return [resource for kind in kinds if (addon := self.addon(kind)) for resource in addon.ready]

    def _declared(self, key: str) -> type[Addon]:
        for asker in self._making[-1:]:
            if not asker.last and key not in (*asker.after, *asker.partly_after):
                raise LookupError(f"{asker.__name__} asks for `{key}`. Name that in its `partly_after`.")
        return self.kinds[key]


class Addon(Component):
    """Something that is installed on a cluster. Only `key` and `build` have no default."""

    _type_prefix = "gpuyard:addons"
    # Part of every resource name below this add-on, so it never changes.
    key: ClassVar[str]
    # Its settings are under `gpuyard:<section>`. They give `enabled`, `version`, `values` and secrecy.
    section: ClassVar[str | None] = None
    # For an add-on outside the package: the model of a section of its own, named `key` unless given.
    settings_model: ClassVar[type[Section] | None] = None
    # The chart that it installs, where that is always one and the same.
    chart: ClassVar[Chart | None] = None
    # The keys of the add-ons that all of its resources wait for.
    after: ClassVar[tuple[str, ...]] = ()
    # The keys of those that only some of its resources wait for, through `site.ready`.
    partly_after: ClassVar[tuple[str, ...]] = ()
    # True where the stack says what it waits for, so that it may ask for any add-on.
    last: ClassVar[bool] = False
    # False for one of a target's `addons`. It then has no URN, and its resources are the target's children.
    _has_urn: ClassVar[bool] = True
    # The names of its `endpoints`, so that `gpuyard open` can say how to get a page that is not there.
    pages: ClassVar[tuple[str, ...]] = ()
    # By the name of a `gpuyard` command, the function that does its work. `cli/` has the options.
    commands: ClassVar[Mapping[str, Callable[..., Any]]] = {}

    @classmethod
    def settings_in(cls, stack: Stack) -> Any:
        """Its section of the stack, or None if it has none."""
        if cls.settings_model:
            return stack.section(cls.section or cls.key) or cls.settings_model()
        return cls.section and stack.section(cls.section)

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        """Whether the stack has it: always, unless its section has an `enabled` that says otherwise."""
        return bool(getattr(cls.settings_in(stack), "enabled", True))

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[Chart]:
        if isinstance(cls.chart, Chart):
            yield cls.chart.at(getattr(cls.settings_in(stack), "version", None))

    @classmethod
    def checks(cls, deployed: Deployed) -> Iterator[Check]:
        """What `gpuyard verify` tries on the running cluster, one after another."""
        yield from ()

    @classmethod
    def is_platform(cls, deployed: Deployed, pod: Object) -> bool | None:
        """Whether `verify` needs this pod to be ready. None leaves it to the labels of its namespace."""
        return None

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
        if self._has_urn:
            super().__init__(self.type_token(), self.prefix, None, pulumi.ResourceOptions(parent=site.parent))
        self.site, self.stack, self.cluster = site, site.stack, site.cluster
        self._earlier = [*site.cluster.ready, *site.ready(*type(self).after)]
        self.endpoints: dict[str, Endpoint] = {}
        self.outputs: dict[str, Any] = {}
        self.ready = [resource for resource in self.build() if resource is not None]
        if self._has_urn:
            self.register_outputs({})

    @cached_property
    def settings(self) -> Any:
        return self.settings_in(self.stack)

    def build(self) -> list[pulumi.Resource | None]:
        """Make the resources, and return those that mean that the add-on is ready."""
        raise NotImplementedError

    def step_opts(self, *after: pulumi.Resource | None) -> pulumi.ResourceOptions:
        """Options for a resource of gpuyard's own that acts on the cluster."""
        return pulumi.ResourceOptions(
            parent=self if self._has_urn else self.site.parent,
            depends_on=[*self._earlier, *(resource for resource in after if resource is not None)],
            deleted_with=self.cluster.deleted_with,
        )

    def opts(self, *after: pulumi.Resource | None) -> pulumi.ResourceOptions:
        """Options for a Kubernetes resource."""
        return self.step_opts(*after).merge(pulumi.ResourceOptions(provider=self.cluster.provider))

    def namespace(self, name: str, *, privileged: bool = False, keep: bool = False) -> Namespace:
        """Make a namespace, or use the cluster's own. With `keep`, it is never deleted."""
        if name in self.cluster.foreign_namespaces:
            return Namespace.get(f"{self.prefix}-{name}", name, opts=self.opts())
        labels = PART_OF | ({"pod-security.kubernetes.io/enforce": "privileged"} if privileged else {})
        metadata: Any = {"name": name, "labels": labels}
        # A chart of the user's own would go with it when this add-on is turned off.
        keep = keep or any(chart.namespace == name for chart in self.stack.charts.values())
        opts = self.opts().merge(pulumi.ResourceOptions(retain_on_delete=keep or None))
        return Namespace(f"{self.prefix}-{name}", metadata=metadata, opts=opts)

    def release(
        self,
        chart: Chart | None = None,
        settings: ChartSettings | None = None,
        *,
        section: str | None = None,
        namespace: str,
        values: Mapping[str, Any] | None = None,
        after: Iterable[pulumi.Resource | None] = (),
        resource_name: str | None = None,
        name: str | None = None,
        **release_args: Any,
    ) -> Release | None:
        """Install a chart with the `version` and `values` of a section. None if it is left out.

        Both default to the add-on's own. `section` is needed only for settings that were copied from one.
        """
        chart = chart or self.chart
        assert chart is not None, "Give a chart, here or as the add-on's `chart`."
        if settings is None:
            settings = self.settings if isinstance(self.settings, ChartSettings) else ChartSettings()
        chart = chart.at(settings.version)
        if chart in self.site.charts.left_out:
            return None
        extra = conceal(settings.values) if self._is_secret(settings, section) else settings.values
        # Two releases of one add-on would collide on their cluster-wide objects. A sandbox's releases are
        # also replaced when its folder is lost, and then there is nothing left to delete them from.
        order = pulumi.ResourceOptions(delete_before_replace=not self.cluster.simulated)
        return helm_release(
            resource_name or self.prefix,
            self.site.charts.locate(chart),
            name=name or chart.name,
            namespace=namespace,
            values=merge(values or {}, extra),
            opts=self.opts(*after).merge(order),
            **release_args,
        )

    def _is_secret(self, settings: ChartSettings, section: str | None) -> bool:
        """A name that is no section may be a slip for any, so then any secret in the stack counts."""
        if section and self.stack.section(section) is None:
            return bool(self.stack.secret_sections)
        return self.stack.is_secret(settings) or (section or self.section) in self.stack.secret_sections
