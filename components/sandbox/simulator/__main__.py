"""The simulator's process. It serves the sandbox in the given folder until that is gone."""

import json
import logging
import sys
import time
from pathlib import Path

from ...kube import Kube, KubeError
from .autoscaler import NodeAutoscaler
from .kubelets import Kubelets
from .views import View
from .volumes import provision

TICK_SECONDS = 0.1


def withdraw_aggregated_apis(kube: Kube, services: View) -> None:
    """Delete aggregated APIs. No pod serves them, which breaks discovery and the deletion of namespaces."""
    for service in services.objects():
        if service["spec"].get("service"):
            kube.delete(f"{services.path}/{service['metadata']['name']}")


def run(folder: Path) -> None:
    kube = Kube((folder / "kubeconfig").read_text(), timeout=90)
    nodes, pods, claims, volumes = (
        View(kube, f"/api/v1/{kind}")
        for kind in ("nodes", "pods", "persistentvolumeclaims", "persistentvolumes")
    )
    api_services = View(kube, "/apis/apiregistration.k8s.io/v1/apiservices")
    autoscaler, kubelets = NodeAutoscaler(kube, nodes, pods), Kubelets(kube, nodes, pods)
    settings = folder / "nodes.json"
    while folder.exists():
        time.sleep(TICK_SECONDS)
        if not settings.exists():
            continue
        wanted = json.loads(settings.read_text())
        for duty, arguments in (
            (withdraw_aggregated_apis, (kube, api_services)),
            (autoscaler.reconcile, (wanted["pools"],)),
            (kubelets.reconcile, (wanted["podStartSeconds"],)),
            (provision, (kube, claims, volumes, nodes, wanted.get("volumeTopology", {}))),
        ):
            try:
                duty(*arguments)
            except KubeError as error:
                logging.warning("%s", error)
                time.sleep(0 if error.status else 2)


run(Path(sys.argv[1]))
