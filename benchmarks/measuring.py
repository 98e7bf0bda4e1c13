"""Time and memory of child processes."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parent.parent
ROUNDS = 5

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float
    cpu_seconds: float


@dataclass(frozen=True)
class Figure:
    work: str
    ours: str
    baseline: str
    result: str
    goal: str
    met: bool


def sample(command: Command, status: int = 0, cwd: Path = ROOT, env: dict[str, str] | None = None) -> Sample:
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.DEVNULL, stderr=errors
        )
        _, ended, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ended)
        if process.returncode != status:
            errors.seek(0)
            raise RuntimeError(f"{command} exited with {process.returncode}, not {status}:\n{errors.read()}")
        return Sample(time.perf_counter() - start, usage.ru_maxrss / 1000, usage.ru_utime + usage.ru_stime)


def side_by_side(*runs: Callable[[], Sample]) -> list[Sample]:
    """The median of each, taken in turns after a round that warms the caches."""
    taken = [[astuple(run()) for run in runs] for _ in range(ROUNDS + 1)][1:]
    return [Sample(*map(median, zip(*samples, strict=True))) for samples in zip(*taken, strict=True)]


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def under(work: str, ours: float, baseline: float | None, unit: str, limit: float) -> Figure:
    """A goal that is a size, and no ratio."""
    shown, other = f"{ours:.0f} {unit}", f"{baseline:.0f} {unit}" if baseline else ""
    return Figure(work, shown, other, shown, f"under {limit:g} {unit}", ours < limit)


def at_most(work: str, ours: float, baseline: float, unit: str, limit: float) -> Figure:
    ratio = ours / baseline
    goal = f"at most {limit:g}x"
    return Figure(work, f"{ours:.3g} {unit}", f"{baseline:.3g} {unit}", f"{ratio:.2f}x", goal, ratio <= limit)


def faster(work: str, ours: float, baseline: float, factor: float) -> Figure:
    ratio = baseline / ours
    goal = f"at least {factor:g}x faster"
    return Figure(work, f"{ours:.0f} s", f"{baseline:.0f} s", f"{ratio:.2f}x faster", goal, ratio >= factor)
