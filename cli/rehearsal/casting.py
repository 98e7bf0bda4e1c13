"""Put objects on the sandbox, with stand-ins for the pods that no controller there would keep."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from ...components.kube import Kube, KubeError, Object, wait_for
from ...config.problems import Failure
from .seating import Seat
from .workloads import NATIVE, Crew, crews

MAX_PODS = 500
_STRICT = {"fieldValidation": "Strict"}


@dataclass
class Casting:
    """The objects of one group. What the API server refuses becomes a seat with its reason."""

    kube: Kube
    group: str
    namespace: str = "default"
    refused: list[Seat] = field(default_factory=list)
    # Objects that have no pod.
    podless: list[str] = field(default_factory=list)
    _stand_ins: list[str] = field(default_factory=list)

    def add(self, obj: Object, *, validate: bool = True) -> None:
        """Without `validate`, only the object's pods are made."""
        meta = obj["metadata"]
        name, namespace = meta.get("name") or meta["generateName"], meta.get("namespace") or self.namespace
        try:
            found = self._crews(obj, namespace)
            if validate:
                self._submit(obj, namespace, dry_run=bool(found))
            for crew in found:
                self._stand_in(crew, name, namespace)
            if not found and obj["kind"] not in NATIVE:
                self.podless.append(f"{obj['kind']} {name}")
        except Failure as failure:
            reason = re.sub(r"^\w+ \S+ was refused \(\d+\): ", "", str(failure))
            self.refused.append(Seat(self.group, namespace, name, reason=reason))

    def withdraw(self) -> None:
        for path in self._stand_ins:
            self.kube.delete(path, gracePeriodSeconds="0")

    def _crews(self, obj: Object, namespace: str) -> list[Crew]:
        try:
            found = crews(obj, lambda job: self._runtime(job, namespace))
            wanted = (
                sum(crew.count for crew in found) if found else (obj.get("spec") or {}).get("replicas") or 0
            )
            too_many = wanted > MAX_PODS
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            # The API server says which field is wrong, if it knows the kind.
            self._submit(obj, namespace, dry_run=True)
            raise Failure("Its spec does not have the shape of its kind.") from None
        if too_many:
            raise Failure(f"It has {wanted} pods, and a rehearsal takes {MAX_PODS} of one object.")
        return found

    def _runtime(self, job: Object, namespace: str) -> Object:
        ref = job["spec"]["runtimeRef"]
        scope = f"namespaces/{namespace}/" if ref.get("kind") == "TrainingRuntime" else "cluster"
        runtime = self.kube.get(f"/apis/{job['apiVersion']}/{scope}trainingruntimes/{quote(ref['name'])}")
        if runtime is None:
            raise Failure(f"The cluster has no runtime {ref['name']}. Is Kubeflow's Trainer in the stack?")
        return runtime

    def _submit(self, obj: Object, namespace: str, *, dry_run: bool) -> None:
        collection = self._collection(obj, namespace)
        query = _STRICT | ({"dryRun": "All"} if dry_run else {})
        if obj["kind"] in NATIVE:
            spec = obj.get("spec") or {}
            self._account(namespace, spec.get("template", {}).get("spec", spec))
        if name := obj["metadata"].get("name"):
            self.kube.apply(f"{collection}/{quote(name, safe='')}", obj, **query)
        else:
            self.kube.create(collection, obj, **query)

    def _collection(self, obj: Object, namespace: str) -> str:
        version = quote(obj["apiVersion"])
        base = f"/apis/{version}" if "/" in version else f"/api/{version}"
        for resource in (self.kube.get(base) or {}).get("resources", []):
            if resource["kind"] == obj["kind"] and "/" not in resource["name"]:
                scope = self._namespace(namespace) if resource["namespaced"] else ""
                return f"{base}{scope}/{resource['name']}"
        raise Failure(f"No add-on that was deployed has the kind {obj['kind']} in {obj['apiVersion']}.")

    def _namespace(self, name: str) -> str:
        path = f"/namespaces/{quote(str(name), safe='')}"
        if not self.kube.get(f"/api/v1{path}"):
            self.kube.create("/api/v1/namespaces", {"metadata": {"name": name}})
        wait_for(lambda: self.kube.get(f"/api/v1{path}/serviceaccounts/default"), 60)
        return path

    def _account(self, namespace: str, spec: Object) -> None:
        """An operator that does not run here may be the one to make it."""
        if name := spec.get("serviceAccountName"):
            with suppress(KubeError):
                self.kube.create(
                    f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": name}}
                )

    def _stand_in(self, crew: Crew, owner: str, namespace: str) -> None:
        pods = f"/api/v1{self._namespace(namespace)}/pods"
        self._account(namespace, crew.template["spec"])
        for pod in _pods(crew, owner):
            try:
                made = self.kube.create(pods, pod)
            except KubeError as error:
                if error.status != 409:
                    raise
                made = self.kube.create(pods, pod | {"metadata": _with_free_name(pod["metadata"])})
            self._stand_ins.append(f"{pods}/{made['metadata']['name']}")


def _pods(crew: Crew, owner: str) -> Iterator[Object]:
    stem = re.sub(r"[^a-z0-9]+", "-", f"{owner}-{crew.role}".lower()).strip("-")[:200]
    labels = (crew.template.get("metadata") or {}).get("labels") or {}
    for index in range(crew.count):
        yield {"metadata": {"name": f"{stem}-{index}", "labels": labels}, "spec": crew.template["spec"]}


def _with_free_name(metadata: Object) -> Object:
    return {"generateName": f"{metadata['name']}-", "labels": metadata["labels"]}
