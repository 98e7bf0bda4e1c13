"""Differences between two resources' inputs, key by key, with nothing secret in them."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...config.problems import KeyPath
from ..planning import SECRET, UNKNOWN
from . import paths

# Pulumi hides what is marked secret. These catch what somebody forgot to mark.
_SECRET_KEY = re.compile(
    r"(?i)(pass(word|wd|phrase)?|secret|token|credentials?|kubeconfig|authorization|dsn"
    r"|(private|api|access|secret|license|routing|service)[_.-]?key(_base)?|(webhook|api)[_-]?url)s?$"
)
_SECRET_TEXT = re.compile(
    r"(?i)PRIVATE KEY-----|client-key-data|://[^/\s:@]*:[^/\s@]+@"
    r"""|(password|secret|token|api[_-]?key)\\?["']?[ \t]*[:=][ \t]*\\?["']?[\w+/!@#%^&*~.-]"""
)
# The keys by which the entries of a list are told apart, so that an insertion does not shift the rest.
_IDENTITIES = ("name", "groupName", "key", "email")


@dataclass(frozen=True)
class Edit:
    path: KeyPath
    # None where the key is absent.
    old: Any
    new: Any


def edits_between(old: dict[str, Any], new: dict[str, Any], hidden: Iterable[KeyPath] = ()) -> list[Edit]:
    """`hidden` are the paths of secret or unknown values that are known to change."""
    edits = list(_edits(_readable(old), _readable(new), (), masked=False))
    seen = {edit.path for edit in edits}
    for pattern in hidden:
        before = paths.select(old, pattern)
        for path, value in paths.select(new, pattern).items():
            if value in (SECRET, UNKNOWN) and before.get(path) == value and path not in seen:
                seen.add(path)
                edits.append(Edit(path, value, value))
    return edits


def _readable(inputs: dict[str, Any]) -> dict[str, Any]:
    """A launch template takes its boot script in base64, which would hide it from review and from masking."""
    with suppress(KeyError, ValueError):
        return inputs | {"userData": b64decode(inputs["userData"], validate=True).decode()}
    return inputs


def _edits(old: Any, new: Any, path: KeyPath, *, masked: bool) -> Iterator[Edit]:
    if old == new and isinstance(old, bool) == isinstance(new, bool):
        return
    if SECRET in (old, new):
        # A value that has just been marked secret is most likely the one that stood there in plain text.
        yield Edit(path, *(None if side is None else SECRET for side in (old, new)))
    elif entries := _entries(old, new):
        before, after = entries
        for key in before | after:
            hide = masked or _is_secret(key, before) or _is_secret(key, after)
            yield from _edits(before.get(key), after.get(key), (*path, key), masked=hide)
    else:
        yield Edit(path, _safe(old, masked), _safe(new, masked))


def _entries(old: Any, new: Any) -> tuple[dict[Any, Any], dict[Any, Any]] | None:
    """Both sides by key, or None where they are best shown whole."""
    sides = [side for side in (old, new) if side is not None]
    if not any(sides):
        return None
    if all(isinstance(side, dict) for side in sides):
        return old or {}, new or {}
    if not all(isinstance(side, list) for side in sides):
        return None
    items = [item for side in sides for item in side]
    if not all(isinstance(item, dict) for item in items):
        return (paths.children(old), paths.children(new)) if SECRET in items else None
    for identity in _IDENTITIES:
        before, after = (_by(identity, side or []) for side in (old, new))
        # Equal maps mean that only the order has changed, which positions show.
        if before is not None and after is not None and before != after:
            return before, after
    return paths.children(old), paths.children(new)


def _by(identity: str, items: list[dict[str, Any]]) -> dict[str, Any] | None:
    names = [item.get(identity) for item in items]
    plain = {name for name in names if isinstance(name, str) and name not in (SECRET, UNKNOWN)}
    if len(plain) < len(items):
        return None
    return {item[identity]: {key: item[key] for key in item if key != identity} for item in items}


def _is_secret(key: str | int, holder: dict[Any, Any]) -> bool:
    """By its key, or for an environment variable by its name."""
    return bool(_SECRET_KEY.search(str(holder.get("name", key) if key == "value" else key)))


def _safe(value: Any, masked: bool) -> Any:
    if isinstance(value, list):
        return [_safe(item, masked) for item in value]
    if isinstance(value, dict):
        return {key: _safe(item, masked or _is_secret(key, value)) for key, item in value.items()}
    if value is None or isinstance(value, bool) or value == UNKNOWN:
        return value
    return SECRET if masked or (isinstance(value, str) and _SECRET_TEXT.search(value)) else value
