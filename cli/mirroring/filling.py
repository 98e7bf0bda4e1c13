"""Fill a folder with charts, hosts' downloads and the list of images. Each part yields what failed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import chdir
from pathlib import Path

import requests
import yaml

from ...components import mode
from ...components.addon import Addon
from ...components.artifacts import Download
from ...components.helm.charts import ChartSource, archive_name, pull
from ...components.images import images_of
from ...components.preflight import Needs
from ...config import Stack
from ...config.pins.charts import Chart
from ...config.problems import Failure

DOWNLOAD_SECONDS = 60
IMAGES, HAULER = "images.txt", "hauler.yaml"


def charts(wanted: Iterable[Chart], origin: ChartSource, folder: Path) -> Iterator[str]:
    lacking = sorted((c for c in wanted if not (c.is_folder or (folder / archive_name(c)).exists())), key=str)
    missing = origin.unavailable(lacking)
    yield from (f"{chart}: {reason}" for chart, reason in missing.items())
    lacking = [chart for chart in lacking if chart not in missing]
    for step, chart in enumerate(lacking, 1):
        print(f"[{step}/{len(lacking)}] {chart}", flush=True)
        try:
            pull(origin.locate(chart), folder / archive_name(chart))
        except Failure as failure:
            yield f"{chart}: {failure}"


def sources(kinds: Iterable[type[Addon]], stack: Stack | None, folder: Path) -> Iterator[str]:
    for kind in kinds:
        try:
            for file in kind.fill_mirror(stack, folder):
                print(file.name, flush=True)
        except Failure as failure:
            yield str(failure)


def downloads(needs: Needs, folder: Path) -> Iterator[str]:
    """Files are fetched. A package repository is only named, for a tool that copies those."""
    for download in (each for each in needs.artifacts if isinstance(each, Download)):
        if download.path is None:
            print(f"Copy the package repository {download.url} yourself, for gpuyard:{download.key}.")
            continue
        place = Path("downloads", download.key.rpartition(".")[2])
        print(f"{place / download.path}: serve {place} at gpuyard:{download.key}.", flush=True)
        try:
            _fetch(download.url, folder / place / download.path)
        except Failure as failure:
            yield f"{download.url}: {failure}"


def _fetch(url: str, file: Path) -> None:
    if file.exists():
        return
    if mode.offline():
        raise Failure("GPUYARD_OFFLINE is set")
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f"{file.name}.partial")
    try:
        with requests.get(url, stream=True, timeout=DOWNLOAD_SECONDS) as answer, partial.open("wb") as sink:
            answer.raise_for_status()
            sink.writelines(answer.iter_content(1 << 20))
    except requests.RequestException as error:
        raise Failure(str(error)) from None
    partial.replace(file)


def image_lists(stack: Stack, project: Path, folder: Path) -> Iterator[str]:
    """One list for any tool, and a manifest for Hauler."""
    from_folder = stack.model_copy(update={"mirror": str(folder.absolute())})
    with chdir(project):
        found = images_of(from_folder)
    if found.failures:
        yield from found.failures
        return
    (folder / IMAGES).write_text("".join(f"{name}\n" for name in found.names))
    spec = {"images": [{"name": name} for name in found.names]}
    kind = {"apiVersion": "content.hauler.cattle.io/v1", "kind": "Images", "metadata": {"name": "gpuyard"}}
    (folder / HAULER).write_text(yaml.safe_dump(kind | {"spec": spec}))
    print(f"{IMAGES} and {HAULER} name {len(found.names)} images. Copy those to your registry.")
    for sentence in (*found.unlisted, *_collisions(found.names)):
        print(f"  {sentence}")


def _collisions(names: list[str]) -> Iterator[str]:
    """A mirror of every registry stores an image by its path alone."""
    by_path = defaultdict(list)
    for name in names:
        by_path[name.partition("/")[2]].append(name)
    for alike in (alike for alike in by_path.values() if len(alike) > 1):
        yield f"{' and '.join(alike)} would share one name there. Give one registry a mirror of its own."
