"""A deadline for SSH commands, which pulumi-command lacks.

That provider waits for ever on a host that sends no SSH banner, and on one that drops off behind a bastion.
It heeds neither `customTimeouts` nor a cancellation, so such a command ends only with the provider's process.
"""

import asyncio
import contextvars
import os
import shlex
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pulumi

from ...config.problems import Failure
from ..checks import Concern
from .machine import Machine
from .ssh import run_over_ssh

PROVIDER = "pulumi-resource-command"
SILENCE_VARIABLE = "GPUYARD_SSH_SILENCE_SECONDS"
# How much longer a host may be silent that is rebooting: past the provider's own last attempt.
BOOT_FACTOR = 6
# The engine takes commands up in about the order of their readiness, so the oldest are those that run.
MOST_ASKED = 32


@dataclass(eq=False)
class Pending:
    """A command that waits for nothing but the engine and its host."""

    machine: Machine
    script: str
    may_be_booting: bool
    was_running: bool = False
    # What is amiss. None also for a command that may only be waiting for its turn in the engine.
    fault: str | None = None

    def is_running(self) -> bool:
        """Whether a new login finds the script at work."""
        pattern = shlex.quote(f"[g]puyard-{self.script}")
        try:
            found = run_over_ssh(self.machine, f"grep -lsaz {pattern} /proc/[0-9]*/cmdline || true", "", 30)
        except Failure as failure:
            self.fault = str(failure)
            return False
        if "/cmdline" in found:
            self.was_running, self.may_be_booting, self.fault = True, False, None
            return True
        if self.was_running or self.fault:
            self.fault = "It answers again, and the connection to it was lost."
        return False


class Watchdog:
    """Gives up once, for `seconds`, no command has ended or been found at work, and some host is at fault.

    So it never cuts off a host that is getting on, and asks nothing of any host while commands keep ending.
    """

    def __init__(self, seconds: float, give_up: Callable[[list[Pending]], None]) -> None:
        self.seconds, self._give_up = seconds, give_up
        self.pending: list[Pending] = []
        self._progress = time.monotonic()

    async def follow(self, command: Pending, inputs: pulumi.Output[Any], result: pulumi.Output[Any]) -> None:
        """Keep a command pending from when its `inputs` are known until it ends. Pulumi reports failures."""
        with suppress(Exception):
            await inputs.future()
            self.pending.append(command)
            self._progress = time.monotonic()
            try:
                await result.future()
            finally:
                self.pending.remove(command)
                self._progress = time.monotonic()

    def look(self) -> None:
        if time.monotonic() - self._progress < self.seconds / 4:
            return
        asked = self.pending[:MOST_ASKED]
        with ThreadPoolExecutor(4) as pool:
            if any(list(pool.map(Pending.is_running, asked))):
                self._progress = time.monotonic()
        lost = [command for command in asked if command.fault]
        limit = self.seconds * (BOOT_FACTOR if any(command.may_be_booting for command in lost) else 1)
        if lost and time.monotonic() - self._progress > limit:
            self._give_up(lost)

    def run(self) -> None:
        # Without OpenSSH's client there is no way to ask.
        with suppress(Concern):
            while True:
                time.sleep(self.seconds / 8)
                self.look()


def end_provider(lost: Iterable[Pending]) -> None:
    """Say which hosts are lost, and end the command provider of the engine that runs this program."""
    import psutil

    for command in lost:
        pulumi.log.error(
            f"{command.machine.id}: Gave up on its {command.script}. {command.fault} "
            "Once it is back, run `pulumi up` again; if it is gone for good, give it `dead: true`."
        )
    engine = next((each for each in psutil.Process().parents() if Path(each.name()).stem == "pulumi"), None)
    for child in engine.children() if engine else ():
        with suppress(psutil.Error):
            if any(Path(word).stem == PROVIDER for word in child.cmdline()[:3]):
                child.kill()


_watchdog: Watchdog | None = None
_tasks: set[asyncio.Task[None]] = set()


def watch(command: Pending, inputs: pulumi.Output[Any], result: pulumi.Output[Any]) -> None:
    """Put a command under this program's watchdog."""
    global _watchdog
    if _watchdog is None:
        _watchdog = Watchdog(float(os.environ.get(SILENCE_VARIABLE, 120)), end_provider)
        threading.Thread(target=contextvars.copy_context().run, args=(_watchdog.run,), daemon=True).start()
    task = asyncio.ensure_future(_watchdog.follow(command, inputs, result))
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)
