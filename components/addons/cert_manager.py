"""cert-manager, once for the whole cluster, for the webhooks of Kubeflow and Cluster API."""

from __future__ import annotations

import pulumi

from ...config import Stack
from ...config.addons.cert_manager import needs_cert_manager
from ...config.demand import Demand
from ...config.pins import charts
from ..addon import PART_OF, Addon
from ..changes.hazards import STATELESS_CHART
from ..cluster import Bundled
from ..footprint import Footprint, Pods
from ..helm.releases import Values

NAMESPACE = "cert-manager"


def cert_manager_values() -> Values:
    return {
        "global": {"commonLabels": PART_OF, "leaderElection": {"namespace": NAMESPACE}},
        # Deleting the CRDs would delete every Certificate, users' own included.
        "crds": {"enabled": True, "keep": True},
        # The hook holds the release until the webhook answers, which Helm's own wait does not.
        "startupapicheck": {"enabled": True, "timeout": "5m"},
    }


class CertManager(Addon):
    key = "cert-manager"
    section = "certManager"
    chart = charts.CERT_MANAGER
    hazards = STATELESS_CHART

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        enabled = stack.cert_manager.enabled
        return needs_cert_manager(stack) and not bundled.cert_manager if enabled is None else enabled

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(namespaces=[NAMESPACE], pods=[Pods("cert-manager", Demand(3))])

    def build(self) -> list[pulumi.Resource | None]:
        after = [self.namespace(NAMESPACE)]
        return [self.release(namespace=NAMESPACE, values=cert_manager_values(), after=after)]


ADDONS = (CertManager,)
