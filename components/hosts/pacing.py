"""Previews of many hosts, a batch at a time.

The SDK registers nothing until the program has declared everything, and until then it holds 300 kB of
futures for each host.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import pulumi
from pulumi.runtime.sync_await import _sync_await

T = TypeVar("T")

BATCH = 25
# Ends the wait for a host that depends on what the user's program declares only later.
WAIT_SECONDS = 10


def in_batches(items: Sequence[T], declare: Callable[[T], pulumi.Output[Any] | None]) -> None:
    """Declare each, and after each batch wait for the output that its last one returned."""

    async def paced() -> None:
        for count, item in enumerate(items, 1):
            latest = declare(item)
            if count % BATCH == 0 and latest is not None:
                # This raises nothing. Pulumi reports a failure as it would have.
                await asyncio.wait([latest._data], timeout=WAIT_SECONDS)

    # An update cannot wait: there a host takes minutes.
    if len(items) > BATCH and pulumi.runtime.is_dry_run():
        # Once for all batches. Each call pads the loop's queue, and the next works through that padding.
        _sync_await(paced())
    else:
        for item in items:
            declare(item)
