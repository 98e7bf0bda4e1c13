"""A team's own RayCluster: the shared one's spec, held to the team's share and admitted by its queue."""

from dataclasses import replace
from math import gcd

from ....config import Stack
from ....config.addons.teams import TeamSettings, namespace_of
from ....config.pools import Pool, is_gpu_resource
from ..ray.access import network_policy_spec
from ..ray.spec import ray_cluster_spec
from .queues import ELASTIC, Object


def team_ray_spec(stack: Stack, team: TeamSettings, runtime_class: str | None, *, gated: bool) -> Object:
    """It never borrows: Kueue takes GPUs back from a RayCluster by stopping all of it, the head too.

    Kueue refuses an update that lacks its gate. Where no Kueue runs, nothing would lift the gate.
    """
    settings = stack.ray.model_copy(update={"pools": tuple(pool.name for pool in team.ray_pools(stack))})
    spec = ray_cluster_spec(settings, [_as_workers_see(pool, team) for pool in stack.layout], runtime_class)
    groups = [_capped(group, stack, team) for group in spec["workerGroupSpecs"]]
    spec["workerGroupSpecs"] = [group for group in groups if group["maxReplicas"]]
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        template = group["template"]
        # Ray's processes talk on ports that no Service names, which Istio's sidecar would refuse.
        template["metadata"].setdefault("labels", {})["sidecar.istio.io/inject"] = "false"
        if gated:
            template["spec"]["schedulingGates"] = [{"name": ELASTIC}]
    return spec


def team_policy_spec(stack: Stack, name: str) -> Object:
    return network_policy_spec(stack, own_namespace=namespace_of(name))


def _as_workers_see(pool: Pool, team: TeamSettings) -> Pool:
    """The pool, with its nodes cut into parts if whole ones would leave some of the share unused."""
    gpu = pool.gpu
    if not gpu or gpu.mig or gpu.time_slicing > 1:
        return pool
    parts = gpu.count // gcd(gpu.count, team.share(pool)[gpu.resource])
    if parts == 1:
        return pool
    return replace(
        pool,
        gpu=replace(gpu, count=gpu.count // parts),
        cpus=pool.cpus and max(pool.cpus // parts, 1),
        memory_gib=pool.memory_gib and pool.memory_gib / parts,
        disk_gib=pool.disk_gib and pool.disk_gib // parts,
        extended={},
    )


def _capped(group: Object, stack: Stack, team: TeamSettings) -> Object:
    pod = group["template"]["spec"]
    for resource, count in pod["containers"][0]["resources"]["limits"].items():
        if is_gpu_resource(resource):
            pool = next(pool for pool in stack.gpu_pools if pool.selector == pod["nodeSelector"])
            return group | {"maxReplicas": team.share(pool)[resource] // int(count)}
    return group
