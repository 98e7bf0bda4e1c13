"""Each diagnosis, on a real API server and scheduler whose cluster is broken in that way."""

from contextlib import contextmanager
from itertools import count

import pytest

from gpuyard.components.health.diagnosis import Diagnosis
from gpuyard.components.health.gpu_check import GpuCheckStep
from gpuyard.components.health.gpu_job import check_job
from gpuyard.components.health.gpu_run import BUSY, PoolCheck
from gpuyard.components.health.placement import is_unplaced
from gpuyard.components.kube import STRATEGIC_PATCH, wait_for
from gpuyard.components.sandbox.simulator.kubelets import MESSAGE
from gpuyard.config import parse
from gpuyard.config.pools import GPU_RESOURCE, POOL_LABEL
from gpuyard.config.problems import Failure
from support.clusters import make_namespace, place, set_pools
from support.command_line import container, ended, set_status, stand_in_kubelet, warn
from support.stacks import sandbox

pytestmark = pytest.mark.engine

POOLS = parse(sandbox(pools={"cpu": {"count": 1, "cpus": 4}, "l4": {"count": 1, "gpu": {"count": 1}}})).layout
L4, NODE = POOLS[1], "l4.1.sandbox"
NODE_PATH = f"/api/v1/nodes/{NODE}"
GPU_TAINT = {"key": GPU_RESOURCE, "value": "present", "effect": "NoSchedule"}
STRAY_TAINT = {"key": "team", "value": "vision", "effect": "NoSchedule"}
SECONDS = 120
_numbers = count()


@pytest.fixture(scope="module")
def kube(plane):
    set_pools(plane, POOLS)
    return plane.kube()


@pytest.fixture
def namespace(kube):
    name = f"test-{next(_numbers)}"
    make_namespace(kube, name)
    yield name
    for path in (f"/apis/apps/v1/namespaces/{name}/daemonsets", f"/api/v1/namespaces/{name}/pods"):
        kube.delete(path, gracePeriodSeconds="0")
    assert wait_for(lambda: not kube.items("/api/v1/pods"), SECONDS, 0.1)


@contextmanager
def changed(kube, path, broken, mended):
    kube.patch(path, broken, STRATEGIC_PATCH)
    try:
        yield
    finally:
        kube.patch(path, mended, STRATEGIC_PATCH)


def tainted(kube):
    return changed(
        kube, NODE_PATH, *({"spec": {"taints": [GPU_TAINT, *more]}} for more in ([STRAY_TAINT], []))
    )


def advertising(kube, gpus):
    states = ({"status": {"allocatable": {GPU_RESOURCE: str(number)}}} for number in (gpus, 1))
    return changed(kube, f"{NODE_PATH}/status", *states)


def check(kube, namespace, runtime_class=None, gpus=1, nodes=1):
    return PoolCheck(kube, "l4", nodes, gpus, check_job(L4, namespace, "python", runtime_class), POOLS, 0)


def failure_of(pool_check, seconds=SECONDS):
    with pytest.raises(Failure) as raised:
        pool_check.run(seconds)
    assert pool_check.kube.items("/apis/batch/v1/jobs") == []
    return str(raised.value)


def pod_spec(limits=None, **more):
    return {"containers": [{"name": "main", "image": "x", "resources": {"limits": limits or {}}}], **more}


def waiting(kube, namespace, spec):
    pod = place(kube, spec, namespace, seconds=0)
    assert is_unplaced(pod)
    return pod


def cause(kube, namespace, spec):
    return Diagnosis(kube, POOLS).of_pod(waiting(kube, namespace, spec))


def install_plugin(kube, namespace):
    labels = {"app": "plugin"}
    pod = pod_spec(nodeSelector=dict(L4.selector), tolerations=L4.tolerations)
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    body = {"metadata": {"name": "nvidia-device-plugin"}, "spec": spec}
    kube.create(f"/apis/apps/v1/namespaces/{namespace}/daemonsets", body)


def test_the_step_gives_the_probe_s_verdict_and_leaves_no_job(plane, kube, namespace):
    inputs = {"kubeconfig": plane.kubeconfig_path.read_text(), "pool": "l4", "nodes": 1, "gpus": 1}
    inputs |= {"job": check_job(L4, namespace, "python", None), "timeoutSeconds": SECONDS}
    with stand_in_kubelet(kube, NODE, lambda pod: set_status(kube, pod, ended(0, "passed on L4, CUDA 13.0"))):
        assert GpuCheckStep().apply(inputs, None) == {"result": "passed on L4, CUDA 13.0"}
    assert kube.items("/apis/batch/v1/jobs") == []


