"""The first release deploys a stack, and today's code takes it over."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from support.hosts import AMPERE, Lab
from support.hosts_site import Site
from support.paths import ROOT
from support.stacks import sandbox

pytestmark = pytest.mark.engine

RELEASE = "8810ba8"
GENERATED = {"GeneratedSecret", "Password", "ClusterId", "Remembered", "Enrolment"}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder for PYTHONPATH, with the release's package in it."""
    command = ["git", "archive", "--prefix=gpuyard/", RELEASE, "cli", "components", "config"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE}, which a shallow clone lacks: git fetch --unshallow")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    (folder / "gpuyard/__init__.py").touch()
    return folder


@contextmanager
def running(released, project):
    project.env["PYTHONPATH"] = str(released)
    yield
    del project.env["PYTHONPATH"]
    assert "stateVersion" not in project.state(), "today's code ran, and not the release's"


def lasting(project):
    """The id of each resource that holds state, and each value that was generated."""
    exported = project.local.pulumi("stack", "export", "--show-secrets", capture_output=True).stdout
    found = {}
    for resource in json.loads(exported)["deployment"]["resources"]:
        kind, outputs = resource["type"].rpartition(":")[2], resource.get("outputs", {})
        if kind == "ConfigMap" or (kind == "Command" and "delete" not in outputs):
            found[resource["urn"]] = "may be made again"
        else:
            made = [outputs.get(key) for key in ("value", "hash", "token") if kind in GENERATED]
            found[resource["urn"]] = (resource.get("id"), made)
    return found


def uids(kube):
    """Pulumi's id of an object is its name, which a replacement keeps."""
    kinds = ("namespaces", "secrets", "serviceaccounts", "persistentvolumeclaims")
    return {each["metadata"]["uid"] for kind in kinds for each in kube.items(f"/api/v1/{kind}")}


def test_a_sandbox_is_taken_over(project, released, data_mirror):
    on = {key: {"enabled": True} for key in ("ray", "monitoring", "dashboard")}
    project.configure(sandbox(mirror=str(data_mirror), **on))
    with running(released, project):
        project.up()
    before, objects = lasting(project), uids(project.kube())
    assert sum(":GeneratedSecret::" in urn for urn in before) == 2
    project.up()
    after = lasting(project)
    assert {urn: after.get(urn) for urn in before} == before
    assert objects <= uids(project.kube())
    project.destroy()
    assert project.resources() == []


@pytest.mark.hosts
@pytest.mark.parametrize(
    ("target", "services"),
    [("k3s", "k3s k3s-agent"), ("kubeadm", "kubelet containerd")],
    ids=["k3s", "kubeadm"],
)
def test_hosts_are_taken_over_and_none_is_restarted(
    project, released, data_mirror, tmp_path, target, services
):
    with Lab(tmp_path) as lab:
        server, worker = lab.boot("server"), lab.boot("worker", gpus=[AMPERE], driver=True)
        pools = {
            "control": {"role": "server", "hosts": [server.entry]},
            "a100": {"gpu": {"count": 1}, "hosts": [worker.entry]},
        }
        site = Site(lab, project, target, mirror=data_mirror if target == "kubeadm" else None, **pools)

        def runs():
            command = f"systemctl show --value --property InvocationID {services}"
            return [host.run(command).split() for host in (server, worker)]

        with running(released, project):
            site.up()
        before, started = lasting(project), runs()
        assert all(started)
        site.up()
        after = lasting(project)
        assert {urn: after.get(urn) for urn in before} == before
        assert runs() == started
        assert site.ready() == {"server", "worker"}
