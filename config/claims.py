"""The volumes of the default StorageClass that a stack's add-ons claim."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .addons.kubeflow import Component
    from .stack import Stack

GRAFANA_GIB, TENANT_GIB = 2, 5
# As Kubeflow's manifests have them: a database and an object store, and a database.
KUBEFLOW_GIB: dict[Component, int] = {"pipelines": 40, "katib": 10}


class Claims(NamedTuple):
    name: str
    gib: int
    # False for those that appear only once people use the cluster.
    at_first: bool = True


def declared_claims(stack: Stack) -> Iterator[Claims]:
    monitoring, kubeflow = stack.monitoring, stack.kubeflow
    if monitoring.enabled and monitoring.storage_gib:
        yield Claims("monitoring", monitoring.storage_gib + GRAFANA_GIB)
    if gib := sum(size for name, size in KUBEFLOW_GIB.items() if kubeflow.has(name)):
        yield Claims("Kubeflow", gib)
    if kubeflow.has("notebooks") and kubeflow.users:
        yield Claims("one notebook for each user", len(kubeflow.users) * kubeflow.notebooks.volume_gib, False)
    if stack.tenants:
        yield Claims("tenants", len(stack.tenants) * TENANT_GIB)
