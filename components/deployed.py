"""A stack that `up` has made, as its outputs describe it. Add-ons' checks are given one."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..config import Stack
from ..config.mig import RESOURCE_PREFIX, Layout
from ..config.pins import images
from ..config.pool_settings import Taint
from ..config.pools import Gpu, Pool
from ..config.problems import Failure
from .health.diagnosis import NODES, UNFINISHED, Diagnosis
from .kube import Kube, Object, is_true, label_selector
from .kube.forwarding import Forward, port_forward


@dataclass(frozen=True)
class Deployed:
    project: Path
    name: str
    outputs: dict[str, Any]
    # The stack file as it is now, which may differ from what was deployed. None if it is not valid.
    settings: Stack | None = None
    # How long one check may take.
    seconds: float = 900
    # A namespace for checks' own objects, which `verify` deletes afterwards.
    namespace: str = "default"
    # Whether a check may start a node, which costs money.
    may_scale: bool = False
    # The names of the pools that checks are limited to. None for all.
    only_pools: frozenset[str] | None = None

    @property
    def kubeconfig(self) -> str:
        return str(self.outputs["kubeconfig"])

    @property
    def simulated(self) -> bool:
        return bool(self.outputs.get("simulated"))

    @property
    def endpoints(self) -> dict[str, dict[str, Any]]:
        return dict(self.outputs["open"])

    @cached_property
    def kube(self) -> Kube:
        return Kube(self.kubeconfig)

    @cached_property
    def pools(self) -> tuple[Pool, ...]:
        """The pools as they were deployed, whatever the stack file says by now."""
        return tuple(_pool(name, facts) for name, facts in sorted(self.outputs["pools"].items()))

    def public_url(self, page: str) -> str | None:
        """The address of a page that the stack exposes under a name of its own."""
        url = (self.outputs.get(page) or {}).get("url")
        return url if url and url.startswith("https://") else None

    def runtime_class(self, pool: Pool) -> str | None:
        name: str | None = self.outputs["pools"][pool.name].get("runtimeClass")
        return name

    @property
    def check_image(self) -> str:
        """The image of checks' pods: the stack's own, for nodes that cannot reach a public registry."""
        return self.settings.gpu.check.image if self.settings else images.GPU_CHECK

    def nodes_of(self, pool: Pool) -> list[Object]:
        return self.kube.items(NODES, labelSelector=label_selector(dict(pool.selector)))

    def forwarded(self, endpoint: dict[str, Any], port: int = 0) -> AbstractContextManager[Forward]:
        """A loopback port to one of `endpoints`. Where it has no ready pod, the `Failure` says why."""
        namespace, service = endpoint["namespace"], endpoint["service"]
        _require_ready_pod(self, namespace, service)
        return port_forward(self.kubeconfig, namespace, f"service/{service}", int(endpoint["port"]), port)


def _require_ready_pod(stack: Deployed, namespace: str, name: str) -> None:
    base = f"/api/v1/namespaces/{namespace}"
    service = stack.kube.get(f"{base}/services/{name}")
    if service is None:
        raise Failure(
            f"Service {name} is not in namespace {namespace}. What makes it has not run: "
            "see `kubectl get pods --all-namespaces`."
        )
    selector = label_selector(service["spec"].get("selector") or {})
    pods = stack.kube.items(f"{base}/pods", labelSelector=selector, fieldSelector=UNFINISHED)
    if not pods:
        raise Failure(f"Service {name} has no pod. See `kubectl -n {namespace} get events`.")
    if not any(is_true(pod, "Ready") for pod in pods):
        cause = Diagnosis(stack.kube, stack.pools).of_pod(pods[0])
        raise Failure(f"Pod {namespace}/{pods[0]['metadata']['name']} is not ready. {cause}")


def _gpu(facts: dict[str, Any]) -> Gpu:
    """One that advertises what the pool's nodes do. The outputs do not say of how many cards."""
    if mixed := facts.get("gpuResources"):
        counts = {name.removeprefix(RESOURCE_PREFIX): int(count) for name, count in mixed.items()}
        return Gpu(1, facts.get("gpuModel"), mig=Layout.of(counts))
    return Gpu(int(facts["gpusPerNode"]), facts.get("gpuModel"))


def _pool(name: str, facts: dict[str, Any]) -> Pool:
    return Pool(
        name,
        int(facts["min"]),
        int(facts["max"]),
        gpu=_gpu(facts) if facts["gpusPerNode"] else None,
        labels=facts["nodeSelector"],
        selector=facts["nodeSelector"],
        taints=tuple(map(Taint.model_validate, facts["taints"])),
    )
