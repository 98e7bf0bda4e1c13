"""One k3s server and eight workers on test hosts."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

from support.engine import Project
from support.hosts import Lab
from support.hosts_site import Site

from .measuring import timed

WORKERS = 8
# Stands for the download of k3s, which is all that a host without a GPU fetches.
DOWNLOAD_SECONDS = 20


def measure() -> float:
    """Seconds for `pulumi up` with its default flags. The hosts' boot is not counted."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.dict(os.environ, GPUYARD_STATE=f"{scratch}/state", GPUYARD_OFFLINE="true"),
        Lab(Path(scratch), DOWNLOAD_SECONDS) as lab,
    ):
        hosts = [lab.boot(f"host-{number}", wait=False) for number in range(WORKERS + 1)]
        server, *workers = [host.wait().entry for host in hosts]
        pools = {"control": {"role": "server", "hosts": [server]}, "cpu": {"hosts": workers}}
        project = Site(lab, Project(Path(scratch, "project")), "k3s", **pools).save()
        return timed(project.up)
