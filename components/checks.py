"""One thing that `doctor` or `verify` tries, and the ways in which it can end."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

MOST_LISTED = 10
PROGRESS_SECONDS = 15


class Concern(Exception):
    """A check's finding that is worth knowing, and no reason for `up` to fail."""


class Skipped(Exception):
    """The check was not made, for the reason given."""


class OnlyScheduled(Exception):
    """The check's pod was placed on a simulated node."""


@dataclass(frozen=True)
class Check:
    name: str
    # Returns what it found. Raises `Failure`, or one of the above, with the cause and the cure.
    run: Callable[[], str]


def progress(message: str) -> None:
    """Say what a slow check is waiting for."""
    print(f"{'...':9} {message}", file=sys.stderr, flush=True)


def listed(items: Sequence[T], line: Callable[[T], str] = str) -> str:
    """The items one to a line, and no more than can be read. The lines of the rest are never worked out."""
    more = [f"and {len(items) - MOST_LISTED} more"] if len(items) > MOST_LISTED else []
    return "\n".join([*map(line, items[:MOST_LISTED]), *more])
