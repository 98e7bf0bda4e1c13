"""Why a pod that the scheduler has placed would still not start: its node's reasons, and its volumes'."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...components.footprint import Footprint
from ...components.kube import Kube, Object
from ...components.sandbox.nodes import SIMULATED, annotations
from ...config.pools import Pool

STORAGE = "/apis/storage.k8s.io/v1"


@dataclass
class Refusals:
    kube: Kube
    footprints: Sequence[Footprint]
    # The StorageClasses that the user's manifests bring to a cluster in which all else is known.
    own_classes: set[str] = field(default_factory=set)
    # The provisioners that gave a volume here, and that nothing describes.
    unknown_provisioners: set[str] = field(default_factory=set)
    # The node that has each claim which only one node can have, by the claim's uid.
    _holders: dict[str, str] = field(default_factory=dict)

    def of_pod(self, pod: Object, pool: Pool) -> str | None:
        checks = [footprint.node_refusal for footprint in self.footprints if footprint.node_refusal]
        reasons = [*(check(pod["spec"], pool) for check in checks), *self._of_volumes(pod)]
        return next(filter(None, reasons), None)

    def of_claim(self, claim: Object) -> str | None:
        """Why the real cluster would give a claim no volume. The sandbox gives one to any with a class."""
        if not (source := self._provisioner(claim)):
            return None
        name, kind = claim["metadata"]["name"], claim["spec"]["storageClassName"]
        modes = self._modes(source)
        if modes is None:
            if kind in self.own_classes and not self.kube.get(f"{STORAGE}/csidrivers/{source}"):
                return f"Claim {name} gets no volume: nothing runs {source}, for StorageClass {kind}."
            self.unknown_provisioners.add(source)
        elif lacking := [mode for mode in claim["spec"]["accessModes"] if mode not in modes]:
            return (
                f"Claim {name} gets no volume: StorageClass {kind} cannot be {lacking[0]}. "
                "Ask for ReadWriteOnce, or declare a shared volume in gpuyard:volumes."
            )
        return None

    def _of_volumes(self, pod: Object) -> Iterator[str | None]:
        meta, node = pod["metadata"], pod["spec"]["nodeName"]
        for volume in pod["spec"].get("volumes", []):
            generic = "ephemeral" in volume and f"{meta['name']}-{volume['name']}"
            name = generic or volume.get("persistentVolumeClaim", {}).get("claimName")
            claim = name and self.kube.get(
                f"/api/v1/namespaces/{meta['namespace']}/persistentvolumeclaims/{name}"
            )
            if not claim:
                continue
            yield self.of_claim(claim)
            modes = self._modes(self._provisioner(claim))
            if modes and "ReadWriteMany" not in modes:
                holder = self._holders.setdefault(claim["metadata"]["uid"], node)
                if holder != node:
                    yield (
                        f"A pod on another node has its claim {name}, which one node can mount at a time. "
                        "Give each pod a claim of its own, or declare a shared volume in gpuyard:volumes."
                    )

    def _provisioner(self, claim: Object) -> str | None:
        """What would make the claim's volume. None if someone has made it, or if nothing would."""
        spec = claim["spec"]
        volume = spec.get("volumeName") and self.kube.get(f"/api/v1/persistentvolumes/{spec['volumeName']}")
        if not spec.get("storageClassName") or (volume and SIMULATED not in annotations(volume)):
            return None
        source = (self.kube.get(f"{STORAGE}/storageclasses/{spec['storageClassName']}") or {}).get(
            "provisioner"
        )
        return None if source == "kubernetes.io/no-provisioner" else source

    def _modes(self, provisioner: str | None) -> Sequence[str] | None:
        known = {
            each.name: each.access_modes for footprint in self.footprints for each in footprint.provisioners
        }
        return known.get(provisioner or "")


def missing_settings(kube: Kube, namespace: str, spec: Object) -> list[str]:
    """The Secrets and ConfigMaps that a kubelet would wait for before it starts such a pod."""
    containers = [*spec["containers"], *spec.get("initContainers", [])]
    sources = [
        *spec.get("volumes", []),
        *(source for each in containers for source in each.get("envFrom", [])),
        *(variable.get("valueFrom", {}) for each in containers for variable in each.get("env", [])),
    ]
    needed = {
        (kind, reference.get("name") or reference.get("secretName"))
        for source in sources
        for kind, field in (("Secret", "secret"), ("ConfigMap", "configMap"))
        for reference in filter(None, map(source.get, (field, f"{field}Ref", f"{field}KeyRef")))
        if not reference.get("optional")
    }
    path = f"/api/v1/namespaces/{namespace}"
    return sorted(
        f"{kind} {name}" for kind, name in needed if name and not kube.get(f"{path}/{kind.lower()}s/{name}")
    )
