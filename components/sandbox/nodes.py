"""Node objects shaped like a pool's machines."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from ...config.pools import GPU_RESOURCE, Pool

Object = dict[str, Any]

# On every simulated node, with the name of its pool.
SIMULATED = "gpuyard.io/simulated"
# On a node, with any value: the simulator leaves the node and its pods alone.
PAUSED = "gpuyard.io/simulator-paused"
SHAPE = "gpuyard.io/shape"

DEFAULT_CPUS, DEFAULT_GIB, DEFAULT_DISK_GIB, DEFAULT_PODS = 8, 32, 200, 110


def describe(pools: Iterable[Pool], pod_start_seconds: float = 0) -> Object:
    """What the simulator works from."""
    return {"podStartSeconds": pod_start_seconds, "pools": {pool.name: _template(pool) for pool in pools}}


def _template(pool: Pool) -> Object:
    cards = pool.gpu.count if pool.gpu else 1
    cpus = pool.cpus or DEFAULT_CPUS * cards
    mib = int((pool.memory_gib or DEFAULT_GIB * cards) * 1024)
    capacity = {
        "cpu": str(cpus),
        "memory": f"{mib}Mi",
        "ephemeral-storage": f"{pool.disk_gib or DEFAULT_DISK_GIB}Gi",
        "pods": str(pool.max_pods or DEFAULT_PODS),
    }
    if pool.gpu:
        capacity[GPU_RESOURCE] = str(pool.gpu.allocatable)
    # About what a real node loses to its kernel and kubelet.
    allocatable = capacity | {"cpu": f"{cpus * 1000 - 100}m", "memory": f"{int(mib * 0.95) - 356}Mi"}
    return {
        "min": pool.min,
        "max": pool.max,
        "labels": {"kubernetes.io/os": "linux", "kubernetes.io/arch": pool.arch or "amd64", **pool.labels},
        "taints": [
            taint.model_dump(exclude_defaults=True) | {"effect": taint.effect} for taint in pool.taints
        ],
        "capacity": capacity,
        "allocatable": allocatable,
    }


def shape(template: Object) -> str:
    return hashlib.sha256(json.dumps(template, sort_keys=True).encode()).hexdigest()[:12]


def node_name(pool: str, index: int) -> str:
    return f"{pool}.{index}.sandbox"


def node(pool: str, name: str, template: Object) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": template["labels"] | {"kubernetes.io/hostname": name},
            "annotations": {SIMULATED: pool},
        },
        "spec": {"taints": template["taints"]},
    }


def node_status(template: Object) -> Object:
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "message": "No kubelet runs here."}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        # Set with the status, so that a node which has its shape is complete.
        "metadata": {"annotations": {SHAPE: shape(template)}},
        "status": {
            "capacity": template["capacity"],
            "allocatable": template["allocatable"],
            "conditions": [ready],
            "nodeInfo": {"kubeletVersion": "simulated", "operatingSystem": "linux"},
        },
    }


def annotations(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}
