"""gpuyard as a user installs it: outside the checkout, from a wheel and from a git address."""

import os
import shutil
import site
import subprocess
import sys
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import pytest

from support import processes
from support.paths import GPUYARD, ROOT
from support.stacks import sandbox

pytestmark = pytest.mark.engine


def run(*command, **arguments):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout's files, edits included, as one commit."""
    copy = tmp_path_factory.mktemp("repository")
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    shutil.copytree(ROOT, copy, ignore=ignored, dirs_exist_ok=True)
    for arguments in (("init",), ("add", "."), ("commit", "-m", "All")):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments, cwd=copy)
    return copy


def install(source, venv):
    """The dependencies are borrowed from this environment. Its own gpuyard is not, being editable."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    run(venv / "bin/python", "-m", "pip", "install", "--no-deps", "--ignore-installed", source)
    found = run(venv / "bin/python", "-c", "import gpuyard.cli.main as m; print(m.__file__)", cwd=venv)
    assert Path(found.strip()).is_relative_to(venv)
    said = run(venv / "bin/python", "-c", "import gpuyard; print(gpuyard.__version__)", cwd=venv)
    assert said.strip() == version("gpuyard")
    return venv / "bin/gpuyard"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_init_up_and_down(source, repository, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
    gpuyard = install(next(tmp_path.glob("*.whl"), f"git+{repository.as_uri()}"), tmp_path / "venv")
    assert list((tmp_path / "venv").glob("lib/*/site-packages/gpuyard/cli/plugins/kubernetes/go.sum"))
    project, state = tmp_path / "my project", tmp_path / "state"
    run(gpuyard, "init", project)
    written = {file: file.read_bytes() for file in project.iterdir() if file.is_file()}
    where = {"cwd": project, "env": os.environ | {"GPUYARD_STATE": str(state)}}
    try:
        # No chart source can be reached, so this is all that is gpuyard's own.
        output = run(gpuyard, "up", **where)
        assert "kuberay-operator 1.7.0: GPUYARD_OFFLINE is set" in output
        assert "gpuyard mirror FOLDER" in output
        assert "simulated: scheduled, not executed" in output
        assert len(processes.naming(state)) == 5
        assert len(output.splitlines()) < 25
    finally:
        run(gpuyard, "down", **where)
    assert processes.naming(state) == []
    assert list(state.iterdir()) == []
    assert {file: file.read_bytes() for file in project.iterdir() if file.is_file()} == written


def test_a_colleague_installs_the_same_gpuyard_from_a_clone(tmp_path):
    run(GPUYARD, "init", "--workflows", tmp_path / "mine")
    clone = (tmp_path / "mine").rename(tmp_path / "theirs")
    with chdir(clone):
        gpuyard = install("--requirement=requirements.txt", tmp_path / "venv")
    run(gpuyard, "init", "--workflows", tmp_path / "next")
    assert (tmp_path / "next/.github/workflows/preview.yml").exists()
    assert "kuberay" in run(gpuyard, "plan", "Pulumi.dev.yaml", "--json", cwd=clone)


def test_two_platforms_in_a_program_of_ones_own(new_project):
    program = (
        "import pulumi\nfrom gpuyard.components import Platform\n"
        f"for name in 'ab':\n    pulumi.export(name, Platform(name, {sandbox()!r}).kubeconfig)\n"
    )
    project = new_project(program=program).configure({})
    project.up()
    outputs = project.outputs()
    assert outputs["a"] != outputs["b"]
    assert len(processes.naming(project.local.folder)) == 10
    project.destroy()
    assert processes.naming(project.local.folder) == []
