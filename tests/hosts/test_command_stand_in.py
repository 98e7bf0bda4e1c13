"""The stand-in keeps the rules of the real provider that gpuyard's resources are shaped around."""

import pytest

from support.stand_ins import command_provider

pytestmark = pytest.mark.engine

PROGRAM = """
import os, pulumi
from pulumi_command import local

made = local.Command(
    "thing",
    create=os.environ["CREATE"],
    delete="echo delete >> trace",
    stdin=pulumi.Output.secret("hush"),
    triggers=[os.environ["TRIGGER"]],
)
pulumi.export("stdout", made.stdout)
"""


def test_an_edit_runs_create_again_and_a_trigger_deletes_after_it_creates(new_project):
    project = new_project(program=PROGRAM).configure({})
    command_provider.install(project)
    project.env |= {"CREATE": "echo one >> trace; wc -c", "TRIGGER": "a"}
    project.up()
    assert project.outputs()["stdout"] == "4"
    project.env["CREATE"] = "echo two >> trace"
    project.up()
    project.env["TRIGGER"] = "b"
    project.up()
    assert (project.folder / "trace").read_text().split() == ["one", "two", "two", "delete"]
    project.env["CREATE"] = "echo why; exit 3"
    assert 'exit status 3: running "echo why; exit 3"' in project.up(check=False).output
    assert "hush" not in project.state()
