"""Plain dictionaries to and from a Kubernetes API server, over the official client."""

import json
import time
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeVar

import urllib3
import yaml

from ...config.problems import Failure
from ..machine.places import process_dir

Object = dict[str, Any]
T = TypeVar("T")

FIELD_MANAGER = "gpuyard"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"


class KubeError(Failure):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        # Zero when no answer came.
        self.status = status


class Kube:
    def __init__(self, kubeconfig: str, timeout: float = 30) -> None:
        # The client is slow to load, and a plan has no use for it.
        from kubernetes import client, config

        settings = client.Configuration()
        try:
            config.load_kube_config_from_dict(
                yaml.safe_load(kubeconfig),
                client_configuration=settings,
                persist_config=False,
                temp_file_path=str(process_dir()),
            )
        except (config.ConfigException, yaml.YAMLError):
            # The client's own message may quote credentials.
            raise Failure("The kubeconfig is not usable. Check it with `kubectl version`.") from None
        settings.retries = 1
        # As kubectl and the providers do.
        settings.no_proxy = ",".join(filter(None, (settings.no_proxy, "localhost", "127.0.0.0/8", "::1")))
        self.server: str = settings.host
        self._api = client.ApiClient(settings)
        self._timeout = timeout

    def get(self, path: str, **query: str) -> Object | None:
        try:
            return self.request("GET", path, query=query)
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    def answers(self, path: str) -> bool:
        """Whether a health endpoint says that all is well."""
        try:
            return bool(self._send("GET", path, None, {}, "application/json").data)
        except (KubeError, urllib3.exceptions.HTTPError):
            return False

    def items(self, path: str, **query: str) -> list[Object]:
        """A collection's objects; none where the server does not know the kind."""
        return (self.get(path, **query) or {}).get("items") or []

    def create(self, path: str, body: Object, **query: str) -> Object:
        return self.request("POST", path, body, query=query)

    def patch(self, path: str, body: Object, content_type: str = MERGE_PATCH) -> Object:
        return self.request("PATCH", path, body, content_type=content_type)

    def apply(self, path: str, body: Object | bytes, **query: str) -> Object:
        """Server-side apply, which also drops the fields that an earlier apply set and this one lacks."""
        query = {"fieldManager": FIELD_MANAGER, "force": "true", **query}
        return self.request("PATCH", path, body, query=query, content_type="application/apply-patch+yaml")

    def delete(self, path: str, **query: str) -> None:
        try:
            self.request("DELETE", path, query={"propagationPolicy": "Background", **query})
        except KubeError as error:
            if error.status != 404:
                raise

    def request(
        self,
        method: str,
        path: str,
        body: Object | bytes | None = None,
        *,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Object:
        try:
            result: Object = json.loads(self._send(method, path, body, query or {}, content_type).data)
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None
        return result

    def watch(self, path: str, **query: str) -> Iterator[Object]:
        """Events, until the server ends the watch or the client's timeout passes in silence."""
        try:
            for line in self._send("GET", path, None, {"watch": "true", **query}, "application/json"):
                yield json.loads(line)
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None

    def _send(self, method: str, path: str, body: Any, query: dict[str, str], content_type: str) -> Any:
        method, url, headers, _, _ = self._api.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            auth_settings=["BearerToken"],
        )
        response = self._api.rest_client.pool_manager.request(
            method,
            url,
            body=body if isinstance(body, bytes | None) else json.dumps(body),
            headers=headers,
            timeout=self._timeout,
            preload_content=False,
        )
        if response.status >= 400:
            is_status = response.headers.get("Content-Type") == "application/json"
            reason = response.json().get("message") if is_status else response.data.decode()[:200]
            raise KubeError(response.status, f"{method} {path} was refused ({response.status}): {reason}")
        return response

    def _unreachable(self, error: Exception) -> KubeError:
        return KubeError(0, f"No answer from {self.server}: {getattr(error, 'reason', error)}")


def manifest(api_version: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **body.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def parse_quantity(amount: str | float) -> Decimal:
    from kubernetes import utils

    return Decimal(utils.parse_quantity(amount))


def label_selector(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items()))


def condition(obj: Object, kind: str) -> Object:
    """One of an object's conditions, or an empty one."""
    conditions = obj.get("status", {}).get("conditions") or []
    return next((found for found in conditions if found["type"] == kind), {})


def is_true(obj: Object, kind: str) -> bool:
    return condition(obj, kind).get("status") == "True"


def is_finished(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def wait_for(probe: Callable[[], T | None], seconds: float, interval: float = 0.5) -> T | None:
    """Poll until the probe gives something, riding out a server that is restarting. None at the deadline."""
    deadline = time.monotonic() + seconds
    while True:
        late = time.monotonic() >= deadline
        try:
            if found := probe():
                return found
        except KubeError as error:
            if late or 400 <= error.status < 429:
                raise
        if late:
            return None
        time.sleep(interval)
