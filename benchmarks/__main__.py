"""Run the benchmarks that are named, or all of them, and print a Markdown table."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from .measuring import ROOT, Figure, at_most

sys.path.insert(0, str(ROOT / "tests"))

import conftest  # noqa: F401  It turns off update checks and metadata look-ups.

from . import evaluation, installation


def bring_up(scratch: Path) -> Iterator[Figure]:
    from . import host_bringup

    seconds, download = host_bringup.measure(), host_bringup.DOWNLOAD_SECONDS
    yield at_most("Bringing up 1 server and 8 workers, against one download", seconds, download, "s", 1.75)


BENCHMARKS = {
    "evaluate": evaluation.platform,
    "hosts": evaluation.hosts,
    "most-hosts": evaluation.most_hosts,
    "error": evaluation.error,
    "install": installation.platform,
    "bring-up": bring_up,
}


def main(names: list[str]) -> int:
    if not set(names) <= BENCHMARKS.keys():
        sys.exit(f"The benchmarks are: {', '.join(BENCHMARKS)}")
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| Work | gpuyard | Baseline | Result | Goal |\n|---|---|---|---|---|")
    missed = False
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["GPUYARD_STATE"] = scratch
            try:
                for figure in BENCHMARKS[name](Path(scratch)):
                    goal = figure.goal if figure.met else f"{figure.goal}: **missed**"
                    print(
                        f"| {figure.work} | {figure.ours} | {figure.baseline} | {figure.result} | {goal} |",
                        flush=True,
                    )
                    missed |= not figure.met
            except pytest.skip.Exception as skipped:
                print(f"| {name} | | | not run: {skipped.msg} | |", flush=True)
    return int(missed)


sys.exit(main(sys.argv[1:]))
