"""What is done to a node through the Kubernetes API, so that it needs no SSH to any host."""

import json
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from ...config.problems import Failure
from ..kube import Kube, KubeError, Object, condition, is_true, wait_for
from .machine import JOINING_TAINT

NODES = "/api/v1/nodes"
CORDONED = "gpuyard.io/cordoned"
OWNED = "gpuyard.io/owned"
TOKEN_LIFE = timedelta(hours=2)

_SECRETS = "/api/v1/namespaces/kube-system/secrets"


def annotations(node: Object) -> dict[str, str]:
    return node["metadata"].get("annotations") or {}


def settled(node: Object, labels: dict[str, str], taints: list[Object]) -> Object:
    """The patch that gives a node its pool's labels and taints, or none. Other people's are kept."""
    notes, present = annotations(node), node["spec"].get("taints") or []
    was = json.loads(notes.get(OWNED, '{"labels": [], "taints": []}'))
    now: Object = {
        "labels": sorted(labels),
        "taints": sorted([taint["key"], taint["effect"]] for taint in taints),
    }
    ours = [*was["taints"], *now["taints"], [JOINING_TAINT, "NoSchedule"]]
    others = [taint for taint in present if [taint["key"], taint["effect"]] not in ours]
    same_taints = len(present) == len(others) + len(taints) and all(taint in present for taint in taints)
    if (
        was == now
        and same_taints
        and labels.items() <= node["metadata"]["labels"].items()
        and CORDONED not in notes
    ):
        return {}
    metadata = {
        # The list of taints is replaced whole, so it must not have changed since it was read.
        "resourceVersion": node["metadata"]["resourceVersion"],
        "labels": dict.fromkeys(was["labels"]) | labels,
        "annotations": {OWNED: json.dumps(now), CORDONED: None},
    }
    uncordon = {"unschedulable": None} if CORDONED in notes else {}
    return {"metadata": metadata, "spec": {"taints": [*others, *taints], **uncordon}}


def settle(kube: Kube, name: str, labels: dict[str, str], taints: list[Object]) -> None:
    def attempt() -> bool:
        node = kube.get(f"{NODES}/{name}")
        if node is None:
            raise Failure(f"Node {name} was deleted. Reboot its host, so that it registers again.")
        try:
            return not (patch := settled(node, labels, taints)) or bool(kube.patch(f"{NODES}/{name}", patch))
        except KubeError as error:
            if error.status != 409:
                raise
            return False

    if not wait_for(attempt, 120):
        raise Failure(f"Something else keeps changing node {name}. Run `pulumi up` again.")


def await_ready(kube: Kube, name: str, release: str, seconds: int) -> None:
    def fault() -> str | None:
        node = kube.get(f"{NODES}/{name}")
        if node is None:
            return "it has not registered"
        if (running := node["status"]["nodeInfo"]["kubeletVersion"]) != release:
            return f"it runs {running}, not {release}"
        return (
            None if is_true(node, "Ready") else condition(node, "Ready").get("message", "it reports nothing")
        )

    if not wait_for(lambda: fault() is None, seconds, 1):
        raise Failure(
            f"Node {name} is not Ready after {seconds} seconds: {fault()}. On its host, see "
            "`journalctl -u kubelet -u 'k3s*'`; then run `pulumi up` again."
        )


def drain(kube: Kube, name: str, seconds: int) -> None:
    """Evict what can move, within its disruption budgets. A node that is down has nothing to wait for."""
    path, left = f"{NODES}/{name}", list[str]()
    if (node := kube.get(path)) and not node["spec"].get("unschedulable"):
        kube.patch(path, {"metadata": {"annotations": {CORDONED: "true"}}, "spec": {"unschedulable": True}})

    def empty() -> bool:
        node = kube.get(path)
        left[:] = _evict(kube, name) if node and is_true(node, "Ready") else ()
        return not left

    if not wait_for(empty, seconds, 2):
        raise Failure(
            f"Node {name} still has pods after {seconds} seconds: {'; '.join(left[:10])}. Let them finish, "
            "delete them, or raise gpuyard:cluster.drainTimeoutSeconds; then run `pulumi up` again."
        )


def _evict(kube: Kube, node: str) -> Iterator[str]:
    """Evict a node's pods, and yield those that are still there."""
    for pod in kube.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node}"):
        meta = pod["metadata"]
        stays = any(owner["kind"] in ("DaemonSet", "Node") for owner in meta.get("ownerReferences", ()))
        if stays or pod["status"].get("phase") in ("Succeeded", "Failed"):
            continue
        where = {"namespace": meta["namespace"], "name": meta["name"]}
        try:
            if "deletionTimestamp" not in meta:
                eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": where}
                kube.create("/api/v1/namespaces/{namespace}/pods/{name}/eviction".format(**where), eviction)
            yield "{namespace}/{name} is stopping".format(**where)
        except KubeError as error:
            if error.status != 404:
                cause = "is held by its disruption budget" if error.status == 429 else f"stays ({error})"
                yield f"{meta['namespace']}/{meta['name']} {cause}"


def _token_path(token: str) -> str:
    return f"{_SECRETS}/bootstrap-token-{token.partition('.')[0]}"


def publish_token(kube: Kube, token: str, node: str) -> None:
    identifier, _, secret = token.partition(".")
    data = {
        "description": f"gpuyard: joins {node}",
        "token-id": identifier,
        "token-secret": secret,
        "expiration": (datetime.now(UTC) + TOKEN_LIFE).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "usage-bootstrap-authentication": "true",
        "usage-bootstrap-signing": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    }
    body = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": f"bootstrap-token-{identifier}"},
        "type": "bootstrap.kubernetes.io/token",
        "data": {key: b64encode(value.encode()).decode() for key, value in data.items()},
    }
    kube.apply(_token_path(token), body)


def revoke_token(kube: Kube, token: str) -> None:
    # It expires by itself, so a failure here is no reason to stop.
    with suppress(KubeError):
        kube.delete(_token_path(token))
