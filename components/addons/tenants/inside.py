"""What gpuyard does inside a tenant. No provider can reach one, so these steps bring their own tunnel."""

from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi import dynamic

from ....config.pools import Pool
from ...dynamic import Props, Step
from ...helm.charts import Location
from .work import check_gpu, install, uninstall


class TenantChartStep(Step):
    inputs = ("kubeconfig", "tenant", "release", "namespace", "chart", "version", "repository", "values")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        install(inputs)
        return {}

    def remove(self, state: Props) -> None:
        uninstall(state)


class TenantChart(dynamic.Resource, module="gpuyard", name="TenantChart"):
    def __init__(
        self,
        name: str,
        *,
        kubeconfig: pulumi.Input[str],
        tenant: str,
        release: str,
        namespace: str,
        location: Location,
        values: Mapping[str, Any],
        seconds: int,
        opts: pulumi.ResourceOptions,
    ) -> None:
        props = {
            "kubeconfig": pulumi.Output.secret(kubeconfig),
            "tenant": tenant,
            "release": release,
            "namespace": namespace,
            **vars(location),
            "values": values,
            "seconds": seconds,
        }
        super().__init__(TenantChartStep(), name, props, opts)


class TenantGpuCheckStep(Step):
    inputs = ("kubeconfig", "tenant", "pool", "gpus", "job", "afterChange")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        return {"result": check_gpu(inputs)}


class TenantGpuCheck(dynamic.Resource, module="gpuyard", name="TenantGpuCheck"):
    result: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        *,
        kubeconfig: pulumi.Input[str],
        tenant: str,
        pool: Pool,
        job: Props,
        seconds: int,
        after_change: object,
        opts: pulumi.ResourceOptions,
    ) -> None:
        assert pool.gpu is not None
        props = {
            "kubeconfig": pulumi.Output.secret(kubeconfig),
            "tenant": tenant,
            "pool": pool.name,
            "gpus": pool.gpu.allocatable,
            "job": job,
            "seconds": seconds,
            "afterChange": after_change,
            "result": None,
        }
        super().__init__(TenantGpuCheckStep(), name, props, opts)
