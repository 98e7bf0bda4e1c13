"""The hazards of the `existing` target. Offline, nothing tells which cluster a kubeconfig leads to."""

from collections.abc import Iterator

from ...config import Stack
from ...config.targets.existing import ExistingCluster
from ..changes.diff import KUBERNETES_PROVIDER
from ..changes.hazards import Hazards
from ..planning import Planned


def _replaced_for(resource: Planned, old: Stack, new: Stack) -> Iterator[str]:
    """Two named contexts are taken for two clusters."""
    contexts = {stack.cluster.context for stack in (old, new) if isinstance(stack.cluster, ExistingCluster)}
    if resource.type == KUBERNETES_PROVIDER and len(contexts - {None}) == 2:
        yield "context"


HAZARDS = Hazards(
    replaced_for=_replaced_for,
    assumes=("It cannot see the cluster, and assumes no metrics server, storage or cert-manager there.",),
)
