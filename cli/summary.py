"""What `gpuyard up` says at its end: what runs where, what was left out, and what to do next."""

import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..components.kube import Kube, Object
from ..components.sandbox.control_plane import ControlPlane
from ..components.sandbox.nodes import SIMULATED, annotations
from ..config import Stack
from ..config.pools import is_gpu_resource
from ..config.problems import Failure
from .local_stack import LocalStack
from .progress import Progress


def summary(local: LocalStack, stack: Stack, progress: Progress) -> Iterator[str]:
    changes = ", ".join(f"{count} {done}" for done, count in progress.changes.items())
    yield f"\nStack {local.name} is up ({f'resources: {changes}' if changes else 'nothing changed'})."
    yield "Its nodes and pods are simulated: scheduled, not executed.\n"
    for plane in local.planes:
        # The deployment has succeeded, whatever becomes of this look at it.
        with suppress(Failure):
            yield from _pools(plane.kube(), [pool.name for pool in stack.layout])
    for warning in progress.warnings:
        yield f"\n{warning}"
    yield "\nNext:"
    yield from _next_steps(local, local.planes[0] if local.planes else None)


def command() -> str:
    """How to run gpuyard from here. After `make up` it is not on PATH."""
    own = Path(sys.executable).with_name("gpuyard")
    if shutil.which("gpuyard") or not own.exists():
        return "gpuyard"
    return shlex.quote(str(own.relative_to(Path.cwd()) if own.is_relative_to(Path.cwd()) else own))


def _pools(kube: Kube, names: list[str]) -> Iterator[str]:
    nodes: dict[str, list[Object]] = {name: [] for name in names}
    pool_of = {}
    for node in kube.items("/api/v1/nodes"):
        if pool := annotations(node).get(SIMULATED):
            nodes.setdefault(pool, []).append(node)
            pool_of[node["metadata"]["name"]] = pool
    pods: dict[str | None, Counter[str]] = {}
    for pod in kube.items("/api/v1/pods", fieldSelector="status.phase!=Succeeded"):
        pods.setdefault(pool_of.get(pod["spec"].get("nodeName")), Counter())[
            pod["metadata"]["namespace"]
        ] += 1
    rows = [("POOL", "NODES", "GPUS", "PODS BY NAMESPACE")]
    rows += [
        (name, str(len(own)), str(sum(map(_gpus, own))), _listed(pods.get(name)))
        for name, own in nodes.items()
    ]
    rows += [("(not placed)", "", "", _listed(pods[None]))] if None in pods else []
    width = max(len(row[0]) for row in rows)
    yield from (f"  {name:{width}}  {count:>5}  {gpus:>4}  {held}" for name, count, gpus, held in rows)


def _gpus(node: Object) -> int:
    return sum(int(count) for name, count in node["status"]["allocatable"].items() if is_gpu_resource(name))


def _listed(pods: Counter[str] | None) -> str:
    return ", ".join(f"{namespace} {count}" for namespace, count in sorted((pods or {}).items())) or "none"


def _next_steps(local: LocalStack, plane: ControlPlane | None) -> Iterator[str]:
    if not shutil.which("kubectl"):
        yield f'  eval "$({command()} env)"    # puts kubectl on PATH'
    if plane:
        yield f"  export KUBECONFIG={shlex.quote(str(plane.kubeconfig_path))}"
        yield "  kubectl get pods --all-namespaces --output wide"
    stack = "" if local.name == "dev" else f" --stack {local.name}"
    yield f"  {command()} down{stack}    # when you are done"
