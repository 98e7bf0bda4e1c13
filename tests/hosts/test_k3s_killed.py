"""A first `up` that is cut off again and again."""

import random

import pytest

from support.hosts import AMPERE, Lab
from support.hosts_site import Site, taints
from support.processes import kill_at

pytestmark = [pytest.mark.engine, pytest.mark.hosts]


def test_an_up_that_is_killed_ten_times_is_finished_by_the_next(project, tmp_path):
    with Lab(tmp_path) as lab:
        server, worker = lab.boot("server"), lab.boot("worker", gpus=[AMPERE], driver=True)
        pools = {
            "control": {"role": "server", "hosts": [server.entry]},
            "a100": {"gpu": {"count": 1}, "hosts": [worker.entry]},
        }
        site = Site(lab, project, "k3s", **pools)
        local, seeded = site.save().local, random.Random(3)
        up = [
            "pulumi",
            "up",
            "--yes",
            "--skip-preview",
            "--stack",
            local.name,
            "--config-file",
            local.config_file,
        ]
        marks = (" created (", "-prepare creating", "-install creating")
        for _ in range(10):
            # A fast machine may finish before the tenth kill.
            while not kill_at(up, marks, seeded.randint(1, 3), cwd=project.folder, env=local.env):
                assert project.changes() == []
                project.destroy()
            local.recover()
        site.up()
        assert site.ready() == {"server", "worker"}
        assert taints(site.kubectl.nodes()["worker"]) == {"nvidia.com/gpu=present:NoSchedule"}
        assert project.changes() == []
