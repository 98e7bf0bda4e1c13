"""The rules of the tiers, each tried on a small suite in a pytest of its own."""

from support.paths import ROOT

SUITE = """
import subprocess, sys
import pytest
from gpuyard.components.machine.programs import program
from gpuyard.config.pins.programs import Package
from support import chart_data, paths

def test_python(): subprocess.run([sys.executable, "-Sc", ""], check=True)
def test_skip(): pytest.skip("no")
def test_data(): chart_data.find("kueue")
def test_program(): subprocess.run(["helm", "version"])
def test_download(): program(Package("absent", "1.0", ("gpuyard-absent",), (1, 0)))

@pytest.mark.contract
def test_lacking(): paths.lacking("no")

@pytest.mark.contract
def test_full_charts(): paths.full_mirror("x")

@pytest.fixture
def plane(): pass
def test_by_fixture(plane, request): assert request.node.get_closest_marker("unit") is None
"""


def outcomes(pytester, monkeypatch, *args, strict=""):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("GPUYARD_TEST_STRICT", strict)
    pytester.makepyfile(test_suite=SUITE)
    result = pytester.runpytest_subprocess("-p", "support.tiers", "-v", "--tb=line", *args)
    lines = [line.split("::")[1].split() for line in result.outlines if line.startswith("test_suite.py::")]
    return {words[0].removeprefix("test_"): words[1] for words in lines}, result.stdout.str()


def test_a_unit_test_that_needs_more_than_python_fails(pytester, monkeypatch):
    found, output = outcomes(pytester, monkeypatch)
    assert found == {
        **dict.fromkeys(("skip", "data", "program", "download", "full_charts"), "FAILED"),
        **dict.fromkeys(("python", "by_fixture"), "PASSED"),
        "lacking": "SKIPPED",
    }
    for said in ("../shared", "the program helm", "may-not-download", "marked `upstream`"):
        assert said in output


def test_a_strict_run_fails_on_a_skip(pytester, monkeypatch):
    found, _ = outcomes(pytester, monkeypatch, "-m", "contract", "-k", "lacking", strict="1")
    assert found == {"lacking": "FAILED"}
