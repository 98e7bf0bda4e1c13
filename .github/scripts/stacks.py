"""Print, as job outputs, the stacks that changed since the commit $BASE.

`live` are those in $DEPLOYED, which a change to the program touches too, and `offline` the rest.
$ONLY names one deployed stack, changed or not.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

# The name becomes part of a job's, an environment's and an artifact's.
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")
PROGRAM = (
    "Pulumi.yaml",
    "__main__.py",
    "pyproject.toml",
    "requirements.txt",
    "vendor/",
    "components/",
    "config/",
)


def changed_files(base: str) -> list[str]:
    """Every file, where the base is not to be had: after a first push, or a forced one."""
    found = subprocess.run(["git", "cat-file", "-e", f"{base}^{{commit}}"], capture_output=True, check=False)
    listing = (
        ["ls-files", "-z"]
        if found.returncode
        else ["diff", "-z", "--name-only", "--no-renames", base, "HEAD"]
    )
    return os.fsdecode(subprocess.check_output(["git", *listing])).split("\0")


def main() -> None:
    deployed, only = set(os.environ["DEPLOYED"].replace(",", " ").split()), os.environ.get("ONLY")
    if only and only not in deployed:
        sys.exit(f"Stack {only!r} is not in the repository variable GPUYARD_STACKS. Add it there first.")
    files = [f"Pulumi.{only}.yaml"] if only else changed_files(os.environ["BASE"])
    changed = {found[1] for file in files if (found := re.fullmatch(r"(?s)Pulumi\.([^/]+)\.yaml", file))}
    if any(file.startswith(PROGRAM) for file in files):
        changed |= deployed
    if odd := sorted(name for name in changed if not NAME.fullmatch(name)):
        sys.exit(f"Rename these stacks, with letters, digits, '_', '.' and '-' alone: {odd!r}")
    live = {name for name in changed & deployed if Path(f"Pulumi.{name}.yaml").exists()}
    if only and not live:
        sys.exit(f"There is no Pulumi.{only}.yaml.")
    print(f"live={json.dumps(sorted(live))}")
    print(f"offline={json.dumps(sorted(changed - live))}")


if __name__ == "__main__":
    main()
