"""The workflows' scripts, on a real git repository and a stand-in for GitHub's API on loopback."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from support.paths import GPUYARD, ROOT
from support.report import edited, write_stack
from support.stacks import sandbox

SCRIPTS = ROOT / ".github/scripts"
BOT = {"login": "github-actions[bot]"}
RUN = {
    "head_sha": "abc",
    "head_branch": "fix&state=all",
    "head_repository": {"owner": {"login": "fork"}},
    "html_url": "http://127.0.0.1/run",
    "conclusion": "success",
}


def script(name, *args, cwd=None, **env):
    command = ["bash" if name.endswith(".sh") else sys.executable, SCRIPTS / name, *args]
    env = {**os.environ, "PATH": f"{GPUYARD.parent}:{os.environ['PATH']}", "NO_PROXY": "127.0.0.1", **env}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


class Repository:
    def __init__(self, folder):
        self.folder, self.temp = folder / "checkout", folder / "temp"
        self.folder.mkdir()
        self.temp.mkdir()
        self.git("init")

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *args], cwd=self.folder, check=True, capture_output=True)

    def commit(self, **stacks):
        for name, config in stacks.items():
            file = self.folder / f"Pulumi.{name}.yaml"
            write_stack(file, config) if config else file.unlink()
        self.git("add", "--all")
        self.git("commit", "--message", "change")

    def stacks(self, **env):
        return script("stacks.py", cwd=self.folder, **{"BASE": "HEAD^1", "DEPLOYED": "", **env})

    def report(self, mode="offline", **env):
        places = {"RUNNER_TEMP": str(self.temp), "GITHUB_STEP_SUMMARY": str(self.temp / "summary")}
        result = script("report.sh", mode, cwd=self.folder, STACK="a", BASE="HEAD^1", **places, **env)
        text = (self.temp / "reports/a.md").read_text()
        assert (self.temp / "summary").read_text().endswith(text)
        return result.returncode, text


@pytest.fixture
def repository(tmp_path):
    made = Repository(tmp_path)
    made.commit(a=sandbox(), b=sandbox(), c=sandbox())
    return made


@pytest.mark.contract
def test_changed_stacks_are_split_by_whether_they_are_deployed(repository):
    repository.commit(a=sandbox(ray={}), b=None, d=sandbox())
    assert repository.stacks().stdout == 'live=[]\noffline=["a", "b", "d"]\n'
    assert repository.stacks(DEPLOYED="a b, c").stdout == 'live=["a"]\noffline=["b", "d"]\n'
    assert repository.stacks(DEPLOYED="a c", ONLY="c").stdout == 'live=["c"]\noffline=[]\n'
    assert "GPUYARD_STACKS" in repository.stacks(DEPLOYED="a", ONLY="c").stderr
    assert repository.stacks(DEPLOYED="c", BASE="0" * 40).stdout.startswith('live=["c"]')


@pytest.mark.contract
def test_a_change_to_the_program_touches_every_deployed_stack(repository):
    (repository.folder / "pyproject.toml").touch()
    repository.commit()
    assert repository.stacks(DEPLOYED="a b").stdout == 'live=["a", "b"]\noffline=[]\n'


@pytest.mark.contract
def test_an_odd_file_name_is_refused(repository):
    repository.commit(**{"my stack\nlive=1": sandbox()})
    result = repository.stacks()
    assert (result.returncode, result.stdout) == (1, "")
    assert "Rename" in result.stderr


@pytest.mark.contract
def test_destruction_fails_the_job_until_the_label_is_set(repository):
    repository.commit(a=edited(sandbox(), {"cluster.target": "existing"}))
    status, text = repository.report()
    assert status == 3 and "Destroys the sandbox cluster" in text and "label `allow-destroy`" in text
    status, text = repository.report(ALLOW_DESTROY="true")
    assert status == 0 and "Destroys the sandbox cluster" in text


@pytest.mark.contract
def test_an_invalid_stack_is_explained_and_its_repair_needs_the_label(repository):
    repository.commit(a=sandbox(rey={}))
    status, text = repository.report()
    assert status == 2 and "\n      - gpuyard:rey: Unknown key. Did you mean `ray`?" in text
    repository.commit(a=sandbox())
    assert repository.report()[0] == 3
    assert repository.report(ALLOW_DESTROY="true")[0] == 0


@pytest.mark.contract
def test_a_deleted_and_a_new_stack_are_reported(repository):
    repository.commit(a=None)
    assert "destroys nothing" in repository.report()[1]
    repository.commit(a=sandbox())
    status, text = repository.report()
    assert status == 0 and "+ create control plane main" in text


@pytest.mark.contract
def test_a_failed_previews_error_stays_out_of_the_comment(repository, tmp_path):
    repository.commit(a=sandbox(ray={}))
    backend = {"PULUMI_BACKEND_URL": tmp_path.as_uri(), "PULUMI_CONFIG_PASSPHRASE": ""}
    assert repository.report("live", **backend) == (
        1,
        "### Stack `a`\n\n**The preview failed.** The job's log says why.\n",
    )


class StandInGitHub(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = {key: value for key, (value,) in parse_qs(url.query).items()}
        found = self.server.data.get(url.path.removeprefix("/repos/team/infra/"))
        if "head" in query:
            found = [pull for pull in found if pull["head"]["label"] == query["head"]]
        if isinstance(found, list):
            size = int(query["per_page"])
            found = found[(int(query["page"]) - 1) * size :][:size]
        self.answer(found)

    def do_POST(self):
        comments = self.server.data[self.path.removeprefix("/repos/team/infra/")]
        comments.append({"id": len(comments), "user": BOT, **self.body()})
        self.answer({})

    def do_PATCH(self):
        self.server.data["issues/7/comments"][int(self.path.rpartition("/issues/comments/")[2])] |= (
            self.body()
        )
        self.answer({})

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, value):
        allowed = self.headers["Authorization"] == "Bearer stand-in"
        self.send_response(401 if not allowed else 404 if value is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


@pytest.fixture
def github():
    with HTTPServer(("127.0.0.1", 0), StandInGitHub) as server:
        server.data = {
            "pulls": [{"number": 7, "head": {"sha": "abc", "label": f"fork:{RUN['head_branch']}"}}],
            "issues/7/comments": [],
        }
        server.env = {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "team/infra",
            "GITHUB_TOKEN": "stand-in",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def comment(github, tmp_path_factory):
    def post(reports, **run):
        folder = tmp_path_factory.mktemp("run")
        (folder / "event.json").write_text(json.dumps({"workflow_run": RUN | run}))
        for name, text in reports.items():
            (folder / f"{name}.md").write_text(text)
        (folder / "link.md").symlink_to(folder / "event.json")
        result = script("comment.py", folder, GITHUB_EVENT_PATH=str(folder / "event.json"), **github.env)
        assert result.returncode == 0, result.stderr
        return [each["body"].rpartition("\n")[2] for each in github.data["issues/7/comments"]]

    return post


def test_each_stack_keeps_one_comment(github, comment):
    quoted = "<!-- gpuyard report: a -->\nquoted"
    github.data["issues/7/comments"] += [
        {"id": n, "user": {"login": "u"}, "body": quoted} for n in range(150)
    ]
    assert comment({"a": "first", "b": "other"})[149:] == ["quoted", "first", "other"]
    assert comment({"a": "second"})[149:] == ["quoted", "second", "It no longer changes."]
    assert "failed" in comment({}, conclusion="failure")[150]


def test_a_report_on_an_older_commit_is_dropped(comment):
    assert comment({"a": "late"}, head_sha="older") == []


def test_reports_are_bounded(github, comment):
    assert len(comment({"a --> b": "odd", **{f"s{n}": "x" * 70_000 for n in range(40)}})) == 30
    assert all(len(each["body"]) < 65_536 for each in github.data["issues/7/comments"])


def gate(github, stacks):
    return script(
        "gate.py", STACKS=json.dumps(stacks), GITHUB_EVENT_NAME="push", GITHUB_SHA="m", **github.env
    )


def test_an_environment_without_reviewers_stops_the_deployment(github):
    github.data |= {
        "environments/guarded": {"protection_rules": [{"type": "required_reviewers", "reviewers": [{}]}]},
        "environments/timed": {"protection_rules": [{"type": "wait_timer"}]},
        "commits/m/pulls": [],
    }
    assert gate(github, ["guarded"]).stdout == "labelled=false\n"
    result = gate(github, ["guarded", "missing", "timed"])
    assert result.returncode == 1 and result.stderr.endswith(": missing, timed\n")


@pytest.mark.parametrize(("merge", "allowed"), [("m", "true"), ("another", "false")])
def test_only_the_merged_pull_requests_label_allows_destruction(github, merge, allowed):
    pull = {"merged_at": "2026-01-01", "merge_commit_sha": merge, "labels": [{"name": "allow-destroy"}]}
    github.data["commits/m/pulls"] = [pull]
    assert gate(github, []).stdout == f"labelled={allowed}\n"
