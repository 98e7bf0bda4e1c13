"""What the program may reach for while it runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

REHEARSAL_VARIABLE = "GPUYARD_REHEARSED_PROJECT"

_planning = False


def planning() -> bool:
    """True under `gpuyard plan`, which has no network, credentials, key files, charts or plugins."""
    return _planning


@contextmanager
def plan_only(enabled: bool = True) -> Iterator[None]:
    global _planning
    before, _planning = _planning, enabled
    try:
        yield
    finally:
        _planning = before


def offline() -> bool:
    """True when the user has ruled out chart sources, plugin downloads and every other public site."""
    return os.environ.get("GPUYARD_OFFLINE", "").lower() in ("1", "true")


def rehearsed_project() -> str:
    """In a rehearsal's program, the user's project, and otherwise nothing.

    Relative paths start there, and none of the stack's accounts may be asked.
    """
    return os.environ.get(REHEARSAL_VARIABLE, "")
