"""Give the nodes their pools' labels and taints, and wait until they are ready."""

from __future__ import annotations

import pulumi
from pulumi import dynamic

from ....config.problems import Failure
from ...dynamic import Props, Step
from ...footprint import runtime_class
from ...kube import Kube, KubeError, is_true, wait_for
from .shape import CONTROL_PLANE_TAINT

ANSWER_SECONDS, READY_SECONDS = 60, 600


class KindNodesStep(Step):
    """Marks the nodes. It touches only the labels and taints that it was ever given, and kubeadm's taint."""

    inputs = ("kubeconfig", "nodes", "gpus")

    def apply(self, inputs: Props, previous: Props | None) -> Props:

        kube, nodes = Kube(inputs["kubeconfig"], timeout=15), inputs["nodes"]
        if not wait_for(lambda: kube.answers("/readyz"), ANSWER_SECONDS, 1):
            raise Failure(
                f"The cluster is made, and this machine gets no answer from {kube.server}. Open that port, "
                "or open a tunnel to it and set gpuyard:cluster.apiAddress."
            )

        def unready() -> list[str]:
            return [name for name in nodes if not is_true(kube.get(f"/api/v1/nodes/{name}") or {}, "Ready")]

        if not wait_for(lambda: not unready(), READY_SECONDS, 1):
            raise Failure(f"These nodes are not Ready: {', '.join(unready())}. Run `kubectl describe nodes`.")
        for name, marks in nodes.items():
            _mark(kube, name, marks, previous["nodes"].get(name, {}) if previous else {})
        if inputs["gpus"]:
            # No pod needs it here, and many manifests name it.
            kube.apply("/apis/node.k8s.io/v1/runtimeclasses/nvidia", runtime_class("nvidia"))
        return {}


class KindNodes(dynamic.Resource, module="gpuyard", name="KindNodes"):
    def __init__(
        self, name: str, kubeconfig: pulumi.Input[str], nodes: Props, gpus: bool, opts: pulumi.ResourceOptions
    ) -> None:
        props = {"kubeconfig": pulumi.Output.secret(kubeconfig), "nodes": nodes, "gpus": gpus}
        super().__init__(KindNodesStep(), name, props, opts)


def _mark(kube: Kube, name: str, marks: Props, before: Props) -> None:
    """Taints are one list, which controllers write too, so it is replaced only as it was read."""
    path, taints = f"/api/v1/nodes/{name}", marks.get("taints", [])
    ours = {(t["key"], t["effect"]) for t in (CONTROL_PLANE_TAINT, *taints, *before.get("taints", []))}
    labels = dict.fromkeys(before.get("labels", {})) | marks["labels"]
    while True:
        node = kube.request("GET", path)
        others = [t for t in node["spec"].get("taints", []) if (t["key"], t["effect"]) not in ours]
        metadata = {"labels": labels, "resourceVersion": node["metadata"]["resourceVersion"]}
        try:
            kube.patch(path, {"metadata": metadata, "spec": {"taints": [*others, *taints]}})
            return
        except KubeError as error:
            if error.status != 409:
                raise
