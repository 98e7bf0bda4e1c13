"""Where each chart comes from: its publisher, or the stack's mirror."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from ...config.pins.charts import Chart
from ...config.pins.programs import HELM
from ...config.problems import Failure
from .. import mode

PROBE_SECONDS = 10


@dataclass(frozen=True)
class Location:
    """A chart as Helm names it: a path, an OCI address, or a name in a repository."""

    chart: str
    version: str
    repository: str | None = None

    @property
    def is_local(self) -> bool:
        return self.repository is None and not self.chart.startswith("oci://")


@dataclass
class ChartSource:
    mirror: str | None = None
    left_out: set[Chart] = field(default_factory=set)
    # True under `gpuyard plan`: every chart is taken to be there, and in a mirror to be an archive.
    assumed: bool = field(default_factory=mode.planning)

    @property
    def folder(self) -> Path | None:
        """The mirror, when it is a folder. A relative one stays so, to be the same on every machine."""
        return Path(self.mirror).expanduser() if self.mirror and "://" not in self.mirror else None

    def locate(self, chart: Chart) -> Location:
        if chart.is_folder:
            folder = os.path.expanduser(f"{chart.repository}/{chart.name}")  # noqa: PTH111
            return Location(os.path.join(mode.rehearsed_project(), folder), chart.version)  # noqa: PTH118
        if self.folder is not None:
            path = self._in_folder(chart) or self.folder / archive_name(chart)
            return Location(str(path) if path.is_absolute() else f"./{path}", chart.version)
        repository = self.mirror or chart.repository
        if repository.startswith("oci://"):
            return Location(f"{repository}/{chart.name}", chart.version)
        return Location(chart.name, chart.version, repository)

    def unavailable(self, charts: Iterable[Chart]) -> dict[Chart, str]:
        """The charts that are not available, each with the reason."""
        wanted = sorted({chart for chart in charts if not chart.is_folder}, key=str)
        if self.assumed:
            return {}
        if self.folder is not None:
            return {
                chart: f"{self.mirror} has no {archive_name(chart)}"
                for chart in wanted
                if not self._in_folder(chart)
            }
        if mode.offline() and not self.mirror:
            return dict.fromkeys(wanted, "GPUYARD_OFFLINE is set")
        repositories = {chart: self.mirror or chart.repository for chart in wanted}
        distinct = set(repositories.values())
        with ThreadPoolExecutor(16) as threads:
            answers = dict(zip(distinct, threads.map(_answers, distinct), strict=True))
        return {chart: f"{url} does not answer" for chart, url in repositories.items() if not answers[url]}

    def _in_folder(self, chart: Chart) -> Path | None:
        assert self.folder is not None
        if self.assumed:
            return None
        if (archive := self.folder / archive_name(chart)).is_file():
            return archive
        for unpacked in (self.folder / f"{chart.name}-{chart.version}", self.folder / chart.name):
            if version_in(unpacked) == chart.version:
                return unpacked
        return None


def version_in(folder: Path) -> str | None:
    """The version of the chart in a folder, or None if it holds none."""
    try:
        return str(yaml.load((folder / "Chart.yaml").read_bytes(), yaml.CBaseLoader)["version"])
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return None


def archive_name(chart: Chart) -> str:
    return f"{chart.name}-{chart.version}.tgz"


def helm(*args: str) -> str:
    from ..machine.programs import program

    result = subprocess.run([program(HELM), *args], capture_output=True, text=True, timeout=600, check=False)
    if result.returncode:
        raise Failure(f"`helm {' '.join(args)}` failed: {result.stderr.strip()}")
    return result.stdout


def helm_args(location: Location) -> list[str]:
    if location.is_local:
        return [location.chart]
    repository = ["--repo", location.repository] if location.repository else []
    return [location.chart, "--version", location.version, *repository]


def pull(location: Location, archive: Path) -> None:
    """Download a chart, whole or not at all."""
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        helm("pull", *helm_args(location), "--destination", scratch)
        next(Path(scratch).iterdir()).replace(archive)


def _answers(repository: str) -> bool:
    """Whether the source is there at all. Whether it has the chart is for Helm to find out."""
    import requests

    if repository.startswith("oci://"):
        url, good = f"https://{repository.split('/')[2]}/v2/", (200, 401)
    else:
        url, good = f"{repository}/index.yaml", (200, 200)
    try:
        with requests.get(url, stream=True, timeout=PROBE_SECONDS) as response:
            return response.status_code in good
    except requests.RequestException:
        return False
