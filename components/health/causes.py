"""From what the API server shows to the likely cause, and its cure."""

from ...config.pools import is_gpu_resource
from ..kube import Object, condition, is_true
from .placement import is_unplaced, scheduler_reason, untolerated

_REBOOT = "The driver was upgraded under its loaded kernel module. Reboot the node."
_OLD_DRIVER = "The node's driver is too old for the image's CUDA. Upgrade it, or use an older image."

# Text in a pod's status or events, and what it usually means.
_SIGNS = {
    "libcuda.so.1": "The pod did not run under NVIDIA's runtime. Install the container toolkit on the node "
    "and make it containerd's default, or name its RuntimeClass.",
    "no runtime for": "The node's containerd lacks the NVIDIA runtime. Install the container toolkit there "
    "and restart containerd or k3s.",
    "RuntimeClass": "The RuntimeClass that GPU pods name does not exist. Create it, or name none.",
    "unresolvable CDI": "The node has no CDI file for its cards. Run `nvidia-ctk cdi generate` there, "
    "or restart its toolkit pod.",
    "MISMATCH": _REBOOT,
    "version mismatch": _REBOOT,
    "COMPAT_NOT_SUPPORTED": _REBOOT,
    "unsatisfied condition: cuda": _OLD_DRIVER,
    "UNSUPPORTED_PTX_VERSION": _OLD_DRIVER,
    "driver not loaded": "The node's driver is not loaded. Run `nvidia-smi` there. After a kernel upgrade, "
    "build the driver again.",
    "OUT_OF_MEMORY": "Other processes hold the card's memory. See them with `nvidia-smi` on the node.",
    "SYSTEM_NOT_READY": "The node has NVSwitches, and its fabric manager is not running. Start it.",
    "NO_DEVICE": "The container got the driver but no card. Restart the node's device plugin pod.",
    "results wrong": "The card computes wrongly. Look for Xid errors in the node's kernel log.",
    "ImagePull": "The node cannot pull the image. Check its name, and the node's route to the registry.",
    "exec format error": "The image is built for another CPU architecture than the node's.",
    "OOMKilled": "It used more memory than its limit. Raise the limit.",
}


def allocatable_gpus(node: Object) -> int:
    allocatable = node.get("status", {}).get("allocatable", {})
    return sum(int(amount) for name, amount in allocatable.items() if is_gpu_resource(name))


def known_cause(symptom: str) -> str | None:
    return next((cause for sign, cause in _SIGNS.items() if sign in symptom), None)


def likely_cause(symptom: str) -> str:
    return f"{symptom.rstrip('.')}. {known_cause(symptom) or ''}".strip()


def pod_symptom(pod: Object, events: list[Object]) -> str:
    """What holds up a pod, or how it ended."""
    status = pod["status"]
    if is_unplaced(pod):
        return f"It cannot be scheduled: {scheduler_reason(pod)}"
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        if not container["ready"] and (symptom := _container_symptom(container)):
            return symptom
    since_placed = [event for event in events if event.get("reason") != "FailedScheduling"]
    if symptom := status.get("message") or last_warning(since_placed):
        return str(symptom)
    return "It runs, and is not ready" if status["phase"] == "Running" else f"It is {status['phase']}"


def _container_symptom(container: Object) -> str | None:
    ended = container["state"].get("terminated") or container.get("lastState", {}).get("terminated")
    if ended and ended["exitCode"]:
        fact = f"Container {container['name']} exited with status {ended['exitCode']} ({ended.get('reason')})"
        return str(ended.get("message") or fact).strip()
    waiting = container["state"].get("waiting", {})
    return f"{waiting.get('reason')}: {waiting['message']}" if waiting.get("message") else None


def last_warning(events: list[Object]) -> str | None:
    def when(event: Object) -> str:
        return str(event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])

    latest = max((event for event in events if event.get("type") == "Warning"), key=when, default=None)
    return latest.get("message") if latest else None


def is_plugin(obj: Object) -> bool:
    """Whether a pod or DaemonSet is a device plugin, and not one of the helpers that are named after it."""
    name = obj["metadata"]["name"]
    helpers = ("discovery", "mps-control", "validator")
    return "device-plugin" in name and not any(part in name for part in helpers)


def not_ready(node: Object) -> str | None:
    if is_true(node, "Ready"):
        return None
    name, said = node["metadata"]["name"], condition(node, "Ready").get("message") or "it reports nothing"
    return f"Node {name} is not Ready: {said.rstrip('.')}. Run `kubectl describe node {name}`."


def missing_plugin(node: Object, daemon_sets: list[Object]) -> str:
    """Why no device plugin pod is on a node."""
    plugins = [daemon_set for daemon_set in daemon_sets if is_plugin(daemon_set)]
    if not plugins:
        return (
            "No device plugin pod is on it, and the cluster has no plugin. Choose a gpuyard:gpu.stack. "
            "With GPU Operator, see `kubectl describe clusterpolicy`."
        )
    if taints := untolerated(plugins[0]["spec"]["template"]["spec"], node):
        return (
            f"No device plugin pod is on it: the plugin does not tolerate the taint {taints[0]}. "
            "Add that to the pool's `taints`, or take it off the node."
        )
    meta = plugins[0]["metadata"]
    return (
        "No device plugin pod is on it. Compare the node's labels with what "
        f"`kubectl -n {meta['namespace']} get daemonset {meta['name']} -o yaml` selects."
    )
