"""The whole stack, checked."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field

from .addons.basics import BundledSettings, DashboardSettings
from .addons.cert_manager import CertManagerSettings
from .addons.charts import Charts
from .addons.gpu import GpuStackSettings
from .addons.kubeflow import KubeflowSettings
from .addons.monitoring import MonitoringSettings
from .addons.ray import RaySettings
from .addons.teams import KueueSettings, Teams
from .addons.tenants import Tenants
from .addons.volumes import VolumeDrivers, Volumes
from .base import ChartSettings, Model, Section, matching, valid_url
from .budget import Budget
from .cluster_settings import ClusterSettings
from .outside import AddonName
from .pool_checks import pool_problems
from .pool_settings import PoolSettings
from .pools import Pool
from .problems import KeyPath, Problem

ClusterT = TypeVar("ClusterT", bound=ClusterSettings)
PoolT = TypeVar("PoolT", bound=PoolSettings)

Mirror = Annotated[
    str,
    matching(
        r"(?s)(?!\w+://[^/]*@).*",
        "Keep credentials out of the address. For a registry, run `helm registry login` first.",
    ),
    matching(r"(oci|https?)://\S+|(?!\w+://).+", "Give a folder, or an oci:// or https:// address."),
    AfterValidator(lambda mirror: valid_url(mirror).rstrip("/") or "/"),
]


class Stack(Model):
    """A checked stack. `parse` and `load_file` make one, with the target's own models."""

    cluster: ClusterSettings
    pools: dict[str, PoolSettings] = Field(default_factory=dict)
    gpu: GpuStackSettings = Field(default_factory=lambda: GpuStackSettings())
    """NVIDIA's device plugin or GPU Operator, whichever `stack` chooses."""
    ray: RaySettings = Field(default_factory=lambda: RaySettings())
    """The KubeRay operator."""
    dashboard: DashboardSettings = Field(default_factory=lambda: DashboardSettings())
    """Headlamp."""
    metrics_server: BundledSettings = Field(default_factory=lambda: BundledSettings())
    """metrics-server, for `kubectl top` and the dashboard."""
    storage: BundledSettings = Field(default_factory=lambda: BundledSettings())
    """local-path-provisioner, as the default StorageClass."""
    monitoring: MonitoringSettings = Field(default_factory=lambda: MonitoringSettings())
    """kube-prometheus-stack."""
    kubeflow: KubeflowSettings = Field(default_factory=lambda: KubeflowSettings())
    cert_manager: CertManagerSettings = Field(default_factory=lambda: CertManagerSettings())
    """cert-manager."""
    tenants: Tenants = Field(default_factory=dict)
    """A vCluster for each tenant."""
    teams: Teams = Field(default_factory=dict)
    kueue: KueueSettings = Field(default_factory=lambda: KueueSettings())
    """Kueue, which runs the teams' queues."""
    volumes: Volumes = Field(default_factory=dict)
    volume_drivers: VolumeDrivers = Field(default_factory=lambda: VolumeDrivers())
    charts: Charts = Field(default_factory=dict)
    """Your own charts, by release name. Each needs a `version`, unless it is a folder."""
    efa_plugin: ChartSettings = Field(default_factory=lambda: ChartSettings())
    """AWS's device plugin, which is installed where a pool has `efa`."""
    budget: Budget = Field(default_factory=lambda: Budget())
    mirror: Mirror | None = None
    """A folder, OCI registry or chart repository that replaces every chart's own source."""
    addons: tuple[AddonName, ...] = ()
    """Add-ons of your own, as `module:Class`. Every command imports them, from beside the stack file."""

    # None of these is a key of the stack file.
    outside_addons: tuple[Any, ...] = Field(default=(), exclude=True, repr=False)
    """The classes that `addons` names."""
    outside_sections: dict[str, Section] = Field(default_factory=dict, exclude=True, repr=False)
    """Their settings, by section."""
    providers: dict[str, Any] = Field(default_factory=dict, exclude=True, repr=False)
    """Pulumi config of other namespaces, such as `aws:region`."""
    secret_sections: frozenset[str] = Field(default=frozenset(), exclude=True)
    """The keys that hold a secret somewhere, such as `ray` or `aws:secretKey`. Pulumi does not say where."""
    encrypted: tuple[KeyPath, ...] = Field(default=(), exclude=True)
    """The secrets that hold a placeholder, since they were read from a file that Pulumi did not decrypt."""

    @cached_property
    def layout(self) -> tuple[Pool, ...]:
        """The resolved pools, by name, so that reordering the stack file changes nothing."""
        return tuple(sorted(self.cluster.layout(self), key=lambda pool: pool.name))

    @property
    def gpu_pools(self) -> tuple[Pool, ...]:
        return tuple(pool for pool in self.layout if pool.gpu)

    def cluster_as(self, model: type[ClusterT]) -> ClusterT:
        assert isinstance(self.cluster, model)
        return self.cluster

    def pools_as(self, model: type[PoolT]) -> dict[str, PoolT]:
        return {name: pool for name, pool in sorted(self.pools.items()) if isinstance(pool, model)}

    def section(self, key: str) -> Any:
        """The settings under `gpuyard:<key>`, or None if there is no such section."""
        return getattr(self, SECTIONS[key]) if key in SECTIONS else self.outside_sections.get(key)

    def is_secret(self, settings: BaseModel) -> bool:
        """Whether these settings lie in a section that holds a secret."""
        return any(_holds(self.section(key), settings) for key in self.secret_sections)

    def problems(self) -> Iterator[Problem]:
        yield from pool_problems(self)
        for section in self._sections():
            yield from section.problems(self)

    def warnings(self) -> Iterator[str]:
        for section in self._sections():
            yield from section.warnings(self)

    def _sections(self) -> Iterator[Section]:
        """Every section, and every entry of a section that maps names to settings."""
        for name in type(self).model_fields:
            value = getattr(self, name)
            entries = value.values() if isinstance(value, dict) else [value]
            yield from (entry for entry in entries if isinstance(entry, Section))


def _holds(value: object, settings: BaseModel) -> bool:
    fields = vars(value) if isinstance(value, BaseModel) else value if isinstance(value, dict) else {}
    return value is settings or any(_holds(field, settings) for field in fields.values())


SECTIONS = {field.alias or name: name for name, field in Stack.model_fields.items() if not field.exclude}
