"""A sandbox is found and removed, whatever has become of its project and its state."""

import json
import shutil
from collections import namedtuple

import pytest
from typer.testing import CliRunner

from gpuyard.cli import pulumi_run
from gpuyard.cli.commands import sandbox
from gpuyard.cli.local_stack import LocalStack
from gpuyard.cli.main import application
from gpuyard.components.sandbox.folders import mark, stack_folder
from gpuyard.config.problems import Failure

TARGET = "urn:pulumi:dev::lab::gpuyard:clusters:Sandbox::main"


def resource(kind, name, **more):
    return {"urn": f"urn:pulumi:dev::lab::{kind}::{name}", "type": kind, "custom": True, "id": "1", **more}


PROVIDER = resource("pulumi:providers:kubernetes", "main", parent=TARGET)
INSIDE = [
    resource("pulumi-python:dynamic/gpuyard:SandboxControlPlane", "main", parent=TARGET),
    PROVIDER,
    resource("kubernetes:core/v1:Namespace", "team", provider=f"{PROVIDER['urn']}::1"),
]


@pytest.fixture
def local(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUYARD_STATE", str(tmp_path / "state"))
    (tmp_path / "lab").mkdir()
    monkeypatch.chdir(tmp_path / "lab")
    stack = LocalStack(tmp_path / "lab", "dev")
    (stack.folder / "state/.pulumi/stacks/lab").mkdir(parents=True)
    (stack.folder / "salt.yaml").touch()
    return stack


def store(local, resources, suffix=".json"):
    file = local.folder / f"state/.pulumi/stacks/lab/dev{suffix}"
    file.write_text(json.dumps({"checkpoint": {"latest": {"resources": resources}}}))
    return file


def down(*args):
    return CliRunner().invoke(application(), ["down", *args])


def test_a_moved_project_keeps_its_sandbox_and_a_copy_has_its_own(local, tmp_path):
    mark(local.project_dir)
    first = local.folder
    assert stack_folder(shutil.copytree(local.project_dir, tmp_path / "copy"), "dev") != first
    assert stack_folder(local.project_dir.rename(tmp_path / "moved"), "dev") == first


def test_a_cut_off_state_is_put_back_from_its_backup(local):
    whole = store(local, INSIDE, ".json.bak").read_bytes()
    (file := store(local, INSIDE)).write_bytes(whole[:40])
    local.recover()
    assert file.read_bytes() == whole


def test_a_state_that_is_lost_with_its_backup_is_named_and_can_be_removed(local):
    for suffix in (".json", ".json.bak"):
        store(local, INSIDE, suffix).write_bytes(b"")
    with pytest.raises(Failure, match="`gpuyard down` removes the sandbox"):
        local.recover()
    assert (down().exit_code, local.folder.exists()) == (0, False)


@pytest.mark.parametrize(
    "outside",
    [
        resource("aws:s3/bucket:Bucket", "data"),
        resource("kubernetes:core/v1:Namespace", "data", provider="another::1"),
        INSIDE[-1] | {"protect": True},
    ],
)
def test_what_outlives_the_sandbox_is_forgotten_only_when_asked(local, monkeypatch, outside):
    store(local, [*INSIDE, outside])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(0))
    message = str(down().exception)
    assert "Free some space" in message and outside["type"] in message and local.exists
    assert (down("--force").exit_code, local.folder.exists()) == (0, False)


def test_a_full_disk_stops_up_and_not_down(local, monkeypatch):
    store(local, INSIDE)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1 << 20))
    with pytest.raises(Failure, match="1 MiB free"):
        pulumi_run.require_room(local, sandbox.UP_MIB)
    assert down().output == "Stack dev is removed, with its state and processes.\n"
    assert "nothing to remove" in down().output


def test_a_sandbox_whose_project_is_gone_goes_with_all(local, tmp_path, monkeypatch):
    store(local, INSIDE)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(local.project_dir)
    assert (down().exit_code, local.exists) == (0, True)
    assert (down("--all").exit_code, local.exists) == (0, False)


def test_a_stack_that_is_at_work_is_left_alone(local):
    store(local, INSIDE)
    with pulumi_run.exclusively(local):
        assert "Another run is at work" in str(down("--force").exception)
    assert local.exists
