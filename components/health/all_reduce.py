"""The check that sums numbers across two nodes of a GPU pool, as a training job would."""

from collections.abc import Iterator
from functools import partial
from importlib.resources import files

from ...config.efa import efa_limits, has_efa
from ...config.pins.aws import EFA_TORCH_IMAGE
from ...config.pins.kubeflow import TORCH_IMAGE
from ...config.pools import GPU_RESOURCE, Pool
from ...config.problems import Failure
from ..checks import Check, OnlyScheduled, Skipped
from ..deployed import Deployed
from ..kube import Object, is_finished, is_true, wait_for
from .causes import last_warning, likely_cause
from .diagnosis import Diagnosis

NODES, PORT = 2, 29500
NAME_LABEL = "gpuyard.io/all-reduce"


def can_span_nodes(pool: Pool) -> bool:
    """Whether NCCL can run on two nodes of the pool. It cannot use a slice of a card, or a Jetson."""
    gpu = pool.gpu
    return gpu is not None and pool.max >= NODES and not (gpu.mig or gpu.time_slicing > 1 or gpu.is_jetson)


def torch_image(pool: Pool) -> str:
    """A PyTorch image that can use the pool's network."""
    return EFA_TORCH_IMAGE if has_efa(pool) else TORCH_IMAGE


def all_reduce_checks(deployed: Deployed) -> Iterator[Check]:
    stack, names = deployed.settings, deployed.only_pools or {pool.name for pool in deployed.pools}
    for pool in filter(can_span_nodes, stack.layout if stack else ()):
        if stack and pool.name in names:
            image = stack.gpu.check.all_reduce_image
            yield Check(f"all-reduce on {pool.name}", partial(_run, deployed, pool, image))


def all_reduce_objects(
    pool: Pool, image: str, runtime_class: str | None, seconds: float
) -> tuple[Object, Object]:
    """A Service by which the second pod finds the first, and an indexed Job that takes two whole nodes."""
    assert pool.gpu is not None
    name = f"all-reduce-{pool.name}"
    labels = {NAME_LABEL: pool.name}
    probe = files(__package__).joinpath("all_reduce_probe.py").read_text()
    launcher = [
        "torchrun",
        f"--nnodes={NODES}",
        f"--nproc-per-node={pool.gpu.count}",
        "--node-rank=$(JOB_COMPLETION_INDEX)",
    ]
    meeting = [
        f"--master-addr={name}-0.{name}",
        f"--master-port={PORT}",
        f"--rdzv-conf=timeout={seconds:.0f}",
    ]
    program = [
        "--no-python",
        "python3",
        "-c",
        probe,
        "/dev/termination-log",
        "efa" if has_efa(pool) else "any",
    ]
    container = {
        "name": "all-reduce",
        "image": image,
        "command": [*launcher, *meeting, *program],
        "resources": {
            "requests": {"cpu": "500m", "memory": "1Gi"},
            "limits": {GPU_RESOURCE: str(pool.gpu.count), **efa_limits(pool)},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{"name": "shared-mem", "mountPath": "/dev/shm"}],
    }
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "subdomain": name,
        "nodeSelector": dict(pool.selector),
        "tolerations": pool.tolerations,
        "containers": [container],
        "volumes": [{"name": "shared-mem", "emptyDir": {"medium": "Memory"}}],
        **({"runtimeClassName": runtime_class} if runtime_class else {}),
    }
    service = {"clusterIP": "None", "selector": labels, "publishNotReadyAddresses": True}
    job = {
        "completionMode": "Indexed",
        "completions": NODES,
        "parallelism": NODES,
        "backoffLimit": 0,
        # Frees the nodes if the run that made it was killed.
        "activeDeadlineSeconds": int(seconds) + 60,
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    return {"metadata": {"name": name}, "spec": service}, {"metadata": {"name": name}, "spec": job}


def _run(deployed: Deployed, pool: Pool, image: str | None) -> str:
    kube, namespace = deployed.kube, deployed.namespace
    _require_nodes(deployed, pool, image)
    service, job = all_reduce_objects(
        pool, image or torch_image(pool), deployed.runtime_class(pool), deployed.seconds
    )
    services, jobs = f"/api/v1/namespaces/{namespace}/services", f"/apis/batch/v1/namespaces/{namespace}/jobs"

    def pods() -> list[Object]:
        return kube.items(f"/api/v1/namespaces/{namespace}/pods", labelSelector=f"{NAME_LABEL}={pool.name}")

    def is_over() -> bool:
        phases = [pod["status"]["phase"] for pod in pods()]
        return "Failed" in phases or phases.count("Succeeded") == NODES

    kube.create(services, service)
    made = kube.create(jobs, job)
    try:
        wait_for(is_over, deployed.seconds)
        return _verdict(deployed, made, pods())
    finally:
        for path in (jobs, services):
            kube.delete(f"{path}/{job['metadata']['name']}")


def _require_nodes(deployed: Deployed, pool: Pool, image: str | None) -> None:
    """Skip the check where it would wait for people's jobs, or start nodes unasked."""
    assert pool.gpu is not None
    if pool.arch == "arm64" and not image:
        raise Skipped("its usual image is for x86; set gpuyard:gpu.check.allReduceImage")
    nodes, diagnosis = deployed.nodes_of(pool), Diagnosis(deployed.kube)
    idle = sum(is_true(node, "Ready") and diagnosis.free_gpus(node) >= pool.gpu.count for node in nodes)
    # Only a pool that is meant for such jobs is worth two new nodes.
    may_wake = has_efa(pool) and idle + pool.max - len(nodes) >= NODES
    if idle < NODES and not (may_wake and deployed.may_scale):
        hint = "; --scale starts them" if may_wake else ""
        raise Skipped(f"it needs {NODES} idle nodes, and the pool has {idle}{hint}")


def _verdict(deployed: Deployed, job: Object, pods: list[Object]) -> str:
    diagnosis = Diagnosis(deployed.kube, deployed.pools)
    if len(pods) < NODES and not any(map(is_finished, pods)):
        raise Failure(likely_cause(last_warning(diagnosis.events(job)) or "Its Job made no pod"))
    if failed := [pod for pod in pods if pod["status"]["phase"] == "Failed"]:
        raise Failure(_message(failed[0]) or diagnosis.of_pod(failed[0]))
    if stuck := [pod for pod in pods if pod["status"]["phase"] == "Pending"]:
        raise Failure(diagnosis.of_pod(stuck[0]))
    if not all(map(is_finished, pods)):
        raise Failure(
            f"Its pods ran for {deployed.seconds:.0f} s without a result. See that pods on different "
            "nodes reach each other, and that the cluster's DNS answers."
        )
    if deployed.simulated:
        raise OnlyScheduled("its pods got two simulated nodes; nothing was summed")
    return _message(pods[0])


def _message(pod: Object) -> str:
    states = [status["state"] for status in pod["status"].get("containerStatuses", ())]
    return "".join(state.get("terminated", {}).get("message", "") for state in states).strip()
