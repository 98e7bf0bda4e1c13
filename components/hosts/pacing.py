"""Previews of many hosts, a batch at a time.

The SDK registers nothing until the program has declared everything, and until then it holds 300 kB of
futures for each host.
"""

import asyncio
from typing import Any

import pulumi
from pulumi.runtime.sync_await import _sync_await

BATCH = 25
# Ends the wait for a host that depends on what the user's program declares only later.
WAIT_SECONDS = 10


def catch_up(count: int, latest: pulumi.Output[Any]) -> None:
    """After each batch, wait until Pulumi has its last host. An update cannot: there a host takes minutes."""
    if count % BATCH == 0 and pulumi.runtime.is_dry_run():
        # This raises nothing. Pulumi reports a failure as it would have.
        _sync_await(asyncio.wait([latest._data], timeout=WAIT_SECONDS))
