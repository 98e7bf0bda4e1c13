"""Container images, and Debian's docker-registry serving them on the test hosts' network."""

import hashlib
import json
import os
import re
import subprocess
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from gpuyard.components.kube import wait_for
from gpuyard.components.machine.places import cache_dir

from ..hosts import LAB_ADDRESS

ADDRESS = f"{LAB_ADDRESS}:5000"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_OCI = "application/vnd.oci.image"


@dataclass(frozen=True)
class Image:
    """`config` is in the OCI image format's own words: Entrypoint, Cmd, User, WorkingDir."""

    layers: list[Path]
    config: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)


def layer(files, *, without=None, owner=0):
    """A cached tar of {path in the image: file or folder}, named by its digest. `without` is a regex."""
    stamps = [(name, str(path), path.stat().st_mtime_ns) for name, path in files.items()]
    folder = cache_dir() / "tests/layers"
    link = folder / f"{hashlib.sha256(repr((stamps, without, owner)).encode()).hexdigest()[:16]}.tar"

    def keep(entry):
        entry.uid, entry.gid, entry.uname, entry.gname = owner, owner, "", ""
        return None if without and re.search(without, entry.name) else entry

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{link}.lock"):
        if not link.exists():
            partial = link.with_suffix(".partial")
            with tarfile.open(partial, "w") as archive:
                for name, path in files.items():
                    archive.add(path.resolve(), name, filter=keep)
            with partial.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()
            link.symlink_to(partial.replace(folder / digest).name)
    return link.resolve()


class Registry:
    """One mirror for every public registry. Images are written straight into its storage, by links."""

    def __init__(self, folder):
        self.folder, self.log, self.hosts = folder, folder / "log", set()
        self._storage = folder / "docker/registry/v2"

    def add(self, name, image):
        host, repository, tag = re.fullmatch(r"([^/]+)/(.+):(.+)", name).groups()
        self.hosts.add(host)
        place = self._storage / "repositories" / repository
        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
            "os": "linux",
            "config": {"Env": [f"{k}={v}" for k, v in ({"PATH": PATH} | image.env).items()], **image.config},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{file.name}" for file in image.layers]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_OCI}.manifest.v1+json",
            "config": self._store(self._document(config), "config.v1+json", place / "_layers"),
            "layers": [self._store(file, "layer.v1.tar", place / "_layers") for file in image.layers],
        }
        stored = self._store(self._document(manifest), "manifest.v1+json", place / "_manifests/revisions")
        _write(place / "_manifests/tags" / tag / "current/link", stored["digest"])

    def requested(self):
        """The full name of every image that a host has asked for by tag, whether or not it was here."""
        found = re.findall(r'"(?:HEAD|GET) /v2/(\S+)/manifests/([^:?\s]+)\?ns=(\S+) ', self.log.read_text())
        return {f"{host}/{repository}:{tag}" for repository, tag, host in found}

    @contextmanager
    def serving(self, lab, program):
        settings = {
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(self.folder)}},
            "http": {"addr": ADDRESS, "secret": "unused, since nothing is uploaded"},
        }
        _write(self.folder / "config.yml", json.dumps(settings))
        line = [
            "setpriv",
            "--pdeathsig",
            "KILL",
            *lab.network.enter,
            program,
            "serve",
            self.folder / "config.yml",
        ]
        knock = f"exec 3</dev/tcp/{ADDRESS.replace(':', '/')}"
        with self.log.open("w") as log, subprocess.Popen(line, stdout=log, stderr=log) as server:
            try:
                assert wait_for(lambda: not lab.run("bash", "-c", knock, check=False).returncode, 120)
                yield self
            finally:
                server.kill()

    def _document(self, content):
        text = json.dumps(content)
        return _write(self.folder / "documents" / hashlib.sha256(text.encode()).hexdigest(), text)

    def _store(self, file, kind, links):
        """Returns its descriptor."""
        data = self._storage / "blobs/sha256" / file.name[:2] / file.name / "data"
        if not data.exists():
            data.parent.mkdir(parents=True)
            data.symlink_to(file)
        _write(links / "sha256" / file.name / "link", f"sha256:{file.name}")
        return {"mediaType": f"{_OCI}.{kind}", "digest": f"sha256:{file.name}", "size": file.stat().st_size}


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file
