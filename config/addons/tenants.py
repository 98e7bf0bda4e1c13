"""`gpuyard:tenants`: a virtual cluster for each entry."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from ..base import AnyCase, ChartSettings, Int, Name, Text, matching, valid_url
from ..pools import GPU_RESOURCE, Pool
from ..problems import KeyPath, Problem, did_you_mean

if TYPE_CHECKING:
    from ..stack import Stack

MAX_TENANTS = 100
GPU_QUOTA = f"requests.{GPU_RESOURCE}"
# Below the ranges that sandboxes and the kernel pick from.
TUNNEL_PORTS = range(10300, 20000)


TenantName = Annotated[Name, matching(r"[a-z].*", "Start with a letter: this also names a Service.")]
QuotaKey = Annotated[str, matching(r"[\w./-]+", "Name a resource as a ResourceQuota does: `pods`.")]
Quantity = Annotated[
    Text, matching(r"\d+(\.\d+)?([mkMGTPE]|[KMGTPE]i)?", "Write a Kubernetes quantity, such as 20 or 500Gi.")
]
Server = Annotated[
    str,
    matching(
        r"https://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?/?",
        "Write an address such as https://research.example.com:443.",
    ),
    AfterValidator(valid_url),
]


class InnerChart(ChartSettings):
    """A chart inside the tenant. `true` alone turns it on."""

    _also_written_as = "boolean"
    enabled: bool = False
    """Whether to install it."""

    @model_validator(mode="before")
    @classmethod
    def _from_switch(cls, data: Any) -> Any:
        return {"enabled": data} if isinstance(data, bool | str) and data != "" else data


class TenantSettings(ChartSettings):
    gpus: Annotated[Int, Field(ge=0, le=100_000)] = 0
    """How many GPUs its pods may hold at once. Each time slice or MIG instance counts as one."""
    pools: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    """The only pools that it sees and runs on. All nodes unless given."""
    quota: dict[QuotaKey, Quantity] = Field(default_factory=dict)
    """More limits for its ResourceQuota on the host, such as `requests.storage: 500Gi`."""
    via: Annotated[Literal["chart", "cluster-api"], AnyCase] = "chart"
    """What makes it: vCluster's chart alone, or Cluster API with its vCluster provider."""
    privileged: bool = False
    """Whether its pods may be privileged or mount the nodes' folders, which makes it root on them."""
    kuberay: InnerChart = Field(default_factory=lambda: InnerChart())
    """The KubeRay operator inside it."""
    gpu_operator: InnerChart = Field(default_factory=lambda: InnerChart())
    """GPU Operator inside it. The driver, toolkit and device plugin stay the host's."""
    keep_data: bool = True
    """Whether its volumes stay when it is removed. Run `up` with `false` before you remove it."""
    local_port: Annotated[Int, Field(ge=1024, le=65535)] | None = None
    """The loopback port of the tunnel to it. Derived from its name unless given."""
    server: Server | None = None
    """The address at which you have exposed it yourself. Its kubeconfig then needs no tunnel."""
    timeout_seconds: Annotated[Int, Field(ge=1, le=7200)] = 900
    """How long to wait for it to start, and for each chart inside it."""

    def tunnel_port(self, name: str) -> int:
        return self.local_port or TUNNEL_PORTS[zlib.crc32(name.encode()) % len(TUNNEL_PORTS)]

    def pools_in(self, stack: Stack) -> tuple[Pool, ...]:
        return tuple(pool for pool in stack.layout if self.pools is None or pool.name in self.pools)

    def shared_labels(self, stack: Stack) -> dict[str, str]:
        """Labels that single out its pools: vCluster selects nodes by equal labels alone. May be none."""
        if not (held := self.pools_in(stack)):
            return {}
        if len(held) == 1:
            return dict(held[0].selector)
        declared = {pool.name: _declared_labels(stack, pool) for pool in stack.layout}
        common = set.intersection(*(declared.pop(pool.name) for pool in held))
        return {} if any(common <= labels for labels in declared.values()) else dict(sorted(common))

    def problems(self, stack: Stack) -> Iterator[Problem]:
        path = ("tenants", self._name(stack))
        if self.pools:
            yield from self._pool_problems((*path, "pools"), stack)
        for key in sorted(self.quota.keys() & {GPU_QUOTA, GPU_RESOURCE, f"limits.{GPU_RESOURCE}"}):
            yield Problem((*path, "quota", key), "Set the tenant's `gpus` instead.")
        if self.via == "cluster-api" and stack.cert_manager.enabled is False and stack.cluster.makes_nodes:
            cure = "Cluster API needs cert-manager. Remove gpuyard:certManager.enabled, or use `chart`."
            yield Problem((*path, "via"), cure, uses=("certManager",))
        if self.gpu_operator.enabled and not self.privileged:
            cure = "GPU Operator's pods are privileged. Set `privileged: true` on a tenant that you trust."
            yield Problem((*path, "gpuOperator"), cure)
        if self.gpu_operator.enabled and stack.gpu.stack == "device-plugin":
            cure = "It needs the node labels of the host's own. Set gpuyard:gpu.stack to `operator`."
            yield Problem((*path, "gpuOperator"), cure, uses=("gpu",))

    def warnings(self, stack: Stack) -> Iterator[str]:
        name, pools = self._name(stack), self.pools_in(stack)
        most = sum(pool.max * pool.gpu.allocatable for pool in pools if pool.gpu)
        if self.gpus > most:
            yield f"Tenant {name} has a quota of {self.gpus} GPUs, and its pools have at most {most}."
        if most and "gpus" not in self.model_fields_set:
            yield f"Tenant {name} may use no GPU. Give it `gpus`, or `gpus: 0` if that is meant."
        if self.pools and not any(pool.min for pool in pools):
            yield f"Tenant {name}'s DNS pod keeps one node of its pools running. Add a pool that has nodes."
        if self.via == "cluster-api" and stack.mirror and not stack.mirror.startswith("http"):
            yield f"Cluster API downloads tenant {name}'s chart itself, and cannot use this gpuyard:mirror."
        for other, settings in stack.tenants.items():
            if other < name and settings.tunnel_port(other) == self.tunnel_port(name):
                yield f"The tunnels of tenants {other} and {name} have one port. Give one a `localPort`."

    def _name(self, stack: Stack) -> str:
        return next(name for name, settings in stack.tenants.items() if settings is self)

    def _pool_problems(self, path: KeyPath, stack: Stack) -> Iterator[Problem]:
        known, held = [pool.name for pool in stack.layout], self.pools_in(stack)
        unknown = {index: name for index, name in enumerate(self.pools or ()) if name not in known}
        for index, name in unknown.items():
            yield Problem((*path, index), f"No such pool. {did_you_mean(name, known)}", uses=("pools",))
        if unknown:
            return
        if self.gpus and not any(pool.gpu for pool in held):
            yield Problem(path, "None of these has GPUs. Add a GPU pool, or set `gpus: 0`.", uses=("pools",))
        if any(pool.max > pool.min for pool in held) and not self.shared_labels(stack):
            cure = (
                "Nodes that join later must already carry a label that marks these pools. "
                "Give each of them, and no other pool, the same entry under `labels`."
            )
            yield Problem(path, cure, uses=("pools",))


def _declared_labels(stack: Stack, pool: Pool) -> set[tuple[str, str]]:
    own = stack.pools[pool.name].labels if pool.name in stack.pools else {}
    return {*own.items(), *pool.selector.items()}


def use_cluster_api(stack: Stack) -> bool:
    return any(tenant.via == "cluster-api" for tenant in stack.tenants.values())


Tenants = Annotated[dict[TenantName, TenantSettings], Field(max_length=MAX_TENANTS)]
