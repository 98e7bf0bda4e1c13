"""The sandbox as Pulumi resources.

The control plane and its nodes are two, so that an edit to a pool never makes the kubeconfig unknown,
which would preview as a replacement of everything in the cluster.
"""

from pathlib import Path

import pulumi
from pulumi import dynamic

from ...config.problems import Failure
from ..dynamic import Props, Step
from ..kube import wait_for
from .folders import folder_for
from .nodes import SHAPE, SIMULATED, annotations, shape

NODES_SECONDS = 300


class ControlPlaneStep(Step):
    replaced_by = ("identity",)

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        from .control_plane import ControlPlane

        plane = ControlPlane(folder_for(Path.cwd(), inputs["stack"], inputs["platform"]))
        plane.start()
        kubeconfig = plane.kubeconfig_path.read_text()
        return {"folder": str(plane.folder), "identity": plane.identity, "kubeconfig": kubeconfig}

    def changed(self, state: Props, inputs: Props) -> list[str]:
        """`identity` if the sandbox is gone. Else its killed processes are started, before any use of it."""
        from .control_plane import ControlPlane

        plane = ControlPlane(Path(state["folder"]))
        if plane.identity != state["identity"]:
            return ["identity"]
        plane.start()
        return []

    def remove(self, state: Props) -> None:
        from .control_plane import ControlPlane

        plane = ControlPlane(Path(state["folder"]))
        # The folder may by now belong to this sandbox's replacement.
        if plane.identity in (None, state["identity"]):
            plane.remove()


class SandboxControlPlane(dynamic.Resource, module="gpuyard", name="SandboxControlPlane"):
    folder: pulumi.Output[str]
    identity: pulumi.Output[str]
    kubeconfig: pulumi.Output[str]

    def __init__(self, name: str, opts: pulumi.ResourceOptions) -> None:
        props = {"stack": pulumi.get_stack(), "platform": name}
        opts = opts.merge(pulumi.ResourceOptions(additional_secret_outputs=["kubeconfig"]))
        super().__init__(
            ControlPlaneStep(), name, props | dict.fromkeys(("folder", "identity", "kubeconfig")), opts
        )


class NodesStep(Step):
    inputs = ("folder", "identity", "nodes")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        from .control_plane import ControlPlane
        from .processes import Daemon

        plane = ControlPlane(Path(inputs["folder"]))
        plane.set_nodes(inputs["nodes"])
        kube, pools = plane.kube(), inputs["nodes"]["pools"]

        def settled() -> bool:
            Daemon(plane.folder, "simulator").require_running()
            noted = [annotations(node) for node in kube.items("/api/v1/nodes")]
            found = [(node[SIMULATED], node.get(SHAPE)) for node in noted if SIMULATED in node]
            return all(name in pools for name, _ in found) and all(
                pool["min"] <= found.count((name, shape(pool))) <= pool["max"] for name, pool in pools.items()
            )

        if not wait_for(settled, NODES_SECONDS, 0.2):
            raise Failure(f"The simulated nodes did not appear. See {plane.folder / 'simulator.log'}.")
        return {}


class SimulatedNodes(dynamic.Resource, module="gpuyard", name="SimulatedNodes"):
    def __init__(
        self, name: str, plane: SandboxControlPlane, nodes: Props, opts: pulumi.ResourceOptions
    ) -> None:
        props = {"folder": plane.folder, "identity": plane.identity, "nodes": nodes}
        super().__init__(NodesStep(), name, props, opts)
