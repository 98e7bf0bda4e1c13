"""Wait until Kueue answers, and empty a team's queue before it is deleted, whether Kueue answers or not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import pulumi
from pulumi import dynamic

from ....config.addons.teams import namespace_of
from ....config.problems import Failure
from ...dynamic import Props, Step
from ...kube import STRATEGIC_PATCH, Kube, KubeError, Object, is_finished, manifest, wait_for
from .queues import API, API_VERSION, NAMESPACE, QUEUED_LABEL

ANSWER_SECONDS = 600
REMOVED_QUOTA = "gpuyard-team-removed"
_CLUSTER_ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
_MUTATING_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"


class KueueReadyStep(Step):
    """Waits until the API server reaches Kueue's webhooks, which is later than Helm's wait ends."""

    inputs = ("kubeconfig",)

    def apply(self, inputs: Props, previous: Props | None) -> Props:

        kube = Kube(inputs["kubeconfig"])
        if not wait_for(lambda: answers(kube), ANSWER_SECONDS, 1):
            raise Failure(
                f"The API server cannot reach Kueue's webhooks. See `kubectl -n {NAMESPACE} get pods`, "
                "and let the control plane reach port 9443 of its pod."
            )
        return {}

    def remove(self, state: Props) -> None:
        """Delete the chart's aggregated roles ahead of their parts.

        When Helm deletes them all at once, Kubernetes' controller makes them again, and Helm waits for ever.
        """
        kube = Kube(state["kubeconfig"])
        for role in kube.items(_CLUSTER_ROLES, labelSelector="app.kubernetes.io/instance=kueue"):
            if "aggregationRule" in role:
                kube.delete(f"{_CLUSTER_ROLES}/{role['metadata']['name']}")


class TeamQueueStep(Step):
    """Opens a team's namespace to pods, and on removal closes it, ends its pods and frees Kueue's objects.

    A namespace that is kept would otherwise get GPUs with no queue, and hold pods that can never be deleted.
    """

    inputs = ("kubeconfig", "team", "keepData")

    def apply(self, inputs: Props, previous: Props | None) -> Props:

        namespace = namespace_of(inputs["team"])
        Kube(inputs["kubeconfig"]).delete(f"/api/v1/namespaces/{namespace}/resourcequotas/{REMOVED_QUOTA}")
        return {}

    def remove(self, state: Props) -> None:

        kube, namespace = Kube(state["kubeconfig"]), namespace_of(state["team"])
        _close(kube, namespace)
        alive = answers(kube)
        with nullcontext() if alive else _webhooks_ignored(kube):
            for path in (f"/api/v1/namespaces/{namespace}/pods", f"{API}/namespaces/{namespace}/workloads"):
                for obj in kube.items(path):
                    if not is_finished(obj):
                        kube.delete(f"{path}/{obj['metadata']['name']}")
                _drop_finalizers(kube, path)
            for kind in () if alive else ("clusterqueues", "resourceflavors"):
                _drop_finalizers(kube, f"{API}/{kind}")


class KueueReady(dynamic.Resource, module="gpuyard", name="KueueReady"):
    def __init__(self, name: str, kubeconfig: pulumi.Input[str], opts: pulumi.ResourceOptions) -> None:
        super().__init__(KueueReadyStep(), name, {"kubeconfig": pulumi.Output.secret(kubeconfig)}, opts)


class TeamQueue(dynamic.Resource, module="gpuyard", name="TeamQueue"):
    def __init__(
        self,
        name: str,
        kubeconfig: pulumi.Input[str],
        team: str,
        keep_data: bool,
        opts: pulumi.ResourceOptions,
    ) -> None:
        props = {"kubeconfig": pulumi.Output.secret(kubeconfig), "team": team, "keepData": keep_data}
        super().__init__(TeamQueueStep(), name, props, opts)


def answers(kube: Kube) -> bool:
    """Whether Kueue's kinds are served, and its webhooks can be reached."""
    flavor = {"apiVersion": API_VERSION, "kind": "ResourceFlavor", "metadata": {"generateName": "probe-"}}
    try:
        kube.create(f"{API}/resourceflavors", flavor, dryRun="All")
    except KubeError as error:
        if error.status != 404 and error.status < 500:
            raise
        return False
    return True


def _close(kube: Kube, namespace: str) -> None:
    path = f"/api/v1/namespaces/{namespace}"
    found = kube.get(path)
    if found is None:
        return
    if "deletionTimestamp" not in found["metadata"]:
        quota = manifest("v1", "ResourceQuota", REMOVED_QUOTA, spec={"hard": {"pods": "0"}})
        kube.apply(f"{path}/resourcequotas/{REMOVED_QUOTA}", quota)
    kube.patch(path, {"metadata": {"labels": {QUEUED_LABEL: None}}})


def _drop_finalizers(kube: Kube, path: str) -> None:

    for obj in kube.items(path):
        held = obj["metadata"].get("finalizers", [])
        if (others := [name for name in held if not name.startswith("kueue.x-k8s.io/")]) != held:
            try:
                kube.patch(f"{path}/{obj['metadata']['name']}", {"metadata": {"finalizers": others}})
            except KubeError as error:
                if error.status != 404:
                    raise


@contextmanager
def _webhooks_ignored(kube: Kube) -> Iterator[None]:
    """Let Kueue's own kinds be edited while it is down. Other teams' jobs and pods still fail closed."""

    def own(hook: Object) -> bool:
        ours = hook["clientConfig"].get("service", {}).get("namespace") == NAMESPACE
        return ours and all(rule["apiGroups"] == ["kueue.x-k8s.io"] for rule in hook["rules"])

    names = {
        f"{path}/{found['metadata']['name']}": [
            hook["name"] for hook in found.get("webhooks", []) if own(hook)
        ]
        for path in (_WEBHOOKS, _MUTATING_WEBHOOKS)
        for found in kube.items(path)
    }

    def set_policy(policy: str) -> None:
        for path, hooks in names.items():
            if hooks:
                changed = [{"name": name, "failurePolicy": policy} for name in hooks]
                kube.patch(path, {"webhooks": changed}, STRATEGIC_PATCH)

    try:
        set_policy("Ignore")
        if any(names.values()):
            wait_for(lambda: answers(kube), ANSWER_SECONDS)
        yield
    finally:
        set_policy("Fail")
