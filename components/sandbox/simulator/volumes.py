"""Give each claim a volume that stores nothing. A claim with no StorageClass stays pending, as it would."""

from collections.abc import Mapping

from ...kube import Kube, Object
from ..nodes import SIMULATED, annotations
from .views import View

# The controller manager sets this once a claim is due: at once, or when its first pod is placed.
DUE = "volume.kubernetes.io/storage-provisioner"
SELECTED = "volume.kubernetes.io/selected-node"


def provision(kube: Kube, claims: View, volumes: View, nodes: View, topology: Mapping[str, str]) -> None:
    """Make and delete volumes. `topology` has the node label that each provisioner ties its volumes to."""
    existing = {volume["metadata"]["name"]: volume for volume in volumes.objects()}
    for claim in claims.objects():
        name = f"pvc-{claim['metadata']['uid']}"
        if DUE in annotations(claim) and not claim["spec"].get("volumeName") and name not in existing:
            volume = _volume(name, claim)
            volume["spec"] |= _affinity(claim, nodes, topology.get(annotations(claim)[DUE]))
            kube.apply(f"{volumes.path}/{name}", volume)
    for name, volume in existing.items():
        released = (
            volume["status"].get("phase") == "Released" and "deletionTimestamp" not in volume["metadata"]
        )
        if released and SIMULATED in annotations(volume):
            kube.delete(f"{volumes.path}/{name}")


def _volume(name: str, claim: Object) -> Object:
    spec = claim["spec"]
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "annotations": {SIMULATED: "volume"}},
        "spec": {
            "capacity": spec["resources"]["requests"],
            "claimRef": {key: claim["metadata"][key] for key in ("namespace", "name", "uid")},
            "hostPath": {"path": f"/simulated/{name}"},
            **{key: spec[key] for key in ("accessModes", "storageClassName", "volumeMode")},
        },
    }


def _affinity(claim: Object, nodes: View, key: str | None) -> Object:
    for meta in (node["metadata"] for node in nodes.objects()):
        if meta["name"] == annotations(claim).get(SELECTED) and key in meta["labels"]:
            rule = {"key": key, "operator": "In", "values": [meta["labels"][key]]}
            return {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}}
    return {}
