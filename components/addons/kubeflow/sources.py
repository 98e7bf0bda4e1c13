"""Upstream's files, from the mirror or from GitHub, checked against the pinned digest."""

import gzip
import hashlib
import io
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from ....config.pins.kubeflow import Source
from ....config.problems import Failure
from ... import mode
from ...helm.charts import ChartSource

Files = Mapping[str, bytes]

SILENCE_SECONDS = 20


class Unreachable(Failure):
    """A source is not there. One that is there and wrong is a plain `Failure`."""


def digest(files: Files) -> str:
    """The SHA-256 of what `sha256sum` prints for the files, in the order of their paths."""
    lines = (f"{hashlib.sha256(files[path]).hexdigest()}  {path}\n" for path in sorted(files))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def in_mirror(source: Source, folder: Path) -> Path:
    if not (folder / source.archive).is_file():
        raise Unreachable(f"{folder} has no {source.archive}")
    return folder / source.archive


def fetch(source: Source, charts: ChartSource) -> Files:
    """The files of the source's folders, by their paths in the repository."""
    if charts.folder is not None:
        archive = in_mirror(source, charts.folder)
        with archive.open("rb") as stream:
            return _verified(source, stream, str(archive))
    if charts.mirror and not charts.mirror.startswith("oci://"):
        return _download(source, f"{charts.mirror}/{source.archive}")
    if mode.offline():
        raise Unreachable("GPUYARD_OFFLINE is set")
    return _download(source, source.url)


def pack(source: Source, files: Files, archive: Path) -> None:
    """Write the files in the layout of GitHub's archives, whole or not at all."""
    partial = archive.with_suffix(".partial")
    with gzip.GzipFile(partial, "wb", mtime=0) as stream, tarfile.open(fileobj=stream, mode="w") as tar:
        for path in sorted(files):
            member = tarfile.TarInfo(f"{source.name}-{source.commit}/{path}")
            member.size = len(files[path])
            tar.addfile(member, io.BytesIO(files[path]))
    partial.replace(archive)


def _download(source: Source, url: str) -> Files:
    import requests

    try:
        response = requests.get(url, timeout=SILENCE_SECONDS)
    except requests.RequestException:
        raise Unreachable(f"{url} does not answer") from None
    if not response.ok:
        raise Unreachable(f"{url} answers with status {response.status_code}")
    return _verified(source, io.BytesIO(response.content), url)


def _verified(source: Source, stream: IO[bytes], origin: str) -> Files:
    """Nothing is written to disk before the digest has matched, so no path in the archive can do harm."""
    cure = "Remove it from the mirror if it is there, and download it again."
    prefixes = tuple(f"{folder}/" for folder in source.folders)
    files = {}
    try:
        with tarfile.open(fileobj=stream, mode="r|gz") as tar:
            for member in tar:
                path = member.name.partition("/")[2]
                if member.isfile() and path.startswith(prefixes) and (file := tar.extractfile(member)):
                    files[path] = file.read()
    except tarfile.TarError as error:
        raise Failure(f"{origin} is not a whole archive ({error}). {cure}") from None
    if (found := digest(files)) != source.digest:
        raise Failure(
            f"{origin} does not hold {source.repository} at {source.commit[:12]}: "
            f"its digest is {found}, and {source.digest} is pinned. {cure}"
        )
    return files
