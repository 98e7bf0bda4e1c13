"""Pulumi's property paths, as `ignoreChanges` and `replaceOnChanges` spell them: `a.b[0]["c.d"][*]`."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from ...config.problems import KeyPath
from ..planning import SECRET, UNKNOWN

ANY = "*"

_PART = re.compile(r'\["((?:[^"\\]|\\.)*)"\]|\[(\d+)\]|([^.\[\]]+)')


@cache
def parse(path: str) -> KeyPath:
    return tuple(
        int(index) if index else plain or quoted.replace('\\"', '"')
        for quoted, index, plain in _PART.findall(path)
    )


def spell(path: KeyPath) -> str:
    def part(key: str | int) -> str:
        return (
            f".{key}" if isinstance(key, str) and re.fullmatch(r"[\w*:-]+", key) else f"[{json.dumps(key)}]"
        )

    return "".join(map(part, path)).removeprefix(".")


def overlap(pattern: KeyPath, path: KeyPath) -> bool:
    """Whether one of them is the other, or lies inside it."""
    return all(wanted in (ANY, key) for wanted, key in zip(pattern, path, strict=False))


def children(value: Any) -> dict[Any, Any]:
    if isinstance(value, list):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if not children(value):
        yield path, value
    for key, item in children(value).items():
        yield from leaves(item, (*path, key))


def select(value: Any, pattern: KeyPath, path: KeyPath = ()) -> dict[KeyPath, Any]:
    """What a pattern matches. A secret or unknown value on the way stands for all that is inside it."""
    if not pattern or value in (SECRET, UNKNOWN):
        return {} if value is None else {path: value}
    return {
        found: item
        for key, child in children(value).items()
        if pattern[0] in (ANY, key)
        for found, item in select(child, pattern[1:], (*path, key)).items()
    }


def keeping(old: Any, new: Any, pattern: KeyPath) -> Any:
    """`new`, with whatever the pattern matches as it was in `old`."""
    if not pattern:
        return old
    before, merged = children(old), dict(children(new))
    for key in (before | merged) if pattern[0] == ANY else pattern[:1]:
        merged[key] = keeping(before.get(key), merged.get(key), pattern[1:])
        if merged[key] is None:
            del merged[key]
    if isinstance(new, list):
        return list(merged.values())
    return merged if isinstance(new, dict) else new


def with_value(holder: Any, path: KeyPath, value: Any) -> Any:
    """A copy with `value` at `path`, which must exist."""
    if not path:
        return value
    copy = holder.copy()
    copy[path[0]] = with_value(holder[path[0]], path[1:], value)
    return copy
