"""What KubeRay and the stack's RayCluster take up."""

from ....config import Stack
from ....config.demand import Demand
from ...footprint import Footprint, Metrics, Pods
from ...kube import manifest
from .access import OPERATOR_NAMESPACE
from .operator_pods import operators
from .sizing import head_demand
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
    spec = ray_cluster_spec(stack.ray, stack.layout, None)
    nodes = {"ray.io/is-ray-node": "yes"}
    return Footprint(
        namespaces=[NAMESPACE],
        pods=[Pods("ray-head", head_demand(stack.ray.head))],
        metrics=[Metrics("ray", nodes, NAMESPACE, pod_labels=["ray.io/cluster", "ray.io/group"])],
        # It stands in for the real one where KubeRay's chart is left out.
        objects=[manifest("ray.io/v1", "RayCluster", NAME, NAMESPACE, spec=spec)],
    )
