"""Helm values for the device plugin and for GPU Operator."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import yaml

from ....config.efa import has_efa
from ....config.mig import Layout
from ....config.pins import charts, images
from ....config.pins import gpu_operator as pins
from ....config.pools import GPU_RESOURCE, Gpu, Pool, Toleration, on_pools, tolerations
from ....config.problems import Problem, StackError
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
    """One plugin config for each way of sharing, as text. Nodes choose theirs by a label."""
    gpus = [pool.gpu for pool in pools if pool.gpu]
    groups: dict[str, list[Gpu]] = {}
    for gpu in gpus:
        if gpu.plugin_config:
            groups.setdefault(gpu.plugin_config, []).append(gpu)
    if groups:
        groups[UNSHARED] = [Gpu()]
    sets_strategy = any(gpu.is_mixed for gpu in gpus)
    return {name: yaml.safe_dump(_plugin_config(groups[name], sets_strategy)) for name in sorted(groups)}


def _plugin_config(gpus: Sequence[Gpu], sets_strategy: bool) -> Values:
    """The config of pools that share alike. The plugin passes over resources that its node lacks."""
    config: Values = {"version": "v1"}
    if sets_strategy:
        config["flags"] = {"migStrategy": "mixed" if gpus[0].is_mixed else "single"}
    if (replicas := gpus[0].time_slicing) > 1:
        names = sorted({name for gpu in gpus for name in gpu.resources})
        config["sharing"] = {
            "timeSlicing": {
                # Two slices may be of one card, so a pod that asks for two would be misled.
                "failRequestsGreaterThanOne": True,
                "resources": [{"name": name, "replicas": replicas} for name in names],
            }
        }
    return config


def mig_layouts(gpus: Sequence[Gpu]) -> str:
    """The MIG manager's config. It takes the place of the built-in layouts, so it has every pool's."""
    layouts: Values = {"all-disabled": [{"devices": "all", "mig-enabled": False}]}
    for gpu in gpus:
        if gpu.mig_config and gpu.layout:
            cut = {"devices": "all", "mig-enabled": True, "mig-devices": dict(gpu.layout.instances)}
            layouts[gpu.mig_config] = [cut]
    return yaml.safe_dump({"version": "v1", "mig-configs": layouts})


def device_plugin_values(pools: Sequence[Pool], supply: GpuSupply, version: str | None = None) -> Values:
    """The device plugin's Helm values. `version` is the chart's, where the stack gives one."""
    values: Values = {
        "tolerations": daemon_tolerations(pools),
        # By pool, not by discovered labels: with none of those the plugin has no pods, and nothing says so.
        "affinity": {"nodeAffinity": on_pools(pool for pool in pools if pool.gpu)},
        # Hands device files over through the kubelet, so that `systemctl daemon-reload` cannot revoke them.
        "compatWithCPUManager": True,
        "gfd": {"enabled": True},
        "nfd": {"worker": {"tolerations": daemon_tolerations(pools)}},
    }
    if charts.DEVICE_PLUGIN.at(version) == charts.DEVICE_PLUGIN:
        values["image"] = {"tag": images.DEVICE_PLUGIN_TAG}
    if supply.runtime_class:
        values["runtimeClassName"] = supply.runtime_class
    if supply.device_list_strategy:
        values["deviceListStrategy"] = supply.device_list_strategy
    if any(map(has_efa, pools)):
        # Otherwise some releases give each GPU pod every EFA of its node.
        values["mofedEnabled"] = False
    if any(pool.gpu and pool.gpu.is_jetson for pool in pools):
        # In place of a UUID, a Jetson has the word `tegra`, which the container toolkit refuses.
        values["deviceIDStrategy"] = "index"
    if configs := plugin_configs(pools):
        values["config"] = {"map": configs, "default": UNSHARED}
    return values


def operator_values(pools: Sequence[Pool], supply: GpuSupply, version: str | None = None) -> Values:
    """GPU Operator's Helm values. `version` is the chart's, where the stack gives one."""
    gpus = [pool.gpu for pool in pools if pool.gpu]
    values: Values = {
        "driver": {"enabled": not supply.driver_on_host},
        "toolkit": {"enabled": not supply.toolkit_on_host},
        "daemonsets": {"tolerations": daemon_tolerations(pools)},
        "node-feature-discovery": {"worker": {"tolerations": daemon_tolerations(pools)}},
        # `single` advertises each MIG instance as a plain nvidia.com/gpu. A strategy set here would
        # override the plugin configs, by which only the mixed pools get `mixed`.
        "mig": {"strategy": "" if any(gpu.is_mixed for gpu in gpus) else "single"},
    }
    if not supply.driver_on_host and _driver_branch(pools) < pins.DRIVER_BRANCH:
        values["driver"]["version"] = pins.OLDER_DRIVER
    if not supply.toolkit_on_host:
        values["toolkit"]["env"] = _toolkit_env(supply)
    if supply.mig_needs_reboot and any(gpu.mig for gpu in gpus):
        values["migManager"] = {"env": [{"name": "WITH_REBOOT", "value": "true"}]}
    if any(isinstance(gpu.mig, Layout) for gpu in gpus):
        config = _config_map("gpuyard-mig", {"config.yaml": mig_layouts(gpus)})
        values.setdefault("migManager", {})["config"] = config
    if charts.GPU_OPERATOR.at(version) == charts.GPU_OPERATOR:
        # Feature discovery is the same image, with the same config manager.
        values |= {part: {"version": images.DEVICE_PLUGIN_TAG} for part in ("devicePlugin", "gfd")}
    if configs := plugin_configs(pools):
        config = _config_map("gpuyard-sharing", configs) | {"default": UNSHARED}
        values.setdefault("devicePlugin", {})["config"] = config
    return values


def _toolkit_env(supply: GpuSupply) -> list[Values]:
    env = {
        "CONTAINERD_SOCKET": supply.containerd_socket,
        "CONTAINERD_CONFIG": supply.containerd_config,
        # CUDA images ask for every card through a variable. Only the device plugin may grant one.
        "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED": "false",
        "ACCEPT_NVIDIA_VISIBLE_DEVICES_AS_VOLUME_MOUNTS": "true",
    }
    return [{"name": name, "value": value} for name, value in env.items() if value]


def _driver_branch(pools: Sequence[Pool]) -> int:
    """The branch of the one driver that GPU Operator installs on every GPU node."""
    return min(
        [pins.DRIVER_BRANCH, *(pool.gpu.driver_branch(pins.DRIVER_BRANCH) for pool in pools if pool.gpu)]
    )


def refuse_unserved_cards(pools: Sequence[Pool]) -> None:
    branch = _driver_branch(pools)
    for pool in pools:
        if pool.gpu and (needed := pool.gpu.driver_branch(branch)) > branch:
            cure = (
                f"Its cards need driver {needed}, and GPU Operator installs one driver for all pools, here "
                f"{branch}. Put the driver on the nodes, or move the older cards to another cluster."
            )
            raise StackError([Problem(("pools", pool.name, "gpu"), cure)])


def _config_map(prefix: str, data: Mapping[str, str]) -> Values:
    """A ConfigMap of the operator's chart, named for its content so that an edit rolls the pods that read it.

    An annotation would do that only for every DaemonSet at once, the container toolkit's included.
    """
    digest = hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:10]
    return {"create": True, "name": f"{prefix}-{digest}", "data": dict(data)}
