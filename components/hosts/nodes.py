"""The two resources around a host's install.

Pulumi deletes in reverse, so removing a host runs: `Node` drains it and takes it out of etcd, a command
uninstalls it, and `Enrolment` deletes its Node object.
"""

from __future__ import annotations

import secrets
import string
from functools import cache
from typing import TYPE_CHECKING, Any

import pulumi
import yaml
from pulumi import dynamic

from ...config.problems import Failure
from ..dynamic import Props, Step

if TYPE_CHECKING:
    from ..kube import Kube, Object

_SHARED = ("kubeconfig", "otherServers", "node", "vm", "role", "revision", "drainSeconds", "waitSeconds")


class EnrolmentStep(Step):
    """Makes way for an install: a join token for a new node, a drain for a worker that will restart."""

    inputs = (*_SHARED, "restartsOn", "needsToken")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        from . import node_api

        kube, name = _connect(inputs), inputs["node"]
        if previous and previous["vm"] != inputs["vm"]:
            NodeStep().remove(inputs | {"node": previous["node"]})
            self.remove(inputs | {"node": previous["node"]})
            previous = None
        if previous and previous["revision"] != inputs["revision"] and inputs["role"] == "worker":
            node_api.drain(kube, name, inputs["drainSeconds"])
        if not inputs["needsToken"]:
            return {"token": ""}
        token = previous["token"] if previous else f"{_random(6)}.{_random(16)}"
        if kube.get(f"{node_api.NODES}/{name}") is None:
            node_api.publish_token(kube, token, name)
        return {"token": token}

    def drifted(self, state: Props) -> bool:
        """Whether a join never finished, since its token may have expired by now."""
        nodes = _snapshot(state["kubeconfig"]) if state["needsToken"] else None
        return nodes is not None and state["node"] not in nodes

    def remove(self, state: Props) -> None:
        from .node_api import NODES, revoke_token

        kube = _connect(state, leaving=True)
        kube.delete(f"{NODES}/{state['node']}")
        if state.get("token"):
            revoke_token(kube, state["token"])


class Enrolment(dynamic.Resource, module="gpuyard", name="Enrolment"):
    token: pulumi.Output[str]

    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        opts = opts.merge(pulumi.ResourceOptions(additional_secret_outputs=["token"]))
        super().__init__(EnrolmentStep(), name, props | {"token": None}, opts)
        self.token = pulumi.Output.secret(self.token)


class NodeStep(Step):
    """A Ready node with its pool's labels and taints."""

    inputs = (*_SHARED, "release", "labels", "taints")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        from . import node_api

        kube = _connect(inputs)
        # A host that is switched off must not hold up an edit that does not concern it.
        if previous is None or any(previous[key] != inputs[key] for key in ("revision", "vm")):
            node_api.await_ready(kube, inputs["node"], inputs["release"], inputs["waitSeconds"])
        node_api.settle(kube, inputs["node"], inputs["labels"], inputs["taints"])
        if inputs["token"]:
            node_api.revoke_token(kube, inputs["token"])
        return {}

    def drifted(self, state: Props) -> bool:
        from .node_api import settled

        node = (_snapshot(state["kubeconfig"]) or {}).get(state["node"])
        return bool(node and settled(node, state["labels"], state["taints"]))

    def remove(self, state: Props) -> None:
        from . import etcd, node_api

        kube = _connect(state, leaving=True)
        node_api.drain(kube, state["node"], state["drainSeconds"])
        if state["role"] == "server":
            etcd.leave(kube, state["node"], state["waitSeconds"])


class Node(dynamic.Resource, module="gpuyard", name="Node"):
    def __init__(self, name: str, props: dict[str, Any], opts: pulumi.ResourceOptions) -> None:
        super().__init__(NodeStep(), name, props, opts)


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))


def _connect(props: Props, *, leaving: bool = False) -> Kube:
    """A client of a server that is ready. For a node that is leaving, any server but itself will do."""
    from ..kube import Kube, wait_for

    clients = [Kube(props["kubeconfig"])]
    if leaving and props["otherServers"]:
        clients = [Kube(_pointed_at(props["kubeconfig"], url), 10) for url in props["otherServers"]]
    found = wait_for(lambda: next((kube for kube in clients if kube.answers("/readyz")), None), 90, 2)
    if found is None:
        # Shows the cause, such as a refused connection or an expired certificate.
        try:
            clients[0].request("GET", "/version")
            cause = f"{clients[0].server} is not ready"
        except Failure as failure:
            cause = str(failure)
        raise Failure(
            f"The Kubernetes API cannot be used from this machine. {cause}\n"
            "Open TCP port 6443 to this machine, or set gpuyard:cluster.apiAddress. "
            "If a certificate has expired, raise `renewCertificates`."
        )
    return found


def _pointed_at(kubeconfig: str, url: str) -> str:
    config = yaml.safe_load(kubeconfig)
    config["clusters"][0]["cluster"]["server"] = url
    return yaml.safe_dump(config)


@cache
def _snapshot(kubeconfig: str) -> dict[str, Object] | None:
    """The nodes by name, or None if the cluster does not answer. One request serves every host's diff."""
    from ..kube import Kube, KubeError
    from .node_api import NODES

    try:
        return {node["metadata"]["name"]: node for node in Kube(kubeconfig, 15).items(NODES)}
    except KubeError:
        return None
