"""The RayCluster's spec. KubeRay's own chart for it cannot set token sign-in."""

import json
from collections.abc import Sequence

from ....config.addons.ray import RaySettings
from ....config.efa import efa_limits
from ....config.mig import RESOURCE_PREFIX
from ....config.pins import images
from ....config.pools import GPU_RESOURCE, Pool, on_pools
from ...kube import Object
from .sizing import AUTOSCALER_CPUS, AUTOSCALER_GIB, worker_size

NAME = NAMESPACE = "ray"
HEAD_SERVICE = f"{NAME}-head-svc"
DASHBOARD_PORT = 8265
TOKEN_KEY = "auth_token"
ENV_SECRET = "ray-env"

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
HEAD_PORTS = {"gcs-server": 6379, "dashboard": DASHBOARD_PORT, "client": 10001, "metrics": 8080}


def ray_cluster_spec(settings: RaySettings, pools: Sequence[Pool], runtime_class: str | None) -> Object:
    autoscaler = {"cpu": f"{int(AUTOSCALER_CPUS * 1000)}m", "memory": f"{int(AUTOSCALER_GIB * 1024)}Mi"}
    return {
        "rayVersion": settings.ray_version.removeprefix("v"),
        "authOptions": {"mode": "token", "secretName": NAME},
        "enableInTreeAutoscaling": True,
        "autoscalerOptions": {
            "version": "v2",
            "idleTimeoutSeconds": settings.idle_seconds,
            "resources": {"requests": autoscaler, "limits": {"memory": "1Gi"}},
            "env": [_NO_GPUS],
        },
        "headGroupSpec": _head(settings, pools),
        "workerGroupSpecs": [
            _workers(settings, pool, runtime_class, resource)
            for pool in pools
            if settings.pools is None or pool.name in settings.pools
            for resource in (pool.gpu.resources if pool.gpu else [GPU_RESOURCE])
        ],
    }


def image(settings: RaySettings, *, gpu: bool) -> str:
    stock = f"{images.RAY_REPOSITORY}:{settings.ray_version.removeprefix('v')}-{images.RAY_PYTHON}"
    if gpu:
        return settings.gpu_image or settings.image or f"{stock}-{images.RAY_CUDA}"
    return settings.image or stock


# CUDA images ask for every card, and get them wherever NVIDIA's runtime is the default.
_NO_GPUS = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"}
# The head forks and executes a server for each `ray://` client. gRPC's fork handlers can abort that child
# first (ray-project/ray#63202).
_NO_FORK_HANDLERS = {"name": "GRPC_ENABLE_FORK_SUPPORT", "value": "0"}


def _head(settings: RaySettings, pools: Sequence[Pool]) -> Object:
    mib = int(settings.head.memory_gib * 1024)
    resources = {
        "requests": {"cpu": f"{int(settings.head.cpus * 1000)}m", "memory": f"{mib // 2}Mi"},
        "limits": {"memory": f"{mib}Mi"},
    }
    template = _template(settings, "ray-head", resources, gpu=False)
    template["spec"]["containers"][0]["ports"] = [
        {"name": name, "containerPort": port} for name, port in HEAD_PORTS.items()
    ]
    template["spec"]["containers"][0]["env"].append(_NO_FORK_HANDLERS)
    if affinity := _head_affinity(pools):
        template["spec"]["affinity"] = {"nodeAffinity": affinity}
    return {
        "serviceType": "ClusterIP",
        "rayStartParams": {"num-cpus": "0", "num-gpus": "0"},
        "template": template,
    }


def _head_affinity(pools: Sequence[Pool]) -> Object:
    """On a CPU pool that always has a node. Without one, on a GPU pool only as a last resort."""
    homes = [pool for pool in pools if not pool.gpu and pool.is_open and pool.min]
    return on_pools(homes) if homes else off_the_gpus(pools)


def off_the_gpus(pools: Sequence[Pool]) -> Object:
    """A node affinity that takes a GPU pool only when nothing else fits."""
    elsewhere = [
        {
            "weight": 100,
            "preference": {"matchExpressions": [{"key": key, "operator": "NotIn", "values": [value]}]},
        }
        for pool in pools
        if pool.gpu
        for key, value in sorted(pool.selector.items())
    ]
    return {"preferredDuringSchedulingIgnoredDuringExecution": elsewhere} if elsewhere else {}


def _workers(settings: RaySettings, pool: Pool, runtime_class: str | None, resource: str) -> Object:
    """The worker group of a pool, or of one of its mixed MIG profiles."""
    size = worker_size(pool, settings.head)
    limits = {"memory": f"{size.mib}Mi"} if size.memory_limited else {}
    limits |= efa_limits(pool)
    if size.gpus:
        limits[resource] = str(size.gpus)
    resources = {"requests": {"cpu": f"{size.millicpus}m", "memory": f"{size.mib}Mi"}, "limits": limits}
    template = _template(settings, "ray-worker", resources, gpu=size.gpus > 0)
    template["spec"] |= {"nodeSelector": dict(pool.selector), "tolerations": pool.tolerations}
    if size.gpus and runtime_class:
        template["spec"]["runtimeClassName"] = runtime_class
    # The resources by which a job chooses its pool and its MIG profile.
    own = {f"pool-{pool.name}": max(size.task_cpus, size.gpus)}
    name, per_node, params = pool.name, size.per_node, {"num-cpus": str(size.task_cpus)}
    if pool.gpu and pool.gpu.is_mixed:
        profile = resource.removeprefix(RESOURCE_PREFIX)
        own[f"mig-{profile}"], per_node, params["num-gpus"] = 1, pool.gpu.resources[resource], "1"
        if resource != pool.gpu.resource:
            name += f"-{profile.replace('.', '-')}"
    # `replicas` is left out: it belongs to Ray's autoscaler.
    return {
        "groupName": name,
        "minReplicas": 0,
        "maxReplicas": pool.max * per_node,
        # KubeRay can read only this quoting, and a shell runs it.
        "rayStartParams": {**params, "resources": f"'{json.dumps(own)}'"},
        "template": template,
    }


def _template(settings: RaySettings, name: str, resources: Object, *, gpu: bool) -> Object:
    container: Object = {
        "name": name,
        "image": image(settings, gpu=gpu),
        "resources": resources,
        "env": [{"name": "RAY_USAGE_STATS_ENABLED", "value": "0"}, *([] if gpu else [_NO_GPUS])],
        "volumeMounts": [{"name": "shared-mem", "mountPath": "/dev/shm"}],
    }
    if settings.env:
        container["envFrom"] = [{"secretRef": {"name": ENV_SECRET}}]
    spec: Object = {
        "containers": [container],
        # With no size of its own, it may grow to the pod's memory limit.
        "volumes": [{"name": "shared-mem", "emptyDir": {"medium": "Memory"}}],
    }
    if settings.image_pull_secrets:
        spec["imagePullSecrets"] = [{"name": secret} for secret in settings.image_pull_secrets]
    # Ray removes its own idle workers. The node autoscaler must not take one that is at work.
    return {"metadata": {"annotations": {SAFE_TO_EVICT: "false"}}, "spec": spec}
