"""Edits to upstream's objects. One that matches nothing is an error, so a new release cannot slip past.

A target is `Kind/name`, where the name may end in `*`. A path's step is a map's key, the `name` of a list's
item, or `*` for every item. A step into a string reads that string as a YAML document.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import yaml

from ....config.problems import Failure
from ...kube import Object

Path = tuple[str, ...]

POD: Path = ("spec", "template", "spec")
POD_METADATA: Path = ("spec", "template", "metadata")
# The one slot that the chart fills itself, with a hash of all the others.
CHECKSUM = "checksum"

_UPSTREAM: Any = object()


@dataclass(frozen=True)
class Patch:
    target: str
    path: Path
    # What goes there. For a slot, what goes there when the release gives no value.
    value: Any
    slot: str | None = None
    # How many steps at the end of the path may be missing, and are then made.
    creates: int = 0


def put(target: str, path: Path, value: Any, *, creates: int = 0) -> Patch:
    return Patch(target, path, value, creates=creates)


def slot(target: str, path: Path, name: str, default: Any = _UPSTREAM, *, creates: int = 0) -> Patch:
    """Take this part of the object from the Helm value `settings.<name>`."""
    return Patch(target, path, default, name, creates)


def secret(name: str, slot_name: str) -> Patch:
    """Throw a Secret's content away, and take it from a Helm value."""
    return slot(f"Secret/{name}", ("data",), slot_name, {}, creates=1)


def restart_on_change(deployment: str) -> Patch:
    path = (*POD_METADATA, "annotations", "gpuyard.io/settings")
    return put(f"Deployment/{deployment}", path, marker(CHECKSUM), creates=2)


def marker(name: str) -> str:
    return f"@@{name}@@"


def matches(obj: Object, *targets: str) -> bool:
    return any(fnmatchcase(f"{obj['kind']}/{obj['metadata']['name']}", target) for target in targets)


def to_json(value: Any) -> str:
    """Compact JSON in UTF-8. Helm reads it as YAML, which has no escapes for half a character."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def apply(patches: Iterable[Patch], objects: list[Object]) -> dict[str, Any]:
    """Edit the objects in place, and return the default of each slot."""
    defaults: dict[str, Any] = {}
    for patch in patches:
        targets = [obj for obj in objects if matches(obj, patch.target)]
        try:
            if not targets:
                raise LookupError("no such object")
            for obj in targets:
                _edit(obj, patch.path, patch, defaults)
        except LookupError as error:
            where = " > ".join((patch.target, *patch.path))
            raise Failure(f"The patch of {where} matches nothing in Kubeflow: {error.args[0]}.") from None
    return defaults


def _edit(node: Any, path: Path, patch: Patch, defaults: dict[str, Any]) -> Any:
    """Returns what takes the node's place."""
    if not path:
        if patch.slot is None:
            return patch.value
        defaults[patch.slot] = node if patch.value is _UPSTREAM else patch.value
        return marker(patch.slot)
    if isinstance(node, str) and isinstance(document := yaml.load(node, yaml.CSafeLoader), dict):
        return to_json(_edit(document, path, patch, defaults))
    step, rest = path[0], path[1:]
    may_create = len(path) <= patch.creates
    keys: list[Any] = []
    if isinstance(node, list):
        # An item that is a slot already is a string.
        names = [item.get("name") if isinstance(item, dict) else None for item in node]
        if may_create and step not in names:
            node.append({"name": step})
            names.append(step)
        keys = [index for index, name in enumerate(names) if step in ("*", name)]
    elif isinstance(node, dict) and (step in node or may_create):
        node.setdefault(step, {})
        keys = [step]
    if not keys:
        raise LookupError(f"no `{step}`")
    for key in keys:
        node[key] = _edit(node[key], rest, patch, defaults)
    return node
