"""`verify` and `open` on a stack that `gpuyard up` keeps, where nothing is executed."""

import re

import pytest

from gpuyard.components.sandbox.control_plane import ControlPlane
from support.command_line import checks, gpuyard
from support.stacks import sandbox

pytestmark = pytest.mark.engine

POOLS = {
    "batch": {"min": 0, "max": 1, "taints": ["batch:NoSchedule"]},
    "cpu": {"count": 1},
    "l4": {"count": 1, "gpu": {"count": 1, "timeSlicing": 4}},
    "spare": {"min": 0, "max": 2, "gpu": {"count": 1}},
}


@pytest.fixture(scope="module")
def deployed(new_project, data_mirror):
    off = {"enabled": False}
    config = sandbox(pools=POOLS, dashboard={"enabled": True}, storage=off, metricsServer=off)
    project = new_project().configure(config | {"gpu": {"check": off}, "mirror": str(data_mirror)})
    project.up()
    return project


def test_it_claims_no_more_than_that_pods_were_scheduled_and_times_empty_pools(deployed):
    result = gpuyard("verify", "--scale", cwd=deployed.folder, env={"PULUMI_CONFIG_PASSPHRASE": "my own"})
    assert result.returncode == 0, result.output
    for line in (
        r"passed +GPUs of l4: 4 allocatable on its node",
        r"scheduled CUDA on l4: its pod got a simulated GPU; no kernel ran",
        r"scheduled spare wakes: \d+ s from zero to a placed pod",
        r"scheduled batch wakes: \d+ s",
        r"passed +spare empties: back to zero in \d+ s",
        r"passed +batch empties",
        r"3 only scheduled",
        r"This is a sandbox: pods were scheduled, and nothing was executed",
    ):
        assert re.search(line, result.stdout), result.stdout
    assert len(deployed.kube().items("/api/v1/nodes")) == 2


def test_open_says_that_no_page_is_served(deployed):
    result = gpuyard("open", "dashboard", cwd=deployed.folder)
    assert (result.returncode, "is a sandbox" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("args", "cure"), [(("open", "graphana"), "`grafana`?"), (("verify", "--pool", "spar"), "`spare`?")]
)
def test_a_misspelt_name(deployed, args, cure):
    result = gpuyard(*args, cwd=deployed.folder)
    assert (result.returncode, cure in result.stderr) == (2, True)


def test_it_asks_which_of_several_stacks(tmp_path):
    for name in ("Pulumi.yaml", "Pulumi.dev.yaml", "Pulumi.prod.yaml"):
        (tmp_path / name).touch()
    (tmp_path / "src").mkdir()
    result = gpuyard("verify", cwd=tmp_path / "src")
    assert (result.returncode, "--stack. This project has dev, prod." in result.stderr) == (2, True)


def test_a_sandbox_that_has_stopped(deployed):
    ControlPlane(deployed.local.folder / "sandboxes/main").stop()
    result = gpuyard("verify", "--json", cwd=deployed.folder)
    ((status, detail),) = checks(result).values()
    assert (result.returncode, status) == (1, "failed")
    assert detail.endswith("Run `gpuyard up -s dev` to start the sandbox again.")
