"""A stack that the pinned CLI made goes on under a current one, as when its user upgrades Pulumi."""

import os

import pytest

from gpuyard.components.changes.preview import FLAGS, read_preview
from support import processes
from support.stacks import sandbox
from support.tools import CURRENT_CLI, current_pulumi

pytestmark = pytest.mark.engine


def test_it_changes_nothing_and_then_reports_updates_and_destroys(project, data_mirror):
    stack = sandbox(ray={"enabled": True}) | {"mirror": str(data_mirror)}
    project.configure(stack).up()
    before = project.outputs()
    project.env["PATH"] = f"{current_pulumi()}{os.pathsep}{project.env['PATH']}"
    assert project.changes() == []

    project.configure(stack | {"metricsServer": {"values": {"replicas": 2}}})
    (change,) = read_preview(project.run("preview", *FLAGS).stdout).changed
    assert [(edit.path, edit.new) for edit in change.edits] == [(("values", "replicas"), 2)]
    project.up()
    assert f"v{CURRENT_CLI}" in project.state()
    assert project.outputs() == before

    # It copies the whole config to the state.
    project.configure(stack | {"monitoring": {"alerts": {"slack": "https://example.com/hunter2"}}})
    assert "alerts.slack is in plain text" in project.run("preview").output
    project.set_secret("gpuyard:monitoring.alerts.slack", "https://example.com/hunter2")
    assert "in plain text" not in project.up().output
    assert "gpuyard:monitoring" in project.state() and "hunter2" not in project.state()

    project.destroy()
    assert processes.naming(project.local.folder) == []
