"""`make test-live`: this machine becomes a k3s host, with the published plugins, k3s, charts and images."""

import os
import subprocess
from importlib.metadata import version

import pytest

from gpuyard.config.files import read_file
from gpuyard.config.pins import kind
from support.command_line import gpuyard, write_stack
from support.live import published
from support.live.machine import DECLARATION, NotDisposable, k3s_stack, not_passed, require_disposable
from support.paths import ROOT

pytestmark = pytest.mark.live

# What fits on four cores and 16 GB.
ADDONS = {
    "ray": {"enabled": True, "head": {"cpus": 0.25, "memoryGiB": 3}},
    "kubeflow": {"enabled": True, "components": ["dashboard", "notebooks"], "users": ["ml@example.com"]},
}


def run_here(script):
    return subprocess.run(
        ["bash", "-ec", script], stdout=subprocess.PIPE, text=True, check=True
    ).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def connected():
    try:
        require_disposable(run_here, os.environ.get(DECLARATION))
    except NotDisposable as refusal:
        # `make test-live` makes a skip a failure.
        pytest.skip(str(refusal))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GPUYARD_OFFLINE")
        succeeded(gpuyard("setup"))
        yield


def succeeded(result):
    assert result.returncode == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def mirror(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mirror")
    return folder, gpuyard("mirror", folder)


def test_every_pinned_chart_and_source_is_published(mirror):
    succeeded(mirror[1])


def test_every_pinned_download_is_published():
    assert published.missing_files(published.pinned_files()) == []
    assert published.missing_packages(published.pinned_packages()) == []


def test_every_image_of_the_examples_is_published(mirror, tmp_path):
    names = set(kind.NODE_IMAGES.values())
    for example in sorted((ROOT / "examples/stacks").glob("*.yaml")):
        stack = write_stack(tmp_path / example.name, read_file(example).config | {"mirror": str(mirror[0])})
        names.update(succeeded(gpuyard("images", stack)).split())
    assert published.missing_images(sorted(names)) == []


def test_a_ray_job_runs_and_kubeflow_asks_for_a_login(project, tmp_path):
    plugin = ["pulumi", "plugin", "install", "resource", "command", version("pulumi-command")]
    subprocess.run(plugin, env=project.env, check=True)
    with k3s_stack(run_here, os.environ[DECLARATION], tmp_path) as stack:
        project.configure(stack | ADDONS).up()
        verify = gpuyard("verify", "--json", cwd=project.folder, env=project.env)
        assert not_passed(verify, ("pods", "Ray job", "Kubeflow login")) == {}
        project.up("--expect-no-changes")
        project.destroy()
