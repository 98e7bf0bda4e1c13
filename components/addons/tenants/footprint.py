"""What the tenants take up on the host, and what vCluster makes of a tenant's pods."""

from functools import partial

from ....config import Stack
from ....config.demand import Demand
from ...footprint import Footprint, Pods, Workload
from .home import namespace_of
from .values import enforced_tolerations, own_label

CONTROL_PLANE, DNS = Demand(1, 200, 256), Demand(1, 20, 64)
NOT_SIMULATED = (
    "No tenant's own API server ran. Objects in a tenant's namespace on the host, such as {}, "
    "were held to its quota and its pools."
)


def footprint(stack: Stack) -> Footprint:
    pods = []
    for name, tenant in sorted(stack.tenants.items()):
        namespace = namespace_of(name)
        pods.append(
            Pods(name, CONTROL_PLANE, stand_in_namespace=None if tenant.via == "chart" else namespace)
        )
        if tenant.pools is None:
            pods.append(Pods("coredns", DNS, stand_in_namespace=namespace))
    namespaces = [namespace_of(name) for name in sorted(stack.tenants)]
    return Footprint(
        namespaces=namespaces,
        pods=pods,
        admit=partial(_hold_to_pools, stack),
        not_simulated=[NOT_SIMULATED.format(namespaces[0])],
    )


def _hold_to_pools(stack: Stack, workload: Workload) -> None:
    """As vCluster does when it copies a pod to the host."""
    for name, tenant in stack.tenants.items():
        if tenant.pools is None or namespace_of(name) != workload.obj["metadata"]["namespace"]:
            continue
        enforced = enforced_tolerations(tenant.pools_in(stack))
        selector = tenant.shared_labels(stack) or own_label(name)
        for spec in (pods.template["spec"] for pods in workload.pod_sets):
            spec["nodeSelector"] = spec.get("nodeSelector", {}) | selector
            spec["tolerations"] = [*spec.get("tolerations", []), *enforced]
