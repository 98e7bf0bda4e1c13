"""The `sandbox` target: it takes the pools of any stack, whatever target that stack names."""

import shlex
from pathlib import Path

import pulumi

from ...config import Stack
from ...config.pins.charts import Chart
from ...config.targets.sandbox import SandboxCluster
from ..changes.diff import step_type
from ..changes.hazards import Hazards, destroys_cluster
from ..cluster import Cluster, Target, kubernetes_provider
from ..helm.charts import ChartSource
from ..sandbox import nodes
from ..sandbox.folders import folder_for
from ..sandbox.resources import SandboxControlPlane, SimulatedNodes

PLANE = step_type("SandboxControlPlane")
NOTICE = (
    "This is a sandbox. Its API server and scheduler are real and its nodes are simulated: "
    "pods are scheduled, not executed, so no dashboard opens and no GPU is used."
)


class Sandbox(Target):
    hazards = Hazards(
        stateless=(step_type("SimulatedNodes"),),
        rules={PLANE: destroys_cluster("Destroys the sandbox cluster, and everything in it.")},
        titles={PLANE: "control plane", step_type("SimulatedNodes"): "simulated nodes"},
    )

    @classmethod
    def may_leave_out(cls, name: str, needed: set[Chart], missing: set[Chart]) -> set[Chart]:
        """Any chart that it never had. Leaving out one that it has would uninstall the release."""
        had = folder_for(Path.cwd(), pulumi.get_stack(), name) / "charts"
        if not pulumi.runtime.is_dry_run():
            had.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for chart in needed - missing:
                (had / chart.name).mkdir(parents=True, exist_ok=True)
        return {chart for chart in missing if not (had / chart.name).exists()}

    def build(self, name: str, stack: Stack, charts: ChartSource) -> Cluster:
        opts = pulumi.ResourceOptions(parent=self)
        plane = SandboxControlPlane(name, opts)
        delay = stack.cluster.pod_start_seconds if isinstance(stack.cluster, SandboxCluster) else 0
        described = nodes.describe(stack.layout, delay, lambda pool: self.nodes(stack, pool))
        simulated = SimulatedNodes(name, plane, described, opts)
        kubeconfig: pulumi.Output[str] = pulumi.Output.secret(plane.kubeconfig)
        connect = plane.folder.apply(
            lambda folder: f"export KUBECONFIG={shlex.quote(f'{folder}/kubeconfig')}"
        )
        return Cluster(
            provider=kubernetes_provider(name, kubeconfig, plane.identity, opts),
            kubeconfig=kubeconfig,
            version=stack.cluster.version,
            pools=stack.layout,
            ready=(simulated,),
            simulated=True,
            deleted_with=plane,
            outputs={"notice": NOTICE, "connect": connect},
        )


TARGET = Sandbox
