"""What can be told from Helm values alone, with no chart. All of it errs towards "may touch data"."""

import re
from collections.abc import Iterator
from typing import Any

from ...config.credentials import is_secret
from ...config.problems import KeyPath
from ..planning import SECRET, UNKNOWN
from . import paths
from .hazards import Hazard, Kind
from .words import code

# In a key or in a value, a sign that an edit may concern stored data.
STORAGE = re.compile(r"(?i)persist|volume|pvc|claim|storage|statefulset|resource-policy|kind\W+namespace")
_ASKS_IN_KEY = re.compile(r"(?i)persist|volumeClaim|pvc|(^|\.)storage(Spec)?\.|statefulset")
_ASKS_IN_TEXT = re.compile(r"PersistentVolume|volumeClaimTemplate|StatefulSet|^Namespace$|kind\W+Namespace")
# By charts' common custom these shape pods and Services, and neither make nor name what holds data.
_HARMLESS = re.compile(
    r"(?i)(^|\.)(resources\.(requests|limits)|resourcesPreset|tolerations|affinity|nodeSelector"
    r"|topologySpreadConstraints|priorityClassName|runtimeClassName|(pod|common)?(Labels|Annotations)"
    r"|(pod|container)?SecurityContext|(liveness|readiness|startup)Probe|ingress|(service|pod)Monitor"
    r"|service\.(type|ports?|nodePorts?|loadBalancer\w+)|image\.(tag|digest|registry|repository|pull\w+)"
    r"|image(Registry|PullSecrets|PullPolicy|Tag)|log_?Level|log(ging)?\.(level|format)"
    r"|env|extraEnv(Vars|s)?|envFrom\w*|podDisruptionBudget|terminationGracePeriodSeconds)(\.|$)"
)
_COUNT = re.compile(r"(?i)replica(s|Count)")
_EXPOSES = re.compile(r"(?i)(^|\.)(ingress\.enabled=True|service\.type=(LoadBalancer|NodePort))$")

_RETENTION_KEY = re.compile(r"(?i)retention(?!.*(policy|enabled|delay|worker))")
_RETENTION_TEXT = re.compile(r"(?i)([\w.-]{0,60}retention[\w.-]{0,30})[\"']? *[=:] *[\"']?(\d[\w.]*)")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800, "y": 31536000}
_BYTES = {
    f"{prefix}{suffix}": 1024**power for power, prefix in enumerate("KMGTP", 1) for suffix in ("B", "i", "iB")
}


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def is_opaque(value: Any) -> bool:
    return value in (SECRET, UNKNOWN)


def edited(old: Any, new: Any) -> dict[KeyPath, tuple[Any, Any]]:
    """Each single value that differs, before and after. Unlike a report's edits, they are not hidden."""
    before, after = (
        {path: value for path, value in paths.leaves(side) if path or value} for side in (old, new)
    )
    absent = object()
    return {
        path: (before.get(path), after.get(path))
        for path in before | after
        if before.get(path, absent) != after.get(path, absent)
    }


def is_harmless(path: KeyPath, old: Any, new: Any, declared: str | None) -> bool:
    """Whether an edit of this value is known to cost no data. `declared` is a component's own pattern."""
    key = dotted(path)
    if declared and re.match(declared, key):
        return True
    if not path or any(
        STORAGE.search(str(text)) for text in (key.lower().replace("statefulset.", ""), old, new)
    ):
        return False
    if _COUNT.fullmatch(str(path[-1])):
        return isinstance(old, int) and isinstance(new, int) and new >= old
    is_text = not isinstance(old, bool) and not isinstance(new, bool)
    return bool(_HARMLESS.search(key)) or (is_text and is_secret(path[-1], {}))


def asks_for_storage(values: Any, path: KeyPath = ()) -> bool:
    """Whether the values turn storage on, in any of the ways that charts commonly spell it."""
    if isinstance(values, dict) and values.get("enabled", True) is False:
        return False
    if children := paths.children(values):
        return any(asks_for_storage(item, (*path, key)) for key, item in children.items())
    return bool(values and (_ASKS_IN_KEY.search(dotted(path)) or _ASKS_IN_TEXT.search(str(values))))


def exposures(edits: dict[KeyPath, tuple[Any, Any]]) -> list[str]:
    """The edited values that by custom make something reachable from outside the cluster."""
    return [dotted(path) for path, (_, new) in edits.items() if _EXPOSES.search(f"{dotted(path)}={new}")]


def retention(old: Any, new: Any, name: str, holds: str, *, has_data: bool) -> Iterator[Hazard]:
    """A lower retention deletes data while every object stays, so no rendering shows it."""
    before, after = dict(_retentions(old)), dict(_retentions(new))
    for key in sorted(before | after):
        if before.get(key) == after.get(key):
            continue
        (was, old_unit), (now, unit) = _amount(before.get(key)), _amount(after.get(key))
        if was and now and old_unit == unit:
            if now < was:
                amounts = f"from {code(str(before[key]))} to {code(str(after[key]))}"
                sentence = f"Deletes the oldest {holds} of {code(name)}: {code(key)} falls {amounts}."
                yield Hazard(Kind.DATA, sentence)
        elif has_data:
            sentence = f"Changes {{}} of {code(name)}. If that is a lower limit, old {holds} will be deleted."
            yield Hazard(Kind.UNKNOWN, sentence, (key,))


def _retentions(values: Any) -> Iterator[tuple[str, Any]]:
    for path, value in paths.leaves(values):
        if _RETENTION_KEY.search(dotted(path)) and not isinstance(value, bool | dict | list):
            yield dotted(path), value
        elif path[-1:] == ("name",) and _RETENTION_KEY.search(str(value)):
            yield str(value), next(iter(paths.select(values, (*path[:-1], "value")).values()), None)
        elif isinstance(value, str) and "retention" in value.lower():
            yield from _RETENTION_TEXT.findall(value)


def _amount(value: Any) -> tuple[float, str]:
    """A duration, a size or a plain number, with which of them it is. Zero where it is none of them."""
    text = str(value)
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text), "number"
    for kind, units in (("duration", _SECONDS), ("size", _BYTES)):
        parts = re.findall(r"(\d+(?:\.\d+)?)([A-Za-z]+)", text)
        if parts and "".join(map("".join, parts)) == text and all(unit in units for _, unit in parts):
            return sum(float(number) * units[unit] for number, unit in parts), kind
    return 0, ""
