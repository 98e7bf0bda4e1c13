"""cert-manager, once for the whole cluster, for the webhooks of Kubeflow and Cluster API."""

from __future__ import annotations

import pulumi

from ....config import Stack
from ....config.addons.cert_manager import needs_cert_manager
from ....config.demand import Demand
from ....config.pins import charts
from ...addon import PART_OF, Addon
from ...changes.diff import NAMESPACE as NAMESPACE_TYPE
from ...changes.diff import RELEASE, step_type
from ...changes.hazards import Hazards
from ...cluster import Bundled
from ...footprint import Footprint, Pods
from ...helm.releases import Values
from .webhook import CertManagerWebhook

NAMESPACE = "cert-manager"
WEBHOOK = step_type("CertManagerWebhook")


def cert_manager_values() -> Values:
    return {
        "global": {"commonLabels": PART_OF, "leaderElection": {"namespace": NAMESPACE}},
        # Deleting the CRDs would delete every Certificate, users' own included.
        "crds": {"enabled": True, "keep": True},
        # `CertManagerWebhook` makes this hook's check, and needs no image or pod for it.
        "startupapicheck": {"enabled": False},
    }


class CertManager(Addon):
    key = "cert-manager"
    section = "certManager"
    chart = charts.CERT_MANAGER
    hazards = Hazards(stateless=(NAMESPACE_TYPE, RELEASE, WEBHOOK), titles={WEBHOOK: "webhook check"})

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        enabled = stack.cert_manager.enabled
        return needs_cert_manager(stack) and not bundled.cert_manager if enabled is None else enabled

    @classmethod
    def footprint(cls, stack: Stack) -> Footprint:
        return Footprint(namespaces=[NAMESPACE], pods=[Pods("cert-manager", Demand(3))])

    def build(self) -> list[pulumi.Resource | None]:
        after = [self.namespace(NAMESPACE)]
        release = self.release(namespace=NAMESPACE, values=cert_manager_values(), after=after)
        if release is None:
            return []
        webhook = CertManagerWebhook(self.prefix, self.cluster.kubeconfig, NAMESPACE, self.step_opts(release))
        return [release, webhook]


ADDONS = (CertManager,)
