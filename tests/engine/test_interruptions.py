"""One sandbox meets what people do to it. Each test goes on from the one before."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest

from gpuyard.cli import recovery
from gpuyard.cli.pulumi_run import exclusively
from gpuyard.components.kube import wait_for
from gpuyard.components.sandbox.control_plane import ControlPlane
from gpuyard.config.problems import Failure
from support import processes
from support.paths import GPUYARD
from support.stacks import sandbox

pytestmark = pytest.mark.engine

PENDING = "status in (pending-install,pending-upgrade)"
# A stand-in for the chart's own workload, so that Helm has something to wait for.
WORKLOAD = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: stand-in}
spec:
  selector: {matchLabels: {app: stand-in}}
  template:
    metadata: {labels: {app: stand-in}}
    spec: {containers: [{name: stand-in, image: none}]}
"""


@pytest.fixture(scope="module")
def site(new_project, tmp_path_factory, data_mirror):
    mirror = shutil.copytree(data_mirror, tmp_path_factory.mktemp("own") / "mirror")
    (chart,) = mirror.glob("metrics-server-*")
    (chart / "templates").mkdir()
    (chart / "templates/workload.yaml").write_text(WORKLOAD)
    stack = sandbox(pools={"cpu": {}}, mirror=str(mirror), storage={"enabled": False}, ray={"enabled": False})
    project = new_project().configure(stack | {"cluster": {"target": "sandbox", "podStartSeconds": 600}})
    temporary = tmp_path_factory.mktemp("temporary")
    return SimpleNamespace(
        project=project,
        stack=stack,
        folder=project.local.folder,
        temporary=temporary,
        where={"cwd": project.folder, "env": os.environ | {"TMPDIR": str(temporary)}, "text": True},
    )


def gpuyard(site, *args):
    result = subprocess.run([GPUYARD, *args], capture_output=True, check=False, **site.where)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@contextmanager
def waiting_for_helm(site):
    """Yields `gpuyard up`, and its processes but for the sandbox's own."""
    plane = ControlPlane(site.folder / "sandboxes/main")

    def pending():
        return plane.identity and plane.kube().items("/api/v1/secrets", labelSelector=PENDING)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([GPUYARD, "up"], start_new_session=True, **pipes, **site.where) as up:
        try:
            wait_for(lambda: up.poll() is not None or pending(), 600, 1)
            assert up.poll() is None, up.stdout.read()
            daemons = [daemon.running() for daemon in plane.daemons]
            yield (
                up,
                [each for each in psutil.Process(up.pid).children(recursive=True) if each not in daemons],
            )
        finally:
            up.kill()


def alive(found):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(lives, found))


def test_ctrl_c_leaves_no_lock_process_or_kubeconfig(site):
    with waiting_for_helm(site) as (up, started):
        assert list(site.project.local.scratch.glob("kubeconfig*")) and len(started) > 2
        os.killpg(up.pid, signal.SIGINT)
        output = up.communicate(timeout=600)[0]
    assert (up.returncode, alive(started), site.project.local.state.locks) == (130, [], []), output
    assert "`gpuyard up` goes on from here" in output
    assert not [*site.temporary.iterdir(), *site.project.local.scratch.rglob("kubeconfig*")]


def test_a_killed_run_and_a_killed_recovery_are_recovered(site, monkeypatch):
    with waiting_for_helm(site) as (up, started):
        os.killpg(up.pid, signal.SIGKILL)
    assert alive(started), "only gpuyard is killed"

    def killed(*_):
        raise Failure("killed")

    monkeypatch.setattr(recovery, "recover", killed)
    with exclusively(site.project.local), pytest.raises(Failure, match="killed"):
        site.project.local.recover()
    assert (alive(started), site.project.local.state.locks) == ([], [])
    assert "kube-system/metrics-server was cut off" in gpuyard(site, "recover")


def test_a_renamed_project_goes_on_and_ends_with_a_summary(site):
    site.project.configure(site.stack)
    site.where["cwd"] = site.project.folder.rename(site.project.folder.with_name("renamed"))
    try:
        lines = gpuyard(site, "up").splitlines()
    finally:
        site.where["cwd"] = site.where["cwd"].rename(site.project.folder)
    assert any(re.search("(created|updated) the Helm release metrics-server", line) for line in lines), lines
    assert ["cpu", "1", "0", "kube-system", "1"] in [line.split() for line in lines], lines
    assert f"  export KUBECONFIG={site.folder}/sandboxes/main/kubeconfig" in lines
    assert len(lines) < 20 and not any("warning" in line for line in lines)


def test_down_needs_no_state_and_no_pid_file(site):
    assert len(processes.naming(site.folder)) == 5
    for file in [*site.folder.glob("state/.pulumi/stacks/*/*"), *site.folder.glob("sandboxes/*/*.pid")]:
        file.write_bytes(b"")
    assert "stack rm" not in gpuyard(site, "down")
    assert (processes.naming(site.folder), site.folder.exists()) == ([], False)
