"""`gpuyard recover` on a real state, with the notes that a killed run leaves in it."""

import json
import subprocess

import pytest

from support.paths import GPUYARD

pytestmark = pytest.mark.engine

VPC, SECRET = "aws:ec2/vpc:Vpc", "kubernetes:core/v1:Secret"


def note(operation, kind):
    return {
        "type": operation,
        "resource": {"urn": f"urn:pulumi:dev::test::{kind}::a", "custom": True, "type": kind},
    }


def recover(new_project, *notes):
    """The command's result, and the types of the notes that are left."""
    project = new_project(program="").configure({})
    project.up()
    (file,) = project.local.folder.glob("state/.pulumi/stacks/test/dev.json")
    stored = json.loads(file.read_bytes())
    stored["checkpoint"]["latest"]["pending_operations"] = notes
    file.write_text(json.dumps(stored))
    result = subprocess.run(
        [GPUYARD, "recover", "-s", "dev"], cwd=project.folder, env=project.env, capture_output=True, text=True
    )
    left = json.loads(project.state())["deployment"].get("pending_operations", [])
    return result, [each["resource"]["type"] for each in left]


def test_a_cloud_resource_that_may_exist_is_named_and_no_note_is_dropped(new_project):
    result, left = recover(new_project, note("creating", VPC), note("creating", SECRET))
    assert (result.returncode, left) == (1, [VPC, SECRET])
    assert VPC in result.stderr and SECRET not in result.stderr


def test_what_can_be_repeated_is_dropped(new_project):
    result, left = recover(new_project, note("deleting", VPC), note("creating", SECRET))
    assert (result.returncode, left) == (0, [])
