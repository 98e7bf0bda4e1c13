"""Whether Kubeflow fits this cluster, in the ways that the stack file alone cannot tell."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import pulumi
from pulumi_kubernetes.core.v1 import Namespace

from ....config import Problem, Stack, StackError, cards
from ....config.pools import Pool
from ... import capacity
from ...addon import Site
from ...cluster import Cluster
from ...preflight import Needs
from .chart import Layer
from .gpu_pods import POLICIES_SINCE


def refuse_foreign(layers: Iterable[Layer], cluster: Cluster) -> None:
    needed = {name for layer in layers for name in layer.namespaces}
    if taken := sorted(needed & cluster.foreign_namespaces):
        message = (
            f"Kubeflow makes namespaces that this cluster has from someone else: {', '.join(taken)}. "
            "Remove what is in them first. Of the components, only `trainer` can run beside another Istio."
        )
        raise StackError([Problem(("kubeflow", "components"), message)])


def warn(site: Site, first_object: Namespace) -> None:
    """Warn of what the stack shows, and of the running nodes where it does not tell their size."""
    stack, cluster = site.stack, site.cluster
    for warning in _warnings(stack, cluster):
        pulumi.log.warn(warning)
    if site.assumed or cluster.simulated or capacity.planned_nodes(stack):
        return
    # The nodes that this run makes have joined by the time that there is an object.
    joined = first_object.id if stack.cluster.makes_nodes else None
    footprints = Needs.at(site).footprints
    known = pulumi.Output.all(cluster.kubeconfig, joined)
    lack = known.apply(lambda values: capacity.of_live_nodes(footprints, values[0]))
    lack.apply(lambda words: pulumi.log.warn(words) if words else None)


def warn_of_old_cuda(stack: Stack, verdicts: Mapping[str, pulumi.Output[str]]) -> None:
    """Warn from the GPU check's verdicts, which name each pool's real card and its driver's CUDA."""
    for pool in stack.gpu_pools:
        if pool.name in verdicts:
            warning = verdicts[pool.name].apply(partial(old_cuda, stack, pool))
            warning.apply(lambda words: pulumi.log.warn(words) if words else None)


def old_cuda(stack: Stack, pool: Pool, verdict: str | None) -> str | None:
    found = re.match(r"passed on (.+), CUDA (\d+)\.\d+", verdict or "")
    # The stack's own warning has named a card that it declares.
    if not found or (pool.gpu and stack.kubeflow.cuda_warning(pool.name, pool.gpu.cards)):
        return None
    return stack.kubeflow.cuda_warning(pool.name, cards.matching(found[1]), int(found[2]))


def _warnings(stack: Stack, cluster: Cluster) -> Iterator[str]:
    if not stack.kubeflow.has("dashboard"):
        return
    # GPU Operator hands out cards by CDI, which needs no runtime class.
    by_class = cluster.gpu_pools and cluster.gpu.runtime_class and stack.gpu.stack != "operator"
    if by_class and cluster.version < POLICIES_SINCE:
        yield (
            f"GPU pods need the RuntimeClass `{cluster.gpu.runtime_class}` here, which notebooks and "
            f"pipeline steps get from Kubernetes {POLICIES_SINCE} on. Raise gpuyard:cluster.version, "
            "or set gpuyard:gpu.stack to `operator`."
        )
    for key, what, enabled, bundled in (
        ("storage", "a default StorageClass", stack.storage.enabled, cluster.bundled.storage_class),
        ("certManager", "cert-manager", stack.cert_manager.enabled, cluster.bundled.cert_manager),
    ):
        if enabled is False and not bundled:
            yield f"Kubeflow needs {what}. Remove gpuyard:{key}.enabled, unless you install one yourself."
