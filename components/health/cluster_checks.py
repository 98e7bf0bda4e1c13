"""The checks that only look: the API server, the nodes, their GPUs, and the pods."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ...config.pools import Pool
from ...config.problems import Failure
from ..addon import PART_OF, Addon
from ..checks import Concern, Skipped, listed
from ..deployed import Deployed
from ..kube import KubeError, Object, is_true, label_selector, wait_for
from .causes import allocatable_gpus, not_ready
from .diagnosis import NODES, PODS, UNFINISHED, Diagnosis
from .placement import in_pool, is_unplaced

# A pod this young may only be starting.
STARTING_SECONDS = 60


def reachable(stack: Deployed) -> str:
    try:
        version = stack.kube.request("GET", "/version")["gitVersion"]
        stack.kube.request("GET", NODES, query={"limit": "1"})
    except KubeError as error:
        if stack.simulated:
            cure = f"Run `gpuyard up -s {stack.name}` to start the sandbox again."
        elif error.status:
            cure = "Check your credentials with `gpuyard doctor`."
        else:
            cure = "Check that the cluster is running, and that it admits this machine's address."
        raise Failure(f"{error}\n{cure}") from None
    return f"Kubernetes {version} at {stack.kube.server}"


def nodes_ready(stack: Deployed, pools: Sequence[Pool]) -> str:
    nodes = stack.kube.items(NODES)
    by_pool = {pool.name: [node for node in nodes if in_pool(pool, node)] for pool in pools}
    ours = [node for found in by_pool.values() for node in found]
    faults = [cause for node in ours if (cause := not_ready(node))]
    faults += [
        f"Pool {pool.name} has {len(by_pool[pool.name])} of its {pool.min} nodes. "
        f"They must have the labels {label_selector(dict(pool.selector))}."
        for pool in pools
        if len(by_pool[pool.name]) < pool.min
    ]
    if faults:
        raise Failure(listed(faults))
    if cordoned := [node["metadata"]["name"] for node in ours if node["spec"].get("unschedulable")]:
        raise Concern(
            listed([f"Node {name} is cordoned. Run `kubectl uncordon {name}`." for name in cordoned])
        )
    sizes = ", ".join(f"{name} {len(found)}" for name, found in by_pool.items())
    return f"{len(ours)} Ready ({sizes})"


def gpus_as_declared(stack: Deployed, pool: Pool) -> str:
    assert pool.gpu is not None
    wanted, nodes = pool.gpu.allocatable, stack.nodes_of(pool)
    if not nodes:
        raise Skipped("the pool has no node")
    diagnosis = Diagnosis(stack.kube, stack.pools)
    if short := [node for node in nodes if allocatable_gpus(node) < wanted]:
        raise Failure(listed(short, lambda node: diagnosis.of_node(node, wanted)))
    if most := max(allocatable_gpus(node) for node in nodes) - wanted:
        raise Concern(
            f"A node advertises {wanted + most} GPUs, and the pool declares {wanted}. Ray uses no more."
        )
    return f"{wanted} allocatable on {'its node' if len(nodes) == 1 else f'each of {len(nodes)} nodes'}"


def pods_running(stack: Deployed, addons: Sequence[type[Addon]]) -> str:
    """A pod of the platform that is not ready fails the check. A user's pod that waits is only told of."""
    labelled = stack.kube.items("/api/v1/namespaces", labelSelector=label_selector(PART_OF))
    namespaces = {"kube-system", *(namespace["metadata"]["name"] for namespace in labelled)}
    namespaces |= {endpoint["namespace"] for endpoint in stack.endpoints.values()}

    def is_platform(pod: Object) -> bool:
        said = {kind.is_platform(stack, pod) for kind in addons}
        return False not in said and (True in said or pod["metadata"]["namespace"] in namespaces)

    def unready() -> list[Object]:
        pods = stack.kube.items(PODS, fieldSelector=UNFINISHED)
        return [
            pod for pod in pods if not is_true(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]
        ]

    wait_for(
        lambda: not any(is_platform(pod) and _age(pod) < STARTING_SECONDS for pod in unready()),
        min(stack.seconds, STARTING_SECONDS),
        2,
    )
    stuck = unready()
    if broken := list(filter(is_platform, stuck)):
        raise Failure(_explained(stack, broken))
    if waiting := list(filter(is_unplaced, stuck)):
        raise Concern(_explained(stack, waiting))
    return "every pod of the platform is " + ("placed" if stack.simulated else "ready")


def _age(pod: Object) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])).total_seconds()


def _explained(stack: Deployed, pods: list[Object]) -> str:
    diagnosis = Diagnosis(stack.kube, stack.pools)

    def line(pod: Object) -> str:
        return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}: {diagnosis.of_pod(pod)}"

    return listed(pods, line)
