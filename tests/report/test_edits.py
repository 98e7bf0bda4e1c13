"""`gpuyard plan --against` on pairs of files that 0.1.0 judged wrongly. No chart is at hand."""

import re
from pathlib import Path

import pytest

from gpuyard.cli.report.markdown import ALL_CLEAR
from support.report import in_process

# The pair with its flags, the exit code, what the output says, and what it never does.
CASES = [
    ("grafana-off", 3, "`grafana.enabled` of Helm release .* is not known", ALL_CLEAR),
    ("persistence-off-beside-a-secret", 3, "`grafana.persistence.enabled` .* is not known", ALL_CLEAR),
    ("secret-removed", 0, ALL_CLEAR, "CAUTION"),
    ("retention-cut", 3, "Deletes the oldest metrics .* from `365d` to `1d`", ALL_CLEAR),
    ("keep-data-value", 0, ALL_CLEAR, "Kubeflow"),
    ("another-kubeconfig", 3, "may be another cluster", r"\*\*No changes"),
    ("node-renamed", 2, "`nodeName` of `192.168.1.11` cannot change", r"\*\*No changes"),
    ("another-zone-in-own-subnets", 3, "(?s)left in `us-east-1a`.*(replace NodeGroup.*){2}", ALL_CLEAR),
    ("one-more-pool", 0, r"(?s)\A.*Your edit.*l40s.*destroyed.*Cost a month.*<details>", r"(.*\n){150}"),
    ("kubeflow-off --json", 0, r'"restart",\s+"message": "Turns off Kubeflow', '"kind": "data"'),
    ("unmarked-secrets", 0, "adminPassword", r"CAN\d"),
    ("unmarked-secrets --json", 0, "adminPassword", r"CAN\d"),
]


@pytest.mark.parametrize(("case", "code", "says", "never"), CASES, ids=[case[0] for case in CASES])
def test_a_pair(case, code, says, never):
    name, *flags = case.split()
    old, new = (str(Path(__file__).parent / "edits" / f"{name}.{side}.yaml") for side in ("old", "new"))
    result = in_process("plan", new, "--against", old, *flags)
    output = result.stdout + result.stderr
    assert result.returncode == code, output
    assert re.search(says, output) and not re.search(never, output), output
    assert flags or re.search(r"\A(.*\n){0,40}\| GPUs", output)
