"""From what the API server shows to the likely cause, and its cure."""

from typing import Any

from ...config.pools import GPU_RESOURCE

Object = dict[str, Any]

# Text in a pod's status or events, and what it usually means.
_SIGNS = {
    "libcuda.so.1": "The pod did not run under NVIDIA's runtime. Install the container toolkit on the node "
    "and make it containerd's default, or name its RuntimeClass.",
    "no runtime for": "The node's containerd lacks the NVIDIA runtime. Install the container toolkit there "
    "and restart containerd or k3s.",
    "RuntimeClass": "The RuntimeClass that GPU pods name does not exist. Create it, or name none.",
    "MISMATCH": "The driver was upgraded under its loaded kernel module. Reboot the node.",
    "version mismatch": "The driver was upgraded under its loaded kernel module. Reboot the node.",
    "SYSTEM_NOT_READY": "The node has NVSwitches, and its fabric manager is not running. Start it.",
    "NO_DEVICE": "The container got the driver but no card. Restart the node's device plugin pod.",
    "results wrong": "The card computes wrongly. Look for Xid errors in the node's kernel log.",
    "ImagePull": "The node cannot pull the image. Check its name, and the node's route to the registry.",
    "untolerated taint": "The nodes have a taint that the pool does not declare. Add it to its `taints`.",
}


def allocatable_gpus(node: Object) -> int:
    return int(node.get("status", {}).get("allocatable", {}).get(GPU_RESOURCE, 0))


def likely_cause(symptom: str) -> str:
    cause = next((cause for sign, cause in _SIGNS.items() if sign in symptom), None)
    return f"{symptom.rstrip('.')}. {cause}" if cause else f"{symptom.rstrip('.')}."


def pod_symptom(pod: Object, events: list[Object]) -> str:
    """What holds a pod up, or how it ended."""
    status = pod["status"]
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        ended = container["state"].get("terminated") or container.get("lastState", {}).get("terminated")
        if ended and ended["exitCode"]:
            return str(ended.get("message") or f"It exited with status {ended['exitCode']}").strip()
        waiting = container["state"].get("waiting", {})
        if waiting.get("message"):
            return f"{waiting.get('reason')}: {waiting['message']}"
    for condition in status.get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return f"It cannot be scheduled: {condition.get('message')}"
    return last_warning(events) or status.get("message") or f"It is {status['phase']}"


def last_warning(events: list[Object]) -> str | None:
    warnings = [event for event in events if event.get("type") == "Warning"]
    latest = max(warnings, key=lambda event: event["metadata"]["creationTimestamp"], default=None)
    return latest["message"] if latest else None


def plugin_pods(pods: list[Object]) -> list[Object]:
    return [
        pod
        for pod in pods
        if "device-plugin" in pod["metadata"]["name"]
        and not any(part in pod["metadata"]["name"] for part in ("discovery", "mps-control", "validator"))
    ]


def node_shortfall(node: Object, wanted: int, pods_on_node: list[Object], events: list[Object]) -> str:
    """Why a node advertises fewer GPUs than its pool declares. `events` are those of its plugin's pod."""
    name, found = node["metadata"]["name"], allocatable_gpus(node)
    if not any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", [])):
        return f"Node {name} is not Ready. Run `kubectl describe node {name}`."
    fact = f"Node {name} advertises {found} of {wanted} GPUs."
    if found:
        return f"{fact} Compare the pool's `gpu` settings with `nvidia-smi -L` on the node."
    plugins = plugin_pods(pods_on_node)
    if not plugins:
        return (
            f"{fact} No device plugin pod is on it. Check that the pool declares every taint of the node, "
            "and that gpuyard:gpu.stack is not `none`."
        )
    pod = plugins[0]
    logs = f"kubectl -n {pod['metadata']['namespace']} logs {pod['metadata']['name']} --all-containers"
    if all(container["ready"] for container in pod["status"].get("containerStatuses") or [{"ready": False}]):
        return f"{fact} Its device plugin finds no card: the driver or toolkit is missing. See `{logs}`."
    return f"{fact} Its device plugin does not run: {likely_cause(pod_symptom(pod, events))} See `{logs}`."
