"""Prometheus's rules: what the stack declares as constant series, then those of rules.yaml."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template
from typing import Any

import yaml

from ....config.addons.monitoring import MonitoringSettings, has_dcgm
from ....config.pools import Pool

Rule = dict[str, Any]


def gpu_rules(pools: Sequence[Pool], settings: MonitoringSettings) -> dict[str, Any]:
    """A PrometheusRule's spec. It has one group, since Prometheus keeps order only within one."""
    text = Template(Path(__file__).with_name("rules.yaml").read_text()).safe_substitute(
        IDLE_PERCENT=f"{settings.alerts.idle_percent:g}", IDLE_MINUTES=settings.alerts.idle_minutes
    )
    written = yaml.load(text, yaml.CSafeLoader)
    for alert in written["alerts"]:
        alert["labels"]["source"] = "gpuyard"
    declared = [rule for pool in pools for rule in _declared(pool, settings)]
    rules = [*declared, _membership(pools), *written["records"], *written["alerts"]]
    return {"groups": [{"name": "gpuyard.gpus", "interval": "30s", "rules": rules}]}


def _declared(pool: Pool, settings: MonitoringSettings) -> Iterator[Rule]:
    """These exist while a pool has no node, so that it reads as zero and not as missing."""
    assert pool.gpu is not None
    constants = {
        "pool_nodes:min": pool.min,
        "pool_nodes:max": pool.max,
        "pool_node_gpus:declared": pool.gpu.allocatable // pool.gpu.time_slicing,
        "pool_gpu_slices:declared": pool.gpu.time_slicing,
        "pool_metered:bool": int(has_dcgm(pool) and settings.exporter.enabled is not False),
    }
    for name, value in constants.items():
        yield {"record": f"gpuyard:{name}", "expr": f"vector({value})", "labels": {"pool": pool.name}}


def _membership(pools: Sequence[Pool]) -> Rule:
    """Each node's pool. A node that matches two is in the first, as the other rules need exactly one."""
    ordered = sorted(pools, key=_has_empty_label)
    pooled = [f'label_replace({_nodes_of(pool)}, "pool", "{pool.name}", "", "")' for pool in ordered]
    return {"record": "gpuyard:node_pool:info", "expr": "\nor on (node)\n".join(pooled)}


def _nodes_of(pool: Pool) -> str:
    matchers = ", ".join(f'{metric_label(key)}="{value}"' for key, value in sorted(pool.selector.items()))
    nodes = f"group by (node) (kube_node_labels{{{matchers}}})"
    if _has_empty_label(pool):
        # Prometheus cannot tell an empty label from none, so every CPU node would match.
        return f'{nodes} and on (node) kube_node_status_capacity{{resource=~"nvidia_com_(gpu|mig_.+)"}}'
    return nodes


def _has_empty_label(pool: Pool) -> bool:
    return "" in pool.selector.values()


def metric_label(key: str) -> str:
    """A node label's name, as kube-state-metrics spells it."""
    return "label_" + re.sub(r"([a-z0-9])([A-Z])", r"\1_\2", re.sub(r"\W", "_", key)).lower()
