import subprocess

import pytest

from gpuyard.components.machine.programs import program
from gpuyard.config.pins.programs import HELM, KUSTOMIZE


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """An empty project folder as the working directory, and an empty cache of renders."""
    monkeypatch.setattr("gpuyard.components.addons.kubeflow.builds.cache_dir", lambda: tmp_path / "cache")
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    program(KUSTOMIZE)
    return tmp_path


@pytest.fixture
def helm(plane):
    def run(*args, check=True, **run_args):
        command = [program(HELM), "--kubeconfig", plane.kubeconfig_path, *args]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **run_args)
        assert not check or result.returncode == 0, result.stderr
        return result

    return run