@pytest.mark.parametrize("pool", POOLS, ids=lambda pool: pool.name)
def test_the_job_meets_the_restricted_pod_security_standard(kube, namespace, pool):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})
    job = check_job(pool, namespace, "python", None)
    assert PoolCheck(kube, pool.name, 1, 0, job).run_job(SECONDS) == MESSAGE


def test_it_does_not_compete_with_people_s_jobs(kube, namespace):
    place(kube, pod_spec({GPU_RESOURCE: 1}), namespace)
    assert check(kube, namespace).run(SECONDS) == BUSY


def test_a_taint_that_the_pool_does_not_declare(kube, namespace):
    with tainted(kube):
        said = failure_of(check(kube, namespace))
    assert "does not tolerate the taint team=vision:NoSchedule. The nodes' pool does not" in said
    assert "The scheduler says: 0/2 nodes are available" in said


def test_a_pool_s_taint_that_a_pod_does_not_tolerate(kube, namespace):
    said = cause(kube, namespace, pod_spec(nodeSelector=dict(L4.selector)))
    assert "taint nvidia.com/gpu=present:NoSchedule. To use pool l4, give the pod a toleration" in said


def test_no_plugin_at_all(kube, namespace):
    with advertising(kube, 0):
        said = failure_of(check(kube, namespace), 0)
    assert f"{NODE} advertises 0 of 1 GPUs. No device plugin pod is on it, and the cluster has no" in said


def test_no_plugin_pod_on_the_node(kube, namespace):
    with advertising(kube, 0), tainted(kube):
        install_plugin(kube, namespace)
        said = failure_of(check(kube, namespace), 0)
    assert (
        "No device plugin pod is on it: the plugin does not tolerate the taint team=vision:NoSchedule" in said
    )


def test_a_plugin_that_runs_and_finds_no_card(kube, namespace):
    install_plugin(kube, namespace)
    assert wait_for(lambda: kube.items("/api/v1/pods", fieldSelector="status.phase=Running"), SECONDS)
    with advertising(kube, 0):
        assert "finds no card: the driver or toolkit is missing" in failure_of(check(kube, namespace), 0)


def test_a_driver_mismatch_that_stops_the_plugin(kube, namespace):
    message = "nvidia-container-cli: initialization error: nvml error: driver/library version mismatch"
    last = {"terminated": {"exitCode": 128, "message": message}}
    crashing = container("main", {"waiting": {"reason": "CrashLoopBackOff"}}, lastState=last)
    status = {"phase": "Running", "containerStatuses": [crashing]}
    with advertising(kube, 0), stand_in_kubelet(kube, NODE, lambda pod: set_status(kube, pod, status)):
        install_plugin(kube, namespace)
        assert wait_for(lambda: kube.items("/api/v1/pods", fieldSelector="status.phase=Running"), SECONDS)
        said = failure_of(check(kube, namespace), 0)
    assert "Its device plugin does not run" in said
    assert "upgraded under its loaded kernel module. Reboot the node." in said


@pytest.mark.parametrize(
    ("verdict", "cure"),
    [
        ("cuInit gave CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)", "Reboot the node."),
        ("libcuda.so.1 is not in the container", "did not run under NVIDIA's runtime"),
        ("cuInit gave CUDA_ERROR_SYSTEM_NOT_READY (802)", "fabric manager is not running"),
        ("the kernel got 3 of 65536 results wrong", "Xid errors"),
    ],
)
def test_a_probe_that_fails(kube, namespace, verdict, cure):
    with stand_in_kubelet(kube, NODE, lambda pod: set_status(kube, pod, ended(1, verdict))):
        said = failure_of(check(kube, namespace))
    assert said.startswith(f"The GPU check failed on pool l4. {verdict}.")
    assert cure in said


def test_a_runtime_that_containerd_lacks(kube, namespace):
    message = (
        'Failed to create pod sandbox: failed to get sandbox runtime: no runtime for "nvidia" is configured'
    )
    with stand_in_kubelet(kube, NODE, lambda pod: warn(kube, pod, "FailedCreatePodSandBox", message)):
        assert "containerd lacks the NVIDIA runtime" in failure_of(check(kube, namespace))


