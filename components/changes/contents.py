"""A Helm release's values and objects before and after a change, as far as they can be had."""

import re
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from ...config.problems import Failure, KeyPath
from .. import mode
from ..helm.charts import version_in
from ..helm.render import location_of, objects_in, render_release
from ..kube import Object
from ..planning import Planned
from . import paths, values
from .diff import Change, Op, revealed
from .hazards import Context
from .words import listed

# What tells a folder's chart from the one that was there. `gpuyard:charts` puts a digest in the description.
_IDENTITY = ("version", "checksum", "description")
# Keys whose value commonly decides which objects a chart makes.
_SWITCH = re.compile(r"(?i)(^|\.)(enabled?|create|type|kind|mode|architecture|)$")


@dataclass
class Contents:
    old_values: Any
    new_values: Any
    # Each value that changes or may change, before and after. It can hold secrets.
    edits: dict[KeyPath, tuple[Any, Any]] = field(repr=False)
    # None where they cannot be had, and then `reason` says why.
    before: list[Object] | None = field(default=None, repr=False)
    after: list[Object] | None = field(default=None, repr=False)
    reason: str = ""
    # Whether the chart's schema refuses the new values.
    invalid: bool = False


def contents_of(change: Change, context: Context) -> Contents:
    old, new = revealed(change.previous), revealed(change.new) if change.new else {}
    record = context.live.release(change.previous) if context.live else None
    old_values, new_values = (record.get("config") if record else old.get("values")), new.get("values")
    changing = {}
    for path, value in list(paths.leaves(new_values)):
        if values.is_opaque(value) and _is_edited(path, change):
            changing[path] = (value, value)
        elif values.is_opaque(value) and record:
            new_values = paths.keeping(old_values, new_values, path)
    contents = Contents(old_values, new_values, values.edited(old_values, new_values) | changing)
    harmless = context.declared(change.previous).harmless_values
    doubtful = [path for path, sides in changing.items() if not values.is_harmless(path, *sides, harmless)]
    try:
        if doubtful := [*doubtful, *_opaque_switches(old_values), *_opaque_switches(new_values)]:
            keys = listed(values.dotted(path) or "values" for path in doubtful)
            raise Failure(f"the value of {keys} cannot be read")
        before = _installed(record) if record else _render_old(change, old, new, context)
        contents.before = before
        contents.after = _render_new(change, new | {"values": new_values}, context) if change.new else []
    except Failure as failure:
        # Helm's errors may quote a value.
        quotes = "values" in str(failure).lower() or "template" in str(failure)
        secret = any(side and side.secrets for side in (change.old, change.new)) or record
        contents.reason = "Helm could not render it" if quotes and secret and not doubtful else str(failure)
        contents.invalid = (
            contents.before is not None
            and "specifications of the schema" in str(failure)
            and not any(values.is_opaque(value) for _, value in paths.leaves(new_values))
        )
    return contents


def _installed(record: dict[str, Any]) -> list[Object]:
    """The objects and hooks in Helm's record of a release."""
    # Helm leaves an empty manifest out of its record.
    parts = (record, *(record.get("hooks") or ()))
    return [obj for part in parts for obj in objects_in(part.get("manifest", ""))]


def _is_edited(path: KeyPath, change: Change) -> bool:
    """An edit names a list's entries in its own way, so any edit of the same list counts."""
    outside_lists = ("values", *takewhile(lambda key: isinstance(key, str), path))
    return any(paths.overlap(outside_lists, edit.path) for edit in change.edits)


def _opaque_switches(given: Any) -> list[KeyPath]:
    """The secret or unknown values without which a rendering could be wrong about what holds data."""
    return [
        path
        for path, value in paths.leaves(given)
        if values.is_opaque(value)
        and (_SWITCH.search(values.dotted(path)) or values.STORAGE.search(values.dotted(path)))
    ]


def _render_old(change: Change, old: dict[str, Any], new: dict[str, Any], context: Context) -> list[Object]:
    location = location_of(old)
    in_place = location.is_local and old["chart"] == new.get("chart") and not context.old_folder
    if in_place and change.touches(*_IDENTITY):
        raise Failure("the chart's old files are gone from its folder")
    stack, folder = context.old_stack or context.stack, context.old_folder or context.folder
    if location.chart.endswith(".tgz") and not (folder / location.chart).exists():
        # A mirror is seldom committed, and an archive's name has its version.
        folder = context.folder
    return render_release(
        _located(old, folder),
        kubernetes=stack.cluster.version,
        download=_online(context),
    )


def _render_new(change: Change, inputs: dict[str, Any], context: Context) -> list[Object]:
    """As close to the real upgrade as works: a chart can ask the cluster, and whether this is an upgrade."""
    arguments: dict[str, Any] = {"kubernetes": context.stack.cluster.version, "download": _online(context)}
    kubeconfig = context.live.kubeconfig(change.previous) if context.live else None
    inputs = _located(inputs, context.folder)
    if change.op == Op.UPDATE:
        try:
            return render_release(inputs, upgrade=True, kubeconfig=kubeconfig, **arguments)
        except Failure:
            # Some charts refuse an upgrade when they cannot look up the passwords of the last one.
            return render_release(inputs, **arguments)
    return render_release(inputs, **arguments)


def _online(context: Context) -> bool:
    return context.diff.real and (not mode.offline() or bool(context.stack.mirror))


def _located(inputs: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With a local chart's whole path. A plan names a mirror's archive even where the chart is unpacked."""
    location = location_of(inputs)
    if not location.is_local or "://" in location.chart:
        return inputs
    path = folder / Path(location.chart).expanduser()
    name = path.name.removesuffix(f"-{location.version}.tgz")
    if name != path.name and not path.exists():
        unpacked = (path.with_name(f"{name}-{location.version}"), path.with_name(name))
        path = next((each for each in unpacked if version_in(each) == location.version), path)
    return inputs | {"chart": str(path.absolute())}


def is_same_chart(old: Planned, new: Planned, context: Context) -> bool:
    """Whether two releases have one chart. Another mirror is taken to hold the same charts."""
    before, after = location_of(old.inputs), location_of(new.inputs)
    if (
        before.version == after.version
        and context.old_stack
        and context.old_stack.mirror != context.stack.mirror
    ):
        names = [Path(side.chart).name.removesuffix(f"-{side.version}.tgz") for side in (before, after)]
        return names[0] == names[1] and old.inputs.get("description") == new.inputs.get("description")
    return before == after and all(old.inputs.get(key) == new.inputs.get(key) for key in _IDENTITY)
