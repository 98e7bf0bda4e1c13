"""What is really in the cluster, for a report on a real preview. It only reads."""

import gzip
import json
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ...config.problems import Failure
from ..kube import Kube, Object
from ..planning import Planned
from .diff import KUBERNETES_PROVIDER, name_of, namespace_of

ASK_SECONDS = 15


class LiveCluster:
    """The deployed cluster. Where it cannot be asked each method returns None, and the report goes on."""

    def __init__(self, export: Callable[[], str]) -> None:
        """`export` returns the output of `pulumi stack export --show-secrets`. It is called once at most."""
        self._export = export

    def kubeconfig(self, resource: Planned) -> str | None:
        return self._kubeconfigs.get(resource.options.get("provider", ""))

    def release(self, release: Planned) -> dict[str, Any] | None:
        """Helm's record of the revision that it would upgrade, with its `manifest` and `config`."""
        selector = f"owner=helm,name={name_of(release)},status=deployed"
        records = self._items(release, namespace_of(release), "secrets", labelSelector=selector)
        if not records:
            return None
        newest = max(records, key=lambda record: int(record["metadata"]["labels"]["version"]))
        return dict(json.loads(gzip.decompress(b64decode(b64decode(newest["data"]["release"])))))

    def claims(self, namespace: Planned) -> list[Object] | None:
        return self._items(namespace, name_of(namespace), "persistentvolumeclaims")

    def _items(self, resource: Planned, namespace: str, kind: str, **query: str) -> list[Object] | None:

        if kubeconfig := self.kubeconfig(resource):
            with suppress(Failure):
                path = f"/api/v1/namespaces/{quote(namespace, safe='')}/{kind}"
                return Kube(kubeconfig, ASK_SECONDS).items(path, **query)
            # It would not answer the next question either.
            del self._kubeconfigs[resource.options["provider"]]
        return None

    @cached_property
    def _kubeconfigs(self) -> dict[str, str]:
        """By the provider's URN. One that is a path, or goes with a `context`, is left alone."""
        resources = json.loads(self._export() or "{}").get("deployment", {}).get("resources") or []
        found = {}
        for resource in resources:
            inputs = resource.get("inputs", {})
            given = inputs.get("kubeconfig")
            if (
                resource["type"] == KUBERNETES_PROVIDER
                and isinstance(given, dict)
                and "context" not in inputs
            ):
                found[resource["urn"]] = json.loads(given.get("plaintext", '""'))
        return {urn: text for urn, text in found.items() if "clusters" in text}
