"""At destroy, after the add-ons and before the nodes: clear what the cluster made in AWS by itself."""

import sys

import pulumi
from pulumi import dynamic

from ....config.problems import Failure
from ...dynamic import Props, Step
from ...kube import Kube, wait_for

WAIT_SECONDS = 600


class SweepStep(Step):
    inputs = ("kubeconfig",)

    def remove(self, state: Props) -> None:
        try:
            left = sweep(state["kubeconfig"], WAIT_SECONDS)
        except Failure as failure:
            # A cluster that is out of reach must still be possible to destroy.
            left = [f"whatever the cluster has made ({failure})"]
        if left:
            print(f"warning: These may stay in AWS, and be billed: {', '.join(left)}", file=sys.stderr)


def sweep(kubeconfig: str, seconds: float) -> list[str]:
    """Returns what is left. A load balancer would hold the VPC, and a volume outlive its driver.

    A volume that is still claimed is someone's data, and is left alone.
    """
    kube = Kube(kubeconfig)

    def balancers() -> list[str]:
        return [
            "{namespace}/services/{name}".format(**service["metadata"])
            for service in kube.items("/api/v1/services")
            if service["spec"]["type"] == "LoadBalancer"
        ]

    def volumes(*, being_deleted: bool) -> list[str]:
        return [
            volume["spec"]["csi"]["volumeHandle"]
            for volume in kube.items("/api/v1/persistentvolumes")
            if volume["spec"].get("csi", {}).get("driver") == "ebs.csi.aws.com"
            and not (being_deleted and _stays(volume))
        ]

    for path in balancers():
        kube.delete(f"/api/v1/namespaces/{path}")
    wait_for(lambda: not balancers() and not volumes(being_deleted=True), seconds, 2)
    return [*balancers(), *volumes(being_deleted=False)]


def _stays(volume: Props) -> bool:
    return bool(
        volume["status"]["phase"] != "Released" or volume["spec"]["persistentVolumeReclaimPolicy"] != "Delete"
    )


class Sweep(dynamic.Resource, module="gpuyard", name="EksSweep"):
    def __init__(self, name: str, kubeconfig: pulumi.Input[str], opts: pulumi.ResourceOptions) -> None:
        super().__init__(SweepStep(), name, {"kubeconfig": pulumi.Output.secret(kubeconfig)}, opts)
