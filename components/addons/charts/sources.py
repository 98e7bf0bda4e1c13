"""Whether each of the user's charts is where the stack says, and what a folder holds."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from ....config import Problem, Stack
from ....config.addons.charts import UserChart
from ....config.problems import Failure
from ...helm.charts import ChartSource, version_in
from ...helm.render import local_copy


def problems(stack: Stack, charts: ChartSource) -> Iterator[Problem]:
    """A misspelt name or version would otherwise fail only once the cluster is made."""
    unreachable = charts.unavailable(chart.pinned for chart in stack.charts.values())
    for name, chart in stack.charts.items():
        location = charts.locate(chart.pinned)
        if chart.is_folder:
            found = version_in(Path(location.chart))
            if found is None:
                cure = "This folder has no Chart.yaml with a version. Paths start at the project's folder."
                yield Problem(("charts", name, "chart"), cure)
            elif chart.version not in (None, found):
                yield Problem(("charts", name, "version"), f"The folder has {found}. Give that, or none.")
        elif chart.pinned not in unreachable and not location.is_local:
            try:
                local_copy(location, download=True)
            except Failure as failure:
                yield Problem(("charts", name), f"{failure} Check its `chart` and `version`.")


def fingerprint(chart: UserChart) -> str | None:
    """A digest of a folder's files. Pulumi compares a chart's path and version, and would miss an edit."""
    folder = Path(chart.chart).expanduser()
    if not (chart.is_folder and folder.is_dir()):
        return None
    digest = hashlib.sha256()
    for file in sorted(folder.rglob("*")):
        parts = file.relative_to(folder).parts
        if file.is_file() and not any(part.startswith(".") for part in parts):
            # Git gives Windows other line ends.
            digest.update(repr((parts, file.read_bytes().replace(b"\r\n", b"\n"))).encode())
    return f"Files {digest.hexdigest()[:12]}"
