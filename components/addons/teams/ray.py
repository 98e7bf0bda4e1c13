"""A team's own RayCluster: the shared one's spec, held to the team's share and admitted by its queue."""

import json
from dataclasses import replace
from hashlib import sha256
from math import gcd

from ....config import Stack
from ....config.addons.teams import TeamSettings, namespace_of
from ....config.addons.volumes import volumes_in
from ....config.pools import Pool, is_gpu_resource
from ...kube import Object, manifest
from ..ray.access import network_policy_spec
from ..ray.spec import NAME, ray_cluster_spec
from ..volumes.objects import mounted
from .queues import ELASTIC, LOCAL_QUEUE, QUEUE_LABEL

# An annotation that changes with the spec.
DIGEST = "gpuyard.io/spec"


def ray_cluster(stack: Stack, name: str, runtime_class: str | None, *, gated: bool) -> Object:
    namespace, spec = namespace_of(name), _spec(stack, stack.teams[name], runtime_class, gated=gated)
    cluster: Object = mounted(
        manifest("ray.io/v1", "RayCluster", NAME, namespace, spec=spec), volumes_in(stack, namespace)
    )
    digest = sha256(json.dumps(cluster["spec"], sort_keys=True).encode()).hexdigest()[:16]
    cluster["metadata"] |= {
        "labels": {QUEUE_LABEL: LOCAL_QUEUE},
        "annotations": {ELASTIC: "true", DIGEST: digest},
    }
    return cluster


def network_policy(stack: Stack, name: str) -> Object:
    spec = network_policy_spec(stack, own_namespace=namespace_of(name))
    return manifest("networking.k8s.io/v1", "NetworkPolicy", NAME, namespace_of(name), spec=spec)


def _spec(stack: Stack, team: TeamSettings, runtime_class: str | None, *, gated: bool) -> Object:
    """A spec that stays within the share: Kueue takes GPUs back by stopping the whole cluster.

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
