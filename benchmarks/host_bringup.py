"""One k3s server and eight workers on test hosts: side by side, and the same scripts one after another."""

import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from support.engine import Project
from support.hosts import Lab
from support.hosts_site import Site

WORKERS = 8
# Stands for the download of k3s, which is all that a host without a GPU fetches.
DOWNLOAD_SECONDS = 20


def measure() -> tuple[float, float]:
    """Seconds for `up`, and for `up --parallel 1`. Each has fresh hosts, whose boot is not counted."""
    return _bring_up(), _bring_up("--parallel", "1")


def _bring_up(*options: str) -> float:
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.dict(os.environ, GPUYARD_STATE=f"{scratch}/state", GPUYARD_OFFLINE="true"),
        Lab(Path(scratch), DOWNLOAD_SECONDS) as lab,
    ):
        hosts = [lab.boot(f"host-{number}", wait=False) for number in range(WORKERS + 1)]
        server, *workers = [host.wait().entry for host in hosts]
        pools = {"control": {"role": "server", "hosts": [server]}, "cpu": {"hosts": workers}}
        project = Site(lab, Project(Path(scratch, "project")), "k3s", **pools).save()
        start = time.monotonic()
        project.up(*options)
        return time.monotonic() - start
