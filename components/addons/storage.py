"""A default StorageClass on the nodes' own disks, wherever the cluster has none."""

from __future__ import annotations

import pulumi

from ...config import Stack
from ...config.demand import Demand
from ...config.pins import charts, images
from ..addon import PART_OF, Addon
from ..changes.diff import RELEASE, Change
from ..changes.hazards import STATELESS_CHART, Context, Hazard, Hazards, Kind
from ..cluster import Bundled
from ..footprint import LOCAL_PATH, Footprint, Pods
from ..helm.releases import Values

NAMESPACE = "local-path-storage"
CLASS_NAME = "local-path"


def local_path_values() -> Values:
    return {
        "commonLabels": PART_OF,
        "storageClass": {
            "name": CLASS_NAME,
            "defaultClass": True,
            "provisionerName": "rancher.io/local-path",
        },
        "helperImage": {"tag": images.BUSYBOX_TAG},
        # The pod that makes a volume's folder must run on whichever node the volume's user is on.
        "configmap": {"helperPod": {"tolerations": [{"operator": "Exists"}]}},
    }


def _removal(change: Change, context: Context) -> list[Hazard]:
    sentence = "Removes the default storage class. Volumes stay; new claims will wait."
    return [Hazard(Kind.NOTICE, sentence)] if change.ends else []


class Storage(Addon):
    key = section = "storage"
    chart = charts.LOCAL_PATH
    hazards = Hazards(STATELESS_CHART.stateless, rules={RELEASE: _removal})

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        enabled = stack.storage.enabled
        return bundled.storage_class is None if enabled is None else enabled

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(
            namespaces=[NAMESPACE], pods=[Pods("local-path", Demand(1))], provisioners=[LOCAL_PATH]
        )

    def build(self) -> list[pulumi.Resource | None]:
        after = [self.namespace(NAMESPACE, privileged=True)]
        return [self.release(namespace=NAMESPACE, values=local_path_values(), after=after)]


ADDONS = (Storage,)
