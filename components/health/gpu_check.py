"""The GPU check as a Pulumi resource. It runs again when the pool, the GPU stack or the cluster changes."""

import pulumi
from pulumi import dynamic

from ...config.pools import Pool
from ..dynamic import Props, Step
from ..kube import Kube
from .gpu_run import PoolCheck


class GpuCheckStep(Step):
    inputs = ("kubeconfig", "pool", "nodes", "gpus", "job", "afterChange")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        check = PoolCheck(
            Kube(inputs["kubeconfig"]), inputs["pool"], inputs["nodes"], inputs["gpus"], inputs["job"]
        )
        return {"result": check.run(inputs["timeoutSeconds"])}


class GpuCheckRun(dynamic.Resource, module="gpuyard", name="GpuCheck"):
    result: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        *,
        kubeconfig: pulumi.Input[str],
        pool: Pool,
        job: Props,
        timeout_seconds: int,
        after_change: object,
        opts: pulumi.ResourceOptions,
    ) -> None:
        assert pool.gpu is not None
        props = {
            "kubeconfig": pulumi.Output.secret(kubeconfig),
            "pool": pool.name,
            "nodes": pool.min,
            "gpus": pool.gpu.allocatable,
            "job": job,
            "timeoutSeconds": timeout_seconds,
            "afterChange": after_change,
            "result": None,
        }
        super().__init__(GpuCheckStep(), name, props, opts)
