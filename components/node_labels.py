"""Labels on nodes that already exist."""

from collections.abc import Mapping

import pulumi
from pulumi import dynamic

from .dynamic import Props, Step
from .kube import Kube, KubeError, label_selector


class NodeLabelsStep(Step):
    """Labels the selected nodes. It touches only the labels that it was given, now or before."""

    inputs = ("kubeconfig", "selector", "labels")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        kube = Kube(inputs["kubeconfig"])
        changes: dict[str, Props] = {}
        if previous:
            changes = {name: dict.fromkeys(previous["labels"]) for name in _members(kube, previous)}
        for name in _members(kube, inputs):
            changes[name] = changes.get(name, {}) | inputs["labels"]
        for name, labels in changes.items():
            kube.patch(f"/api/v1/nodes/{name}", {"metadata": {"labels": labels}})
        return {}

    def drifted(self, state: Props) -> bool:

        try:
            members = _members(Kube(state["kubeconfig"]), state)
        except KubeError:
            return False
        return any(not state["labels"].items() <= labels.items() for labels in members.values())

    def remove(self, state: Props) -> None:
        self.apply(state | {"labels": {}}, state)


class NodeLabels(dynamic.Resource, module="gpuyard", name="NodeLabels"):
    def __init__(
        self,
        name: str,
        kubeconfig: pulumi.Input[str],
        selector: Mapping[str, str],
        labels: Mapping[str, str],
        opts: pulumi.ResourceOptions,
    ) -> None:
        props = {"kubeconfig": pulumi.Output.secret(kubeconfig), "selector": selector, "labels": labels}
        super().__init__(NodeLabelsStep(), name, props, opts)


def _members(kube: Kube, props: Props) -> dict[str, dict[str, str]]:

    nodes = kube.items("/api/v1/nodes", labelSelector=label_selector(props["selector"]))
    return {node["metadata"]["name"]: node["metadata"]["labels"] for node in nodes}
