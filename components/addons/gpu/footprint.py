"""What the device plugin or GPU Operator takes up, and the pods that a GPU node would not start."""

from dataclasses import replace

from ....config import Stack
from ....config.demand import Demand
from ....config.pins import charts
from ....config.pools import Pool, is_gpu_resource
from ...footprint import Footprint, Metrics, Pods, runtime_class
from ...kube import Object

# GPU Operator's `app` label on its exporter's pods and ServiceMonitor.
OPERATOR_EXPORTER = "nvidia-dcgm-exporter"
# Node Feature Discovery's master and garbage collector, and its worker.
_DISCOVERY = [Pods("nfd", Demand(2, 110, 256)), Pods("nfd-worker", Demand(1, 5, 64), "every node")]


def footprint(stack: Stack) -> Footprint:
    unnamed = [pool.name for pool in stack.gpu_pools if pool.gpu and not pool.gpu.cards]
    note = f"The cards of {', '.join(unnamed)} are unknown, so their nodes had no labels for a model."
    common = Footprint(
        node_refusal=too_many_slices,
        discovered_labels=["nvidia.com/", "feature.node.kubernetes.io/"],
        not_simulated=[f"{note} Give `gpu.model`."] if unnamed else [],
    )
    if stack.gpu.stack != "operator":
        # The plugin, and GPU feature discovery.
        plugin = Pods("device-plugin", Demand(2), "GPU nodes")
        return replace(common, namespaces=[charts.DEVICE_PLUGIN.name], pods=[*_DISCOVERY, plugin])
    namespace = charts.GPU_OPERATOR.name
    # The plugin, GPU feature discovery, the exporter and the validator.
    operands = Pods("operands", Demand(4), "GPU nodes", stand_in_namespace=namespace)
    exporter = Metrics("dcgm", {"app": OPERATOR_EXPORTER}, namespace)
    return replace(
        common,
        namespaces=[namespace],
        pods=[*_DISCOVERY, Pods("gpu-operator", Demand(1, 200, 100)), operands],
        metrics=[] if stack.monitoring.installs_exporter(stack) else [exporter],
        objects=[runtime_class(name) for name in ("nvidia", "nvidia-cdi", "nvidia-legacy")],
    )


def too_many_slices(spec: Object, pool: Pool) -> str | None:
    """The plugin's `failRequestsGreaterThanOne`, which the kubelet applies to each container."""
    if not pool.gpu or pool.gpu.time_slicing == 1:
        return None
    for container in [*spec["containers"], *spec.get("initContainers", [])]:
        for name, amount in container.get("resources", {}).get("limits", {}).items():
            if is_gpu_resource(name) and str(amount) not in ("0", "1"):
                return (
                    f"It asks for {amount} {name}, and pool {pool.name} gives a container one time slice at "
                    "most. Ask for one, or select a pool of whole cards."
                )
    return None
