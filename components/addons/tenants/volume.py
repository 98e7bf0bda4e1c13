"""Keep a tenant's own volume from Cluster API's provider, which deletes its claim with the `VCluster`.

The volume is made to outlive the claim just before, and gets a claim of the same name just after.
"""

from __future__ import annotations

import pulumi
from pulumi import dynamic

from ....config.problems import Failure
from ...dynamic import Props, Step
from ...kube import Kube, wait_for

VOLUMES = "/api/v1/persistentvolumes"
# A label on a volume in between, with the reclaim policy that it had.
HELD = "gpuyard.io/reclaim-policy"
BIND_SECONDS = 300


class VolumeHoldStep(Step):
    inputs = ("kubeconfig", "namespace", "claim")

    def remove(self, state: Props) -> None:

        kube = Kube(state["kubeconfig"])
        claim = kube.get(f"{_claims(state['namespace'])}/{state['claim']}")
        name = claim and claim["spec"].get("volumeName")
        volume = name and kube.get(f"{VOLUMES}/{name}")
        if volume and HELD not in volume["metadata"].get("labels", {}):
            _set_policy(kube, str(name), "Retain", held=volume["spec"]["persistentVolumeReclaimPolicy"])


class VolumeHold(dynamic.Resource, module="gpuyard", name="VolumeHold"):
    """Keeps a tenant's volume when it is removed. It must depend on the `VCluster`, so as to go first."""

    def __init__(
        self,
        name: str,
        kubeconfig: pulumi.Input[str],
        namespace: str,
        tenant: str,
        opts: pulumi.ResourceOptions,
    ) -> None:
        props = {
            "kubeconfig": pulumi.Output.secret(kubeconfig),
            "namespace": namespace,
            "claim": f"data-{tenant}-0",
        }
        super().__init__(VolumeHoldStep(), name, props, opts)


def claim_again(kube: Kube, namespace: str) -> None:
    """Bind each held volume of a namespace anew. It may be cut short and run again."""
    for volume in kube.items(VOLUMES, labelSelector=HELD):
        name = volume["metadata"]["name"]
        if volume["spec"].get("claimRef", {}).get("namespace") != namespace:
            continue
        if not wait_for(lambda name=name: _bind(kube, name), BIND_SECONDS):  # type: ignore[misc]
            raise Failure(f"Volume {name} is kept, but has no claim yet. See `kubectl describe pv {name}`.")
        _set_policy(kube, name, volume["metadata"]["labels"][HELD], held=None)


def _bind(kube: Kube, name: str) -> bool:
    """Take the next step, and say whether the volume is bound to a live claim."""
    volume = kube.request("GET", f"{VOLUMES}/{name}")
    spec, reference = volume["spec"], volume["spec"]["claimRef"]
    claims = _claims(reference["namespace"])
    claim = kube.get(f"{claims}/{reference['name']}")
    if claim is None:
        wanted = {key: spec.get(key, "") for key in ("accessModes", "storageClassName", "volumeMode")}
        wanted |= {"volumeName": name, "resources": {"requests": spec["capacity"]}}
        kube.create(claims, {"metadata": {"name": reference["name"]}, "spec": wanted})
        return False
    if "deletionTimestamp" in claim["metadata"]:
        return False
    if reference.get("uid") != claim["metadata"]["uid"]:
        fresh = {"uid": claim["metadata"]["uid"], "resourceVersion": None}
        kube.patch(f"{VOLUMES}/{name}", {"spec": {"claimRef": fresh}})
        return False
    return bool(volume["status"]["phase"] == "Bound")


def _claims(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"


def _set_policy(kube: Kube, name: str, policy: str, held: str | None) -> None:
    change = {"metadata": {"labels": {HELD: held}}, "spec": {"persistentVolumeReclaimPolicy": policy}}
    kube.patch(f"{VOLUMES}/{name}", change)
