"""The manual's walkthrough, as it is written."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.paths import GPUYARD, ROOT

pytestmark = pytest.mark.engine

# The environment is installed already. The reader runs the `export` line that `make up` prints.
READER = """
set -euo pipefail
make() {
  command make --old-file=.venv/installed "$@" | tee printed
  eval "$(grep 'export KUBECONFIG=' printed)"
}
"""


def test_it_leads_from_a_clone_to_a_job_an_edit_and_its_report(tmp_path):
    for name in ("Makefile", "Pulumi.yaml", "Pulumi.dev.yaml", "__main__.py", "examples/gpu-job.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guides/walkthrough.md").read_text(), re.DOTALL)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "ARGS"))}
    try:
        script = ["bash", "-c", READER + "".join(blocks)]
        result = subprocess.run(script, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    finally:
        subprocess.run([GPUYARD, "down"], cwd=tmp_path, capture_output=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"^first-\w+ .*Completed.* l4\.", result.stdout, re.MULTILINE)
    assert "pools.l4.gpu.timeSlicing" in result.stdout and "is destroyed" in result.stdout
    assert "GPUs of l4: 4 allocatable on its node" in result.stdout
