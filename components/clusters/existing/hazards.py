"""The hazards of the `existing` target. Offline, nothing tells which cluster a kubeconfig leads to."""

from collections.abc import Iterator

from ....config import Stack
from ....config.targets.existing import ExistingCluster
from ...changes.diff import KUBERNETES_PROVIDER
from ...changes.hazards import Context, Hazard, Hazards, Kind
from ...planning import Planned

ANOTHER = (
    "Changes {}, so this may be another cluster. `up` would then remove all that the stack installed from "
    "the present one, with its volumes. `gpuyard report` can tell."
)


def _replaced_for(resource: Planned, old: Stack, new: Stack) -> Iterator[str]:
    """Two named contexts are taken for two clusters."""
    contexts = {stack.cluster.context for stack in (old, new) if isinstance(stack.cluster, ExistingCluster)}
    if resource.type == KUBERNETES_PROVIDER and len(contexts - {None}) == 2:
        yield "context"


def _settings(old: Stack, new: Stack, context: Context) -> Iterator[Hazard]:
    """A real preview has asked the cluster for its identity."""
    before, after = old.cluster_as(ExistingCluster), new.cluster_as(ExistingCluster)
    for key in ("kubeconfig", "context"):
        in_file = any(edit.path == ("gpuyard:cluster", key) for edit in context.edits)
        if not context.diff.real and (in_file or getattr(before, key) != getattr(after, key)):
            yield Hazard(Kind.UNKNOWN, ANOTHER, (f"gpuyard:cluster.{key}",))


HAZARDS = Hazards(
    settings=_settings,
    replaced_for=_replaced_for,
    assumes=("It cannot see the cluster, and assumes no metrics server, storage or cert-manager there.",),
)
