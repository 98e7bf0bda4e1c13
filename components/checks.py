"""One thing that can be tried before `up`."""

from collections.abc import Callable
from dataclasses import dataclass


class Concern(Exception):
    """Worth knowing, and no reason for `up` to fail."""


@dataclass(frozen=True)
class Check:
    name: str
    # Returns what it found. Raises `Failure` or `Concern` with the cause and the cure.
    run: Callable[[], str]
