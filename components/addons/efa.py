"""AWS's device plugin for EFA, on the pools that have it."""

from __future__ import annotations

from collections.abc import Sequence

import pulumi

from ...config import Stack
from ...config.demand import Demand
from ...config.efa import has_efa
from ...config.pins import charts
from ...config.pools import POOL_LABEL, Pool, tolerations
from ..addon import Addon
from ..cluster import Bundled
from ..footprint import Footprint, Pods
from ..helm.releases import Values


def efa_plugin_values(pools: Sequence[Pool]) -> Values:
    equipped = list(filter(has_efa, pools))
    return {
        "tolerations": tolerations(equipped),
        # The chart goes by instance type, and its pods fail on such a node that was given no EFA.
        "supportedInstanceLabels": {"keys": [POOL_LABEL], "values": [pool.name for pool in equipped]},
    }


class EfaPlugin(Addon):
    key = "efa"
    section = "efaPlugin"
    chart = charts.EFA_PLUGIN

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return any(map(has_efa, stack.layout))

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(pods=[Pods("efa-plugin", Demand(1, 10, 20), "GPU nodes")])

    def build(self) -> list[pulumi.Resource | None]:
        return [self.release(namespace="kube-system", values=efa_plugin_values(self.cluster.pools))]


ADDONS = (EfaPlugin,)
