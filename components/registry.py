"""The add-ons that a stack can have, in an order that their `after` allows."""

from collections.abc import Callable, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from ..config import Problem, Stack, StackError
from ..config.problems import did_you_mean
from ..config.stack import SECTIONS
from . import addons
from .addon import Addon


def addons_of(stack: Stack | None, extra: Iterable[type[Addon]] = ()) -> list[type[Addon]]:
    """Those that are built in, those that `gpuyard:addons` names, and `extra`, wanted or not."""
    kinds = list(dict.fromkeys([*addons.every(), *(stack.outside_addons if stack else ()), *extra]))
    if problems := [Problem(("addons",), fault) for fault in _faults(kinds)]:
        raise StackError(problems)
    by_key = {kind.key: kind for kind in kinds}
    try:
        graph = {kind.key: (*kind.after, *kind.partly_after) for kind in kinds}
        return [by_key[key] for key in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        raise cycle(reversed(error.args[1])) from None


def command(name: str) -> Callable[..., Any]:
    """The function with which a built-in add-on serves a `gpuyard` command."""
    return next(kind.commands[name] for kind in addons.every() if name in kind.commands)


def cycle(keys: Iterable[str]) -> StackError:
    sentence = f"These add-ons wait for each other: {' after '.join(keys)}. Take one out of `after`."
    return StackError([Problem(("addons",), sentence)])


def _faults(kinds: list[type[Addon]]) -> Iterator[str]:
    keys = [kind.key for kind in kinds]
    for index, kind in enumerate(kinds):
        name = kind.__name__
        if kind.key in keys[:index]:
            yield f"{name} has the key `{kind.key}`, which another add-on has. Choose another."
        for key in (*kind.after, *kind.partly_after):
            if key not in keys:
                yield f"{name} comes after `{key}`, which is no add-on's key. {did_you_mean(key, keys)}"
        if kind.section and not kind.settings_model and kind.section not in SECTIONS:
            cure = f"{did_you_mean(kind.section, list(SECTIONS))} For one of its own, give `settings_model`."
            yield f"{name} reads `{kind.section}`, which is no section of a stack. {cure}"
