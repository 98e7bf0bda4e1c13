"""What KubeRay and the stack's RayCluster take up."""

from ....config import Stack
from ....config.demand import Demand
from ...footprint import Footprint, Metrics, Pods
from .access import OPERATOR_NAMESPACE
from .operator_pods import operators
from .sizing import AUTOSCALER_CPUS, AUTOSCALER_GIB
from .spec import NAME, NAMESPACE, ray_cluster_spec


def of_operator(stack: Stack) -> Footprint:
    gates = stack.ray.values.get("featureGates")
    listed = [gate for gate in gates if isinstance(gate, dict)] if isinstance(gates, list) else []
    return Footprint(
        namespaces=[OPERATOR_NAMESPACE],
        pods=[Pods("kuberay-operator", Demand(1, 100, 512))],
        operators=operators([str(gate.get("name")) for gate in listed if gate.get("enabled")]),
    )


def of_cluster(stack: Stack) -> Footprint:
    head = stack.ray.head
    cpus, gib = head.cpus + AUTOSCALER_CPUS, head.memory_gib / 2 + AUTOSCALER_GIB
    # It stands in for the real one where KubeRay's chart is left out.
    cluster = {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": NAME, "namespace": NAMESPACE},
        "spec": ray_cluster_spec(stack.ray, stack.layout, None),
    }
    nodes = {"ray.io/is-ray-node": "yes"}
    return Footprint(
        namespaces=[NAMESPACE],
        pods=[Pods("ray-head", Demand(1, int(cpus * 1000), int(gib * 1024)))],
        metrics=[Metrics("ray", nodes, NAMESPACE, pod_labels=["ray.io/cluster", "ray.io/group"])],
        objects=[cluster],
    )
