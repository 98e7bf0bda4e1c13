"""A pytest plugin that sorts tests into tiers, and keeps the unit tier to Python alone.

A test is in the tiers that its markers and fixtures name. One that names none is marked `unit`, and fails
if it skips, reads upstream's data, downloads, or starts a program that a newcomer may not have.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TIERS = {"contract", "engine", "hosts", "pods", "live", "upstream"}
TIER_OF_FIXTURE = {
    "data_mirror": "contract",
    "new_project": "engine",
    "plane": "engine",
    "project": "engine",
}
# `make` needs a shell too.
_ALWAYS_THERE = re.compile(r"(ba)?sh|python[\d.]*|uname")
_CURE = "Mark it `contract`, or with the tier that it needs."

# The markers of the test that is running.
_markers = None


def refuse_in_unit_test(what):
    if _markers and "unit" in _markers:
        pytest.fail(f"A unit test may not use {what}. {_CURE}")


def require_marker(marker, what):
    if _markers is not None and marker not in _markers:
        pytest.fail(f"A test that needs {what} must be marked `{marker}`.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in TIER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(TIER_OF_FIXTURE[fixture])
        if not TIERS & _markers_of(item):
            item.add_marker("unit")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    global _markers
    _markers = _markers_of(item)
    try:
        with pytest.MonkeyPatch.context() as patch:
            if "unit" in _markers:
                _confine(patch, item.config._tmp_path_factory.getbasetemp())
            return (yield)
    finally:
        _markers = None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if "unit" in _markers_of(item):
        _fail_if_skipped(report, f"A unit test may not be skipped. {_CURE}")
    elif os.environ.get("GPUYARD_TEST_STRICT"):
        _fail_if_skipped(report, "GPUYARD_TEST_STRICT allows no skip.")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    _fail_if_skipped(report, "A module that skips as a whole is in no tier. Skip in a fixture.")
    return report


def _markers_of(item):
    return {marker.name for marker in item.iter_markers()}


def _fail_if_skipped(report, why):
    if report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]}\n{why}"


def _confine(patch, scratch):
    """Take away the cache and the package sources, from this process and from those that it starts."""
    patch.setenv("GPUYARD_CACHE", str(scratch / "unit-cache"))
    patch.setenv("GPUYARD_CONDA_CHANNEL", (scratch / "a-unit-test-may-not-download").as_uri())
    patch.setenv("GOPROXY", "off")
    patch.setenv("PIP_NO_INDEX", "1")
    start = subprocess.Popen.__init__

    def checked(self, args, *more, **options):
        program = Path("sh" if options.get("shell") else args if isinstance(args, str | Path) else args[0])
        own = program.parent == Path(sys.executable).parent or program.resolve().is_relative_to(scratch)
        if not (own or _ALWAYS_THERE.fullmatch(program.name)):
            refuse_in_unit_test(f"the program {program.name}")
        start(self, args, *more, **options)

    patch.setattr(subprocess.Popen, "__init__", checked)
