"""Stop unless each of $STACKS needs an approval, and print whether the merged change may destroy.

GitHub makes an environment on first use, with no protection, so naming one in a job proves nothing.
"""

import json
import os
import sys
from http import HTTPStatus
from urllib.error import HTTPError

from github_api import call, every

LABEL = "allow-destroy"


def needs_approval(environment: str) -> bool:
    try:
        rules = call("GET", f"environments/{environment}").get("protection_rules", [])
    except HTTPError as error:
        if error.code == HTTPStatus.NOT_FOUND:
            return False
        raise
    return any(rule["type"] == "required_reviewers" and rule.get("reviewers") for rule in rules)


def labelled(commit: str) -> bool:
    """Only the pull request whose merge made this very commit counts."""
    return any(
        label["name"] == LABEL
        for pull in every(f"commits/{commit}/pulls")
        if pull["merged_at"] and pull["merge_commit_sha"] == commit
        for label in pull["labels"]
    )


def main() -> None:
    if unguarded := [stack for stack in json.loads(os.environ["STACKS"]) if not needs_approval(stack)]:
        sys.exit(f"Add required reviewers to these environments, in Settings: {', '.join(unguarded)}")
    allowed = os.environ["GITHUB_EVENT_NAME"] == "push" and labelled(os.environ["GITHUB_SHA"])
    print(f"labelled={json.dumps(allowed)}")


if __name__ == "__main__":
    main()
