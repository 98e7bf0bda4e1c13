"""Objects of any kind on the sandbox's API server, written as `kubectl apply` writes them."""

from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

from ...components.kube import MERGE_PATCH, Kube, KubeError, Object, is_true, wait_for
from ...config.problems import Failure

READY_SECONDS = 120


@dataclass
class Api:
    kube: Kube
    # The namespaces and service accounts that nothing had made.
    invented: list[str] = field(default_factory=list)
    _namespaces: set[str] = field(default_factory=set)

    def apply(self, obj: Object, *, dry_run: bool = False) -> None:
        """Returns once the object has effect on those that follow."""
        meta, query = obj["metadata"], {"fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})}
        resource = self._resource(obj["apiVersion"], obj["kind"])
        if resource is None:
            raise Failure(f"No add-on that was deployed has the kind {obj['kind']} in {obj['apiVersion']}.")
        namespace = meta.get("namespace", "default")
        if resource["namespaced"]:
            self.ensure_namespace(namespace)
        collection = _collection(obj["apiVersion"], resource, namespace)
        path = f"{collection}/{quote(meta['name'], safe='')}"
        try:
            self.kube.create(collection, obj, **query)
        except KubeError as error:
            if error.status != 409:
                raise
            self.kube.request("PATCH", path, obj, query=query, content_type=MERGE_PATCH)
        if obj["kind"] == "CustomResourceDefinition" and not dry_run:
            wait_for(lambda: self._is_served(path), READY_SECONDS, 0.2)
        if obj["kind"] == "ResourceQuota" and obj.get("spec", {}).get("hard") and not dry_run:
            wait_for(lambda: (self.kube.get(path) or {}).get("status", {}).get("used"), READY_SECONDS, 0.2)

    def get(self, version: str, kind: str, name: str, namespace: str | None) -> Object | None:
        resource = self._resource(version, kind)
        return resource and self.kube.get(
            f"{_collection(version, resource, namespace)}/{quote(name, safe='')}"
        )

    def every(self, group_and_kind: str) -> list[Object]:
        """The objects of a custom kind, in all namespaces. None if it is not served."""
        group, _, kind = group_and_kind.partition("/")
        version = (self.kube.get(f"/apis/{group}") or {}).get("preferredVersion", {}).get("groupVersion")
        resource = version and self._resource(version, kind)
        return self.kube.items(_collection(version, resource, None)) if resource else []

    def ensure_namespace(self, name: str) -> None:
        if name in self._namespaces:
            return
        path = f"/api/v1/namespaces/{quote(name, safe='')}"
        if not self.kube.get(path):
            self.kube.create("/api/v1/namespaces", {"metadata": {"name": name}})
            self.invented.append(f"namespace {name}")
        wait_for(lambda: self.kube.get(f"{path}/serviceaccounts/default"), READY_SECONDS)
        self._namespaces.add(name)

    def ensure_account(self, namespace: str, spec: Object) -> None:
        """Make a pod's service account. An operator that does not run here may be the one to make it."""
        self.ensure_namespace(namespace)
        if name := spec.get("serviceAccountName") or spec.get("serviceAccount"):
            with suppress(KubeError):
                self.kube.create(
                    f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": name}}
                )
                self.invented.append(f"service account {namespace}/{name}")

    def _resource(self, version: str, kind: str) -> Object | None:
        served = (self.kube.get(_base(version)) or {}).get("resources", [])
        return next((each for each in served if each["kind"] == kind and "/" not in each["name"]), None)

    def _is_served(self, path: str) -> bool:
        crd = self.kube.get(path) or {}
        versions = [
            f"{crd['spec']['group']}/{each['name']}" for each in crd["spec"]["versions"] if each["served"]
        ]
        kind = crd["spec"]["names"]["kind"]
        return is_true(crd, "Established") and all(self._resource(version, kind) for version in versions)


def _base(version: str) -> str:
    return f"/{'apis' if '/' in version else 'api'}/{quote(version)}"


def _collection(version: str, resource: Object, namespace: str | None) -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if resource["namespaced"] and namespace else ""
    return f"{_base(version)}{scope}/{resource['name']}"
