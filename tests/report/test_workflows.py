"""The workflows, by actionlint and by the rules that keep them safe for forks."""

import re
import subprocess

import pytest
import yaml

from gpuyard.components.machine.programs import program
from gpuyard.config.pins.programs import Package
from support.paths import ROOT
from support.tools import shellcheck

ACTIONLINT = Package("actionlint", "1.7.12", ("actionlint",), oldest=(1, 7))
FILES = sorted((ROOT / ".github/workflows").glob("*.yml"))
WORKFLOWS = {file.stem: yaml.safe_load(file.read_bytes()) for file in FILES}
JOBS = {f"{name}.{key}": job for name, flow in WORKFLOWS.items() for key, job in flow["jobs"].items()}
SETUP = yaml.safe_load((ROOT / ".github/actions/setup/action.yml").read_bytes())
STEPS = [step for job in (*JOBS.values(), SETUP["runs"]) for step in job["steps"]]


def actionlint(*files):
    command = [program(ACTIONLINT), "-shellcheck", shellcheck(), "-pyflakes=", *files]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.contract
def test_actionlint_accepts_them():
    result = actionlint(*FILES)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.contract
def test_actionlint_would_see_untrusted_text_in_shell(tmp_path):
    text = (ROOT / ".github/workflows/test.yml").read_text()
    (tmp_path / "bad.yml").write_text(text.replace(".ci/run", "echo ${{ github.head_ref }}"))
    assert "untrusted" in actionlint(tmp_path / "bad.yml").stdout


@pytest.mark.contract
def test_shellcheck_accepts_the_script():
    subprocess.run([shellcheck(), ROOT / ".github/scripts/report.sh"], check=True)


def test_no_expression_is_spliced_into_shell():
    assert [step["run"] for step in STEPS if "${{" in step.get("run", "")] == []


def test_actions_are_pinned_and_leave_no_token_behind():
    for step in [step for step in STEPS if "uses" in step]:
        assert re.fullmatch(r"\./.+|[\w-]+/[\w-]+@[0-9a-f]{40}", step["uses"])
        if step["uses"].startswith("actions/checkout@"):
            assert step["with"]["persist-credentials"] is False
            assert not {"ref", "repository"} & step["with"].keys()


def test_only_these_jobs_may_write():
    assert all(flow["permissions"] == {} for flow in WORKFLOWS.values())
    writes = {
        (name, scope)
        for name, job in JOBS.items()
        for scope, level in job.get("permissions", {}).items()
        if level == "write"
    }
    assert writes == {
        ("comment.comment", "pull-requests"),
        ("preview.live", "id-token"),
        ("up.preview", "id-token"),
        ("up.up", "id-token"),
    }


@pytest.mark.parametrize("name", JOBS)
def test_credentials_are_behind_an_environment(name):
    text = yaml.safe_dump(JOBS[name])
    assert ("secrets." in text or "id-token" in text) == ("environment" in JOBS[name])


def test_no_workflow_runs_a_fork_with_the_repositorys_rights():
    # YAML 1.1 reads the key `on` as true.
    assert not any("pull_request_target" in flow[True] for flow in WORKFLOWS.values())
    assert not any(step.get("uses", "").startswith("./") for step in JOBS["comment.comment"]["steps"])


def test_aws_credentials_last_as_long_as_their_job():
    sessions = [
        (str(step["with"].get("role-duration-seconds", 3600)), job["timeout-minutes"])
        for job in JOBS.values()
        for step in job["steps"]
        if "configure-aws-credentials" in step.get("uses", "")
    ]
    assert sessions and all(
        int(re.findall(r"\d+", seconds)[-1]) >= minutes * 60 for seconds, minutes in sessions
    )
