"""Helm values for a vCluster and for the charts inside it, and its quota."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from ....config.addons.tenants import TenantSettings
from ....config.pins import tenants as pins
from ....config.pools import GPU_RESOURCE, Pool, Toleration, gpu_quota, tolerations
from ...cluster import GpuSupply
from ...helm.releases import Values
from ..gpu.values import operator_values


def quota(tenant: TenantSettings, pools: Sequence[Pool] = ()) -> dict[str, str]:
    """A tenant's limits. The chart's own would cap it at 20 pods, each with 512 MiB by default."""
    return {**gpu_quota(tenant.gpus, pools), **tenant.quota}


def vcluster_values(
    tenant: TenantSettings,
    minor: str,
    pools: Sequence[Pool],
    selector: Mapping[str, str],
    runtime_class: str | None,
) -> Values:
    """A vCluster's Helm values. It may use `pools`, whose nodes `selector` marks if it is held to them."""
    values: Values = {
        "controlPlane": {
            "distro": {
                "k8s": {
                    "image": {"tag": pins.KUBERNETES_TAGS[minor]},
                    # Only pods that ask for a GPU get past the GPU taint, so no other keeps such a node up.
                    "apiServer": {"extraArgs": ["--enable-admission-plugins=ExtendedResourceToleration"]},
                }
            },
            "statefulSet": {"image": {"repository": pins.OPEN_SOURCE_IMAGE}},
        },
        "sync": {
            "fromHost": {
                # With `all`, vCluster would ignore the labels.
                "nodes": {
                    "enabled": True,
                    "selector": {"labels": dict(selector)} if selector else {"all": True},
                },
                "runtimeClasses": {"enabled": True},
                "storageClasses": {"enabled": True},
            }
        },
        # Otherwise its claims and certificates on the host would be collected with its Service.
        "experimental": {"syncSettings": {"setOwner": False}},
        "telemetry": {"enabled": False},
    }
    if selector and (pods := _held_pods(pools, runtime_class)):
        values["sync"]["toHost"] = {"pods": pods}
    if tenant.server:
        values["controlPlane"]["proxy"] = {"extraSANs": [urlsplit(tenant.server).hostname]}
    return values


def own_label(tenant: str) -> dict[str, str]:
    """What marks a held tenant's nodes, where its pools share no label."""
    return {f"gpuyard.io/tenant-{tenant}": "true"}


def enforced_tolerations(pools: Sequence[Pool]) -> list[Toleration]:
    """What each pod of a held tenant is given, since all of them run on its pools, DNS included."""
    only_gpus = all(pool.gpu for pool in pools)
    return [each for each in tolerations(pools) if only_gpus or each["key"] != GPU_RESOURCE]


def _held_pods(pools: Sequence[Pool], runtime_class: str | None) -> Values:
    pods = {
        "enforceTolerations": [f"{each['key']}:{each['effect']}" for each in enforced_tolerations(pools)],
        # It is forced on every pod, and a CPU node has no such runtime.
        "runtimeClassName": runtime_class if all(pool.gpu for pool in pools) else None,
    }
    return {key: value for key, value in pods.items() if value}


def inner_operator_values(pools: Sequence[Pool]) -> Values:
    """The nodes are the host's. A second device plugin or MIG manager would fight the host's over them."""
    values = operator_values(pools, GpuSupply(driver_on_host=True, toolkit_on_host=True))
    off = {part: {"enabled": False} for part in ("devicePlugin", "gfd", "migManager", "nfd")}
    return {**values, **off, "operator": {"upgradeCRD": False}}
