"""`verify`: is each of the user's charts deployed, with all of its replicas ready?"""

from collections.abc import Iterator
from functools import partial

from ....config.problems import Failure
from ...checks import Check, OnlyScheduled, listed
from ...deployed import Deployed
from ...kube import Object

RELEASE_NAME = "meta.helm.sh/release-name"


def checks(deployed: Deployed) -> Iterator[Check]:
    for name, chart in sorted(deployed.outputs.get("charts", {}).items()):
        yield Check(f"chart {name}", partial(_running, deployed, name, chart["namespace"]))


def _running(deployed: Deployed, name: str, namespace: str) -> str:
    kube = deployed.kube
    records = kube.items(f"/api/v1/namespaces/{namespace}/secrets", labelSelector=f"owner=helm,name={name}")
    revisions = [record["metadata"]["labels"] for record in records]
    latest = max(revisions, key=lambda labels: int(labels["version"]), default={"status": "not installed"})
    if latest["status"] != "deployed":
        raise Failure(f"Its release is {latest['status']}. Run `pulumi up --refresh`.")
    workloads = [
        (kind, obj)
        for kind in ("deployment", "statefulset", "daemonset")
        for obj in kube.items(f"/apis/apps/v1/namespaces/{namespace}/{kind}s")
        if obj["metadata"].get("annotations", {}).get(RELEASE_NAME) == name
    ]
    if short := [f"{kind}/{obj['metadata']['name']}" for kind, obj in workloads if _lacks_pods(obj)]:
        raise Failure(
            listed(
                short, lambda each: f"{each} lacks ready pods. See `kubectl -n {namespace} describe {each}`."
            )
        )
    found = f"revision {latest['version']} is deployed"
    if deployed.simulated and workloads:
        raise OnlyScheduled(f"{found}, and its pods are placed")
    return f"{found}, and its pods are ready" if workloads else found


def _lacks_pods(workload: Object) -> bool:
    status = workload["status"]
    wanted = workload["spec"].get("replicas", status.get("desiredNumberScheduled", 0))
    return bool(status.get("readyReplicas", status.get("numberReady", 0)) < wanted)
