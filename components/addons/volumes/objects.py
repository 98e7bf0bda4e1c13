"""A shared volume in Kubernetes: its PersistentVolume, its claim, and its mount in a pod."""

from collections.abc import Mapping
from typing import Any

import pulumi

from ....config import Stack
from ....config.addons.volumes import GID, UID, VolumeSettings, work_namespaces
from ...addon import PART_OF
from .drivers import DRIVERS

Object = dict[str, Any]

LABEL = "gpuyard.io/volume"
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


def mount(pod: Object, volumes: Mapping[str, VolumeSettings]) -> None:
    """Add the volumes to a pod's spec and its first container."""
    for holder, key in ((pod, "volumes"), (pod["containers"][0], "volumeMounts")):
        if more := mounts(volumes)[key]:
            holder[key] = [*holder.get(key, []), *more]


def _volume_name(name: str, namespace: str) -> str:
    return f"gpuyard.{name}.{namespace}"
