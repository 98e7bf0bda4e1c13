"""Run kustomize on upstream's folders, once for each machine."""

import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import yaml

from ....config.pins.kubeflow import Source
from ....config.pins.programs import KUSTOMIZE
from ....config.problems import Failure
from ...helm.charts import ChartSource
from ...kube import Object
from ...machine.places import cache_dir, write_private
from . import sources


@dataclass(frozen=True)
class Remote:
    """An address in one of upstream's kustomizations, and the verified folder that takes its place."""

    file: str
    address: str
    source: Source
    folder: str


@dataclass(frozen=True)
class Build:
    source: Source
    path: str
    remotes: tuple[Remote, ...] = ()

    @property
    def cached(self) -> Path:
        """Named for all that decides its content, so that it is never stale."""
        key = hashlib.sha256(repr((self, KUSTOMIZE.oldest)).encode()).hexdigest()[:24]
        return cache_dir() / "kubeflow" / f"{key}.json"

    def objects(self) -> list[Object]:
        """A fresh copy of what `prepare` rendered."""
        objects: list[Object] = json.loads(self.cached.read_bytes())
        return objects


def sources_of(builds: Iterable[Build]) -> list[Source]:
    found = {source for build in builds for source in (build.source, *(r.source for r in build.remotes))}
    return sorted(found, key=lambda source: source.name)


def prepare(builds: Iterable[Build], charts: ChartSource) -> None:
    """Render the builds that the cache lacks. With none lacking, no source is read and no program runs."""
    wanted = list(dict.fromkeys(builds))
    if charts.folder is not None:
        # An incomplete mirror must show on the machine that made it, not first on the one with a cold cache.
        for source in sources_of(wanted):
            sources.in_mirror(source, charts.folder)
    if not (due := [build for build in wanted if not build.cached.exists()]):
        return
    from ...machine.programs import program

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as threads:
        root = Path(scratch)
        list(threads.map(lambda source: _unpack(source, charts, root), sources_of(due)))
        for build in due:
            _localise(build, root)
        kustomize = program(KUSTOMIZE)
        list(threads.map(lambda build: _render(build, root, kustomize), due))


def _unpack(source: Source, charts: ChartSource, root: Path) -> None:
    for path, content in sources.fetch(source, charts).items():
        file = root / source.name / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)


def _localise(build: Build, root: Path) -> None:
    for remote in build.remotes:
        file = root / build.source.name / remote.file
        text = file.read_text() if file.is_file() else ""
        if remote.address not in text:
            raise Failure(f"{remote.file} of {build.source.repository} does not name {remote.address}.")
        local = os.path.relpath(root / remote.source.name / remote.folder, file.parent)
        file.write_text(text.replace(remote.address, local))


def _render(build: Build, root: Path, kustomize: Path) -> None:
    # With no git on PATH, a remote base that is not in `remotes` fails instead of being fetched unverified.
    result = subprocess.run(
        [kustomize, "build", build.path],
        cwd=root / build.source.name,
        env={"PATH": ""},
        capture_output=True,
        check=False,
    )
    if result.returncode:
        raise Failure(f"kustomize could not build {build.path}: {result.stderr.decode().strip()}")
    objects = [obj for obj in yaml.load_all(result.stdout, yaml.CSafeLoader) if obj]
    build.cached.parent.mkdir(parents=True, exist_ok=True)
    write_private(build.cached, json.dumps(objects))
