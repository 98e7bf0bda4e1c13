"""Run checks side by side, and show what each found. `doctor` and `verify` share this."""

import json
import queue
import textwrap
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from threading import Thread

from ..components.checks import PROGRESS_SECONDS, Check, Concern, OnlyScheduled, Skipped, progress
from ..config.problems import Failure, StackError
from .toolchain import say

MAX_AT_ONCE = 32


class Status(StrEnum):
    PASSED = "passed"
    # On a sandbox: the pod got a node, and nothing ran.
    SCHEDULED = "scheduled"
    SKIPPED = "skipped"
    WARNING = "warning"
    FAILED = "failed"


_STATUS_OF = {
    OnlyScheduled: Status.SCHEDULED,
    Skipped: Status.SKIPPED,
    Concern: Status.WARNING,
    Failure: Status.FAILED,
    StackError: Status.FAILED,
}


@dataclass(frozen=True)
class Finding:
    name: str
    status: Status
    detail: str
    seconds: float

    def __str__(self) -> str:
        first, _, rest = self.detail.partition("\n")
        return f"{self.status:9} {self.name}: {first}\n{textwrap.indent(rest, ' ' * 12)}".rstrip()


def attempt(check: Check) -> Finding:
    start = time.monotonic()
    try:
        status, detail = Status.PASSED, check.run()
    except Exception as error:
        known = next((status for kind, status in _STATUS_OF.items() if isinstance(error, kind)), None)
        status, detail = (known, str(error)) if known else (Status.FAILED, f"{type(error).__name__}: {error}")
    return Finding(check.name, status, detail, round(time.monotonic() - start, 1))


@dataclass
class Findings:
    """What the checks found. Text is printed as each ends, and JSON at the end, in the checks' order."""

    as_json: bool
    found: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(finding.status != Status.FAILED for finding in self.found)

    def add(self, finding: Finding) -> Finding:
        self._show(finding)
        self.found.append(finding)
        return finding

    def run(self, checks: Iterable[Check], seconds: float = float("inf")) -> list[Finding]:
        """A check that takes longer than `seconds` fails. Its thread does not hold up the exit."""
        waiting = list(enumerate(checks))[::-1]
        running: dict[int, tuple[Check, float]] = {}
        ended: queue.SimpleQueue[tuple[int, Finding]] = queue.SimpleQueue()
        results: dict[int, Finding] = {}
        spoke = time.monotonic()
        while waiting or running:
            while waiting and len(running) < MAX_AT_ONCE:
                index, check = waiting.pop()
                running[index] = (check, time.monotonic())
                Thread(
                    target=lambda i, c: ended.put((i, attempt(c))), args=(index, check), daemon=True
                ).start()
            for index, finding in _next_results(ended, running, seconds):
                del running[index]
                results[index] = finding
                self._show(finding)
            if running and time.monotonic() - spoke > PROGRESS_SECONDS:
                names = textwrap.shorten(", ".join(check.name for check, _ in running.values()), 90)
                progress(f"waiting for {names}")
                spoke = time.monotonic()
        ordered = [results[index] for index in sorted(results)]
        self.found += ordered
        return ordered

    def finish(self, **facts: object) -> None:
        if self.as_json:
            print(json.dumps({**facts, "ok": self.ok, "checks": list(map(asdict, self.found))}, indent=2))
            return
        counts = Counter(finding.status for finding in self.found)
        words = {Status.SCHEDULED: "only scheduled", Status.WARNING: "with a warning"}
        print(
            "\n"
            + ", ".join(f"{counts[each]} {words.get(each, each)}" for each in Status if counts[each])
            + "."
        )

    def _show(self, finding: Finding) -> None:
        if self.as_json:
            say(f"{finding.status:9} {finding.name}")
        else:
            print(finding, flush=True)


def _next_results(
    ended: "queue.SimpleQueue[tuple[int, Finding]]", running: dict[int, tuple[Check, float]], seconds: float
) -> list[tuple[int, Finding]]:
    try:
        index, finding = ended.get(timeout=0.2)
        return [(index, finding)] if index in running else []
    except queue.Empty:
        late = f"No result in {seconds:g} s. Raise --timeout if it is only slow."
        return [
            (index, Finding(check.name, Status.FAILED, late, seconds))
            for index, (check, start) in running.items()
            if time.monotonic() - start > seconds
        ]
