"""Keep one comment for each stack's report on the pull request that a finished `preview` run was for.

Which pull request that is comes from GitHub, never from the reports, which a fork controls.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from github_api import call, every
from stacks import NAME

AUTHOR = "github-actions[bot]"
MARKER = re.compile(r"<!-- gpuyard report: (\S+) -->")
MAX_REPORTS, MAX_BYTES = 30, 64_000


def read_reports(folder: Path) -> dict[str, str]:
    reports = {}
    files = [file for file in sorted(folder.glob("*.md")) if NAME.fullmatch(file.stem) and file.is_file()]
    for file in [file for file in files if not file.is_symlink()][:MAX_REPORTS]:
        with file.open("rb") as stream:
            reports[file.stem] = stream.read(MAX_BYTES).decode(errors="replace")
    return reports


def pull_requests(run: dict[str, Any]) -> list[int]:
    """The run itself lists none for a fork. One that has a newer commit will get a newer report."""
    head = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
    pulls = every("pulls", state="open", head=head)
    return [pull["number"] for pull in pulls if pull["head"]["sha"] == run["head_sha"]]


def update(number: int, reports: dict[str, str], run: dict[str, Any]) -> None:
    ours = {
        found[1]: comment
        for comment in every(f"issues/{number}/comments")
        if (comment["user"] or {}).get("login") == AUTHOR and (found := MARKER.match(comment["body"]))
    }
    origin = f"Made from commit {run['head_sha']} by [this pull request's own code]({run['html_url']})."
    passed = run["conclusion"] == "success"
    gone = "It no longer changes." if passed else "**The preview failed before it reported on this stack.**"
    stale = {name: f"### Stack `{name}`\n\n{gone}" for name in ours}
    for name, report in (stale | reports).items():
        body = f"<!-- gpuyard report: {name} -->\n<sub>{origin}</sub>\n\n{report}"
        if name not in ours:
            call("POST", f"issues/{number}/comments", {"body": body})
        elif ours[name]["body"] != body:
            call("PATCH", f"issues/comments/{ours[name]['id']}", {"body": body})


def main() -> None:
    run = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["workflow_run"]
    reports = read_reports(Path(sys.argv[1]))
    for number in pull_requests(run):
        update(number, reports, run)


if __name__ == "__main__":
    main()
