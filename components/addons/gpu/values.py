"""Helm values for the device plugin and for GPU Operator."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import yaml

from ....config.pins import charts
from ....config.pins import gpu_operator as pins
from ....config.pools import GPU_RESOURCE, Pool, Toleration, tolerations
from ...cluster import GpuSupply
from ...helm.releases import Values

UNSHARED = "default"

# Helm replaces a list whole, so what the charts tolerate by default is said again here.
_ALWAYS: list[Toleration] = [
    {"key": "CriticalAddonsOnly", "operator": "Exists"},
    {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"},
    {"key": GPU_RESOURCE, "operator": "Exists", "effect": "NoSchedule"},
]


def daemon_tolerations(pools: Sequence[Pool]) -> list[Toleration]:
    return [*_ALWAYS, *(toleration for toleration in tolerations(pools) if toleration not in _ALWAYS)]


def plugin_configs(pools: Sequence[Pool]) -> dict[str, str]:
    """One plugin config for each degree of sharing, as text. Nodes choose theirs by a label."""
    configs: dict[str, Values] = {
        pool.gpu.plugin_config: {
            "sharing": {
                "timeSlicing": {
                    # Two slices may be of one card, so a pod that asks for two would be misled.
                    "failRequestsGreaterThanOne": True,
                    "resources": [{"name": GPU_RESOURCE, "replicas": pool.gpu.time_slicing}],
                }
            }
        }
        for pool in pools
        if pool.gpu and pool.gpu.plugin_config
    }
    if configs:
        configs[UNSHARED] = {}
    return {name: yaml.safe_dump({"version": "v1", **config}) for name, config in sorted(configs.items())}


def device_plugin_values(pools: Sequence[Pool], supply: GpuSupply) -> Values:
    values: Values = {
        "tolerations": daemon_tolerations(pools),
        # By pool, not by discovered labels: with none of those the plugin has no pods, and nothing says so.
        "affinity": {
            "nodeAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": {
                    "nodeSelectorTerms": [pool.node_selector_term for pool in pools if pool.gpu]
                }
            }
        },
        # Hands device files over through the kubelet, so that `systemctl daemon-reload` cannot revoke them.
        "compatWithCPUManager": True,
        "gfd": {"enabled": True},
        "nfd": {"worker": {"tolerations": daemon_tolerations(pools)}},
    }
    if supply.runtime_class:
        values["runtimeClassName"] = supply.runtime_class
    if supply.device_list_strategy:
        values["deviceListStrategy"] = supply.device_list_strategy
    if any(pool.gpu and pool.gpu.is_jetson for pool in pools):
        # In place of a UUID, a Jetson has the word `tegra`, which the container toolkit refuses.
        values["deviceIDStrategy"] = "index"
    if configs := plugin_configs(pools):
        values["config"] = {"map": configs, "default": UNSHARED}
    return values


def operator_values(pools: Sequence[Pool], supply: GpuSupply, version: str | None = None) -> Values:
    """`version` is the chart's, where the stack gives one."""
    values: Values = {
        "driver": {"enabled": not supply.driver_on_host},
        "toolkit": {"enabled": not supply.toolkit_on_host},
        "daemonsets": {"tolerations": daemon_tolerations(pools)},
        "node-feature-discovery": {"worker": {"tolerations": daemon_tolerations(pools)}},
        # `single` advertises each MIG instance as a plain nvidia.com/gpu.
        "mig": {"strategy": "single"},
    }
    containerd = {
        "CONTAINERD_SOCKET": supply.containerd_socket,
        "CONTAINERD_CONFIG": supply.containerd_config,
    }
    if not supply.toolkit_on_host and any(containerd.values()):
        values["toolkit"]["env"] = [
            {"name": name, "value": path} for name, path in containerd.items() if path
        ]
    if supply.mig_needs_reboot and any(pool.gpu and pool.gpu.mig for pool in pools):
        values["migManager"] = {"env": [{"name": "WITH_REBOOT", "value": "true"}]}
    if charts.GPU_OPERATOR.at(version) == charts.GPU_OPERATOR:
        # Feature discovery is the same image, with the same config manager.
        values |= {part: {"version": pins.DEVICE_PLUGIN} for part in ("devicePlugin", "gfd")}
    if configs := plugin_configs(pools):
        config = _config_map("gpuyard-sharing", configs) | {"default": UNSHARED}
        values.setdefault("devicePlugin", {})["config"] = config
    return values


def _config_map(prefix: str, data: Mapping[str, str]) -> Values:
    """A ConfigMap of the operator's chart, named for its content so that an edit rolls the pods that read it.

    An annotation would do that only for every DaemonSet at once, the container toolkit's included.
    """
    digest = hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:10]
    return {"create": True, "name": f"{prefix}-{digest}", "data": dict(data)}