def test_a_runtime_class_that_does_not_exist(kube, namespace):
    said = failure_of(check(kube, namespace, runtime_class="nvidia"))
    assert 'RuntimeClass "nvidia" not found. The RuntimeClass that GPU pods name does not exist' in said


def test_an_image_that_cannot_be_pulled(kube, namespace):
    state = {"waiting": {"reason": "ImagePullBackOff", "message": 'Back-off pulling image "python"'}}
    status = {"containerStatuses": [container("check", state)]}
    with stand_in_kubelet(kube, NODE, lambda pod: set_status(kube, pod, status)):
        assert "The node cannot pull the image" in failure_of(check(kube, namespace))


def test_a_node_that_is_not_ready(kube, namespace):
    down = {"type": "Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."}
    states = ({"status": {"conditions": [ready]}} for ready in (down, {"type": "Ready", "status": "True"}))
    with changed(kube, f"{NODE_PATH}/status", *states):
        said = failure_of(check(kube, namespace), 0)
    assert f"Node {NODE} is not Ready: Kubelet stopped posting node status." in said


def test_fewer_cards_or_nodes_than_declared(kube, namespace):
    assert "advertises 1 of 4 GPUs. Compare the pool's `gpu`" in failure_of(check(kube, namespace, gpus=4), 0)
    assert "1 of its 3 nodes have the labels" in failure_of(check(kube, namespace, nodes=3), 0)


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (None, "Its claim data does not exist."),
        ({}, "Its claim data is unbound: it names no StorageClass, and none is the default."),
        ({"storageClassName": "fast"}, "Its claim data is unbound: StorageClass fast gave it no volume."),
    ],
)
def test_an_unbound_claim(kube, namespace, claim, expected):
    if claim is not None:
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, **claim}
        claims = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
        kube.create(claims, {"metadata": {"name": "data"}, "spec": spec})
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    assert cause(kube, namespace, pod_spec(volumes=[volume])).startswith(expected)


def test_a_pool_at_its_maximum(kube, namespace):
    place(kube, pod_spec({GPU_RESOURCE: 1}), namespace)
    pod = waiting(kube, namespace, pod_spec({GPU_RESOURCE: 1}))
    warn(kube, pod, "NotTriggerScaleUp", "pod didn't trigger scale-up: 1 max node group size reached")
    said = Diagnosis(kube, POOLS).of_pod(pod)
    assert said.startswith("Pool l4 is at its maximum of 1 node.")
    assert said.endswith("The autoscaler says: pod didn't trigger scale-up: 1 max node group size reached")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (
            pod_spec({GPU_RESOURCE: 2}),
            "It asks for 2 nvidia.com/gpu, and the largest node that it may use has 1",
        ),
        (pod_spec({"cpu": 6}), "It asks for 6 cpu, and the largest node that it may use has 3.9 cpu"),
        (pod_spec({"memory": "64Gi"}), "It asks for 64.0 GiB of memory"),
        (pod_spec(nodeSelector={POOL_LABEL: "h100"}), "No node has the labels that it selects"),
        (pod_spec({GPU_RESOURCE: 1}, nodeSelector={POOL_LABEL: "cpu"}), "no node that it selects advertises"),
    ],
)
def test_a_pod_that_no_node_suits(kube, namespace, spec, expected):
    assert expected in cause(kube, namespace, spec)


def test_a_cordoned_node(kube, namespace):
    with changed(kube, NODE_PATH, *({"spec": {"unschedulable": value}} for value in (True, None))):
        assert f"kubectl uncordon {NODE}" in cause(kube, namespace, pod_spec({GPU_RESOURCE: 1}))


def test_an_empty_pool_that_does_not_wake(kube, namespace):
    (dead,) = parse(sandbox(pools={"cpu": {}, "a100": {"min": 0, "max": 2, "gpu": {"count": 8}}})).gpu_pools
    pod = waiting(kube, namespace, check_job(dead, namespace, "python", None)["spec"]["template"]["spec"])
    assert "Pool a100 has no node, and none has come" in Diagnosis(kube, [*POOLS, dead]).of_pod(pod)
