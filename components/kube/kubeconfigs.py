"""Read a user's kubeconfig, and cut one context out of it, whole in itself."""

import hashlib
import os
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ...config.problems import Failure, did_you_mean

Entry = dict[str, Any]

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key")


@dataclass
class Kubeconfig:
    current: str | None = None
    # By kind, then by name: the entry, and the folder that its relative paths start from.
    _entries: dict[str, dict[str, tuple[Entry, Path]]] = field(
        default_factory=lambda: {"cluster": {}, "context": {}, "user": {}}
    )

    @classmethod
    def load(cls, given: str | None) -> "Kubeconfig":
        """The kubeconfig at a path or in a text. Without either, the files that kubectl would read."""
        merged = cls()
        if given and ("\n" in given or given.lstrip().startswith("{")):
            merged._add(given, Path.cwd())
            return merged
        names = given or os.environ.get("KUBECONFIG") or "~/.kube/config"
        paths = [Path(name).expanduser() for name in names.split(os.pathsep) if name]
        found = [path for path in paths if os.access(path, os.R_OK) and path.is_file()]
        if not found:
            # What was given may be a secret.
            place = "this path" if given else names
            raise Failure(f"There is no readable kubeconfig at {place}. Give the path of one.")
        for path in found:
            merged._add(path.read_bytes(), path.absolute().parent)
        return merged

    def only(self, context: str | None) -> str:
        """A kubeconfig with this context alone, and the files that it names inside it."""
        name, contexts = context or self.current, self._entries["context"]
        if name not in contexts:
            fault = f"The kubeconfig has no context `{name}`." if name else "No context is current."
            raise Failure(f"{fault} {did_you_mean(name or '', sorted(contexts))}")
        chosen = contexts[name][0]
        config: Entry = {"apiVersion": "v1", "kind": "Config", "current-context": name}
        config["contexts"] = [{"name": name, "context": chosen}]
        for kind in ("cluster", "user"):
            if chosen.get(kind) not in self._entries[kind]:
                raise Failure(f"Context `{name}` names a {kind} that the kubeconfig lacks. Repair it.")
            config[f"{kind}s"] = [{"name": chosen[kind], kind: _inlined(*self._entries[kind][chosen[kind]])}]
        return yaml.safe_dump(config)

    def _add(self, text: str | bytes, folder: Path) -> None:
        try:
            document = yaml.safe_load(text) or {}
            self.current = self.current or document.get("current-context")
            for kind, entries in self._entries.items():
                for entry in document.get(f"{kind}s") or []:
                    entries.setdefault(str(entry["name"]), (dict(entry[kind] or {}), folder))
        except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
            raise Failure("This is not a kubeconfig. Check it with `kubectl config view`.") from None


def one_context(name: str, cluster: Entry, user: Entry) -> Entry:
    """A kubeconfig whose one cluster, user and context have this name."""
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }


def cluster_identity(kubeconfig: str) -> str:
    """What stays the same when a cluster gets a new address or new credentials: its CA."""
    cluster = yaml.safe_load(kubeconfig)["clusters"][0]["cluster"]
    return hashlib.sha256(
        (cluster.get("certificate-authority-data") or cluster["server"]).encode()
    ).hexdigest()


def _inlined(entry: Entry, folder: Path) -> Entry:
    inlined = {key: value for key, value in entry.items() if key not in (*_FILE_FIELDS, "extensions")}
    for key in _FILE_FIELDS:
        if entry.get(key):
            try:
                inlined[f"{key}-data"] = b64encode((folder / entry[key]).read_bytes()).decode()
            except OSError as error:
                raise Failure(f"The kubeconfig's {key}, {entry[key]}: {error.strerror}.") from None
    if "/" in inlined.get("exec", {}).get("command", ""):
        inlined["exec"] = inlined["exec"] | {"command": str(folder / inlined["exec"]["command"])}
    return inlined
