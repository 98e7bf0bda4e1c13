"""Differences between two resources' inputs, or two stack files, key by key and with nothing secret."""

import json
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from ...config.credentials import hide, is_secret
from ...config.problems import KeyPath
from ..planning import SECRET, UNKNOWN
from . import paths

# Tried first as the key that tells a list's entries apart, so that an insertion does not shift the rest.
_IDENTITIES = ("name", "groupName", "email", "id", "address", "key")
# A new or removed entry with more values than this is one edit: in a list, and deep in a map.
_WHOLE_IN_LIST, _WHOLE_IN_MAP = 2, 12
# How far an edited entry of a list is looked for.
_NEAREST = 20


@dataclass(frozen=True)
class Edit:
    path: KeyPath
    # None where the key is absent.
    old: Any
    new: Any


def edits_between(old: dict[str, Any], new: dict[str, Any], hidden: Iterable[KeyPath] = ()) -> list[Edit]:
    """Each value that differs. `hidden` are the paths of secret or unknown ones that are known to."""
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
    """A launch template takes its boot script in base64, which would hide it from review."""
    with suppress(KeyError, TypeError, ValueError):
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
        in_list = isinstance(old, list) or isinstance(new, list)
        for key in before | after:
            was, now, deeper = before.get(key), after.get(key), (*path, key)
            secret = is_secret(key, before, masked) or is_secret(key, after, masked)
            secret = secret or any(_follows_flag(side, key) for side in (old, new))
            most = _WHOLE_IN_LIST if in_list else _WHOLE_IN_MAP
            if (
                None in (was, now)
                and (in_list or len(path) > 1)
                and len(list(paths.leaves(was or now))) > most
            ):
                yield Edit(deeper, hide(was, secret=secret), hide(now, secret=secret))
            else:
                yield from _edits(was, now, deeper, masked=secret)
    else:
        yield Edit(path, hide(old, secret=masked), hide(new, secret=masked))


def _follows_flag(items: Any, index: Any) -> bool:
    """Whether an entry of a command's arguments comes after a flag such as `--password`."""
    has_one_before = isinstance(items, list) and isinstance(index, int) and 0 < index < len(items)
    return has_one_before and isinstance(items[index - 1], str) and hide([items[index - 1], "x"])[1] == SECRET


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
    return _aligned(old or [], new or [])


def _by(identity: str, items: list[dict[str, Any]]) -> dict[str, Any] | None:
    names = [item.get(identity) for item in items]
    plain = {name for name in names if isinstance(name, str) and name not in (SECRET, UNKNOWN)}
    if len(plain) < len(items) or any(hide(item)[identity] != item[identity] for item in items):
        return None
    return {item[identity]: {key: item[key] for key in item if key != identity} for item in items}


def _aligned(old: list[Any], new: list[Any]) -> tuple[dict[Any, Any], dict[Any, Any]]:
    """The entries that differ, by position, once those that are in both lists are set aside."""
    texts = [[json.dumps(item, sort_keys=True) for item in side] for side in (old, new)]
    before: dict[int, Any] = {}
    after: dict[int, Any] = {}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, texts[0], texts[1]).get_opcodes():
        if tag == "equal":
            continue
        first = max([new_start, *(index + 1 for index in (*before, *after))])
        added, removed = dict(enumerate(new[new_start:new_end], first)), old[start:end]
        after |= added
        free = list(range(first, first + max(len(added), len(removed))))
        for item in removed:
            nearest = free[:_NEAREST]
            index = max(nearest, key=lambda index: _in_common(item, added.get(index, {})))
            free.remove(index)
            before[index] = item
    return dict(sorted(before.items())), after


def _in_common(old: dict[str, Any], new: dict[str, Any]) -> int:
    return sum(new.get(key) == value for key, value in old.items())
