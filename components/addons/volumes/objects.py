"""A shared volume in Kubernetes: its PersistentVolume, its claim, and its mount in a pod."""

import hashlib
from collections.abc import Mapping
from typing import Any

import pulumi

from ....config import Stack
from ....config.addons.volumes import GID, UID, VolumeSettings, work_namespaces
from ...addon import PART_OF
from ...kube import Object
from .drivers import DRIVERS

LABEL = "gpuyard.io/volume"
MOUNTED = "gpuyard.io/volumes"
# Kubernetes wants a size, which none of the drivers reads. A quota on storage counts it.
_SIZE = {"storage": "1Mi"}
_MODES = ["ReadWriteMany"]


def made_namespaces(stack: Stack) -> set[str]:
    """Those whose makers ask for their claims."""
    return (work_namespaces(stack) | {chart.namespace for chart in stack.charts.values()}) - {"default"}


def volume(
    name: str, settings: VolumeSettings, namespace: str, efs: pulumi.Input[str] | None, region: str | None
) -> Object:
    """The arguments of a PersistentVolume. `efs` is the handle of its access point, where there is one."""
    own_name = _volume_name(name, namespace)
    csi: Object = {"driver": DRIVERS[settings.source].name, "volume_handle": efs or own_name}
    options = [] if settings.writable else ["ro"]
    if nfs := settings.nfs:
        csi["volume_handle"] = f"{nfs.server}#{nfs.path.lstrip('/')}##{own_name}"
        csi["volume_attributes"] = {"server": nfs.server, "share": nfs.path}
        options = [*nfs.options, *options]
    if s3 := settings.s3:
        csi["volume_attributes"] = {"bucketName": s3.bucket}
        options = [f"uid={UID}", f"gid={GID}", "allow-other"]
        options += ["allow-delete", "allow-overwrite"] if settings.writable else ["read-only"]
        options += [
            f"{key} {value}"
            for key, value in (("region", s3.region or region), ("prefix", s3.prefix and f"{s3.prefix}/"))
            if value
        ]
    spec = {
        "access_modes": _MODES,
        "capacity": _SIZE,
        "claim_ref": {"namespace": namespace, "name": name},
        "csi": csi,
        "mount_options": options or None,
        "persistent_volume_reclaim_policy": "Retain",
    }
    return {"metadata": {"name": own_name, "labels": PART_OF | {LABEL: name}}, "spec": spec}


def claim(name: str, namespace: str) -> Object:
    """The arguments of a claim. With no class it would get the default one, and a new empty disk."""
    return {
        "metadata": {"name": name, "namespace": namespace, "labels": PART_OF | {LABEL: name}},
        "spec": {
            "access_modes": _MODES,
            "resources": {"requests": _SIZE},
            "storage_class_name": "",
            "volume_name": _volume_name(name, namespace),
        },
    }


def mounts(volumes: Mapping[str, VolumeSettings]) -> Object:
    """A pod's `volumes` and its container's `volumeMounts`, as a PodDefault has them."""
    return {
        "volumes": [
            {"name": f"volume-{name}", "persistentVolumeClaim": {"claimName": name}}
            for name in sorted(volumes)
        ],
        "volumeMounts": [
            {"name": f"volume-{name}", "mountPath": each.mount_path, "readOnly": not each.writable}
            for name, each in sorted(volumes.items())
        ],
    }


def mounted(value: Any, volumes: Mapping[str, VolumeSettings]) -> Any:
    """A copy of an object in which every pod's first container mounts the volumes."""
    if not volumes or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [mounted(item, volumes) for item in value]
    if "containers" not in value:
        return {key: mounted(item, volumes) for key, item in value.items()}
    more, (first, *rest) = mounts(volumes), value["containers"]
    first = first | {"volumeMounts": [*first.get("volumeMounts", []), *more["volumeMounts"]]}
    return value | {"volumes": [*value.get("volumes", []), *more["volumes"]], "containers": [first, *rest]}


def mount_summary(volumes: Mapping[str, VolumeSettings]) -> dict[str, str]:
    """An annotation that changes whenever running pods would have to mount the volumes anew."""
    described = (
        each.model_dump_json(exclude={"namespaces", "delete_data"}, exclude_defaults=True)
        for each in volumes.values()
    )
    digest = hashlib.sha256(repr([*volumes, *described]).encode()).hexdigest()[:8]
    return {MOUNTED: f"{', '.join(volumes)} ({digest})"} if volumes else {}


def _volume_name(name: str, namespace: str) -> str:
    return f"gpuyard.{name}.{namespace}"
