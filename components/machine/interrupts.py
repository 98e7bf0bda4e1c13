"""Make every polite way of ending a command run its clean-up."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


def like_ctrl_c() -> AbstractContextManager[None]:
    """A `kill` or a closed terminal raises KeyboardInterrupt too."""
    return _handled_by(signal.default_int_handler)


def held_off() -> AbstractContextManager[None]:
    """A second Ctrl-C must not cut a clean-up short."""
    return _handled_by(signal.SIG_IGN)


@contextmanager
def _handled_by(handler: Any) -> Iterator[None]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    endings = (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP]))
    before = {ending: signal.signal(ending, handler) for ending in endings}
    try:
        yield
    finally:
        for ending, previous in before.items():
            signal.signal(ending, previous)
