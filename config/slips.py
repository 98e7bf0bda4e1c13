"""Settings that have slipped to where gpuyard would not read them, told apart from users' own keys."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from . import targets
from .documents import Entry, child, entries, line_of, text_of
from .explain import keys_of, type_at
from .problems import NAMESPACE, KeyPath, Problem
from .stack import SECTIONS, Stack

_PULUMI_KEYS = ("config", "environment", "encryptionsalt", "secretsprovider", "encryptedkey")


def misplaced_keys(root: yaml.Node | None, used: set[yaml.Node]) -> Iterator[Problem]:
    """Keys without a prefix, in `config:` or outside it, that are settings. `used` hold anchors for them."""
    config = child(root, "config")
    target = text_of(child(child(config, f"{NAMESPACE}:cluster"), "target")).strip().lower()
    above: Entry | None = None
    for key, value, inside in _in_order(root):
        name = text_of(key)
        if inside and ":" in name:
            above = key, value
        elif value in used or used.intersection(item for _, item in entries(value)):
            above = None
        elif inside and (section := _section_named(name)) is not None:
            prefixed = f"{NAMESPACE}:{section or 'cluster'}"
            yield Problem(
                (), f"`{name}` on line {line_of(key)}: Write this key with its prefix: `{prefixed}`."
            )
        elif not inside and (re.fullmatch(r"[\w-]+:[\w-]+", name) or _section_named(name) is not None):
            yield Problem((), f"`{name}` on line {line_of(key)} is outside `config:`. Indent it.")
        elif above and (home := _home((key, value), above, target)):
            cure = f"Indent it to put it here. If the key is your own, move it above `{above[0].value}`."
            yield Problem(home, f"`{name}` on line {line_of(key)} is indented too little. {cure}")
        else:
            above = None


def slip_warnings(stack: Stack) -> Iterator[str]:
    """Slips that could also be meant."""
    for key, value in stack.providers.items():
        section = key.rpartition(":")[2]
        if section in SECTIONS and _could_be(section, value, stack.cluster.target):
            yield f"gpuyard does not read `{key}`. If it should, move that to `{NAMESPACE}:{section}`."
    if len(stack.pools) > 1 and any(pool.name == "gpu" and not pool.gpu for pool in stack.layout):
        yield "Pool gpu has no GPUs. If `gpu:` belongs to the pool above it, indent it further."


def _in_order(root: yaml.Node | None) -> Iterator[tuple[yaml.Node, yaml.Node, bool]]:
    """The file's keys from top to bottom, each with its value and whether it is in `config:`."""
    for key, value in entries(root):
        if key.value == "config":
            yield from ((name, item, True) for name, item in entries(value) if name.value != "<<")
        elif key.value not in _PULUMI_KEYS:
            yield key, value, False


def _section_named(name: str) -> str | None:
    """The section that a key such as `ray` or `gpuyard.ray` stands for. Empty for `gpuyard` alone."""
    rest = re.sub(rf"^{NAMESPACE}([\W_]+|$)", "", name.lower())
    return next(
        (key for key in (*SECTIONS, "") if name and key.lower() == rest and name != key.upper()), None
    )


def _home(entry: Entry, above: Entry, target: str) -> KeyPath | None:
    """The deepest map that ends right above an entry, and that it would fit in."""
    path: KeyPath = (text_of(above[0]).removeprefix(f"{NAMESPACE}:"),)
    if path[0] not in SECTIONS or path[0] == above[0].value:
        return None
    section, node, home = _section_type(str(path[0]), target), above[1], None
    name, keys = text_of(entry[0]), [text_of(key) for key, _ in entries(entry[1])]
    while True:
        is_open = not getattr(node, "flow_style", False) and not text_of(node)
        if is_open and name in keys_of(type_at(section, path[1:])) and child(node, name) is None:
            home = path
        elif len(path) == 1 and not keys_of(type_at(section, ())):
            # A map of names, such as the pools.
            known = keys_of(type_at(section, (name,)))
            is_empty = entry[1].value in ("", [])
            if known and (is_empty or 2 * sum(key in known for key in keys) >= max(len(keys), 1)):
                home = path
        if not (is_open and entries(node)):
            return home
        last, node = entries(node)[-1]
        path = (*path, text_of(last))


def _section_type(key: str, target: str) -> Any:
    if key in ("cluster", "pools") and target in targets.NAMES:
        model = targets.settings_model(target)
        return model if key == "cluster" else dict[str, model.pool_model]  # type: ignore[name-defined]
    return Stack.model_fields[SECTIONS[key]].annotation


def _could_be(section: str, value: Any, target: str) -> bool:
    kind = _section_type(section, target)
    if not isinstance(value, dict):
        return section == "mirror"
    if known := keys_of(type_at(kind, ())):
        return bool(value.keys() & known.keys())
    return any(
        isinstance(item, dict) and item.keys() & keys_of(type_at(kind, (name,)))
        for name, item in value.items()
    )
