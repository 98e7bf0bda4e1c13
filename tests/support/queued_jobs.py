"""Teams' jobs, as members submit them and as their queue treats them. A `world` has an admin's `kube`."""

import pytest

from gpuyard.components.addons.teams.status import queue_status
from gpuyard.components.kube import KubeError, wait_for

from .clusters import pool_of

PATIENCE = 300
GPU = "nvidia.com/gpu"


def eventually(probe):
    return wait_for(probe, PATIENCE)


def jobs(team):
    return f"/apis/batch/v1/namespaces/team-{team}/jobs"


def pods(team):
    return f"/api/v1/namespaces/team-{team}/pods"


def pod(name, gpus, pool=None, **metadata):
    """As a user writes it: with no queue label and no toleration."""
    container = {"name": "main", "image": "x", "resources": {"limits": {GPU: gpus}}}
    spec = {
        "restartPolicy": "Never",
        "containers": [container],
        "nodeSelector": pool and {"gpuyard.io/pool": pool},
    }
    return {"metadata": {"name": name, "labels": {"test": name}, **metadata}, "spec": spec}


def submit(member, team, name, count, gpus, pool="big", priority=None):
    labels = {"kueue.x-k8s.io/priority-class": priority} if priority else {}
    spec = {"parallelism": count, "completions": count, "template": pod(name, gpus, pool)}
    return member.create(jobs(team), {"metadata": {"name": name, "labels": labels}, "spec": spec})


def pods_of(world, name):
    return world.kube.items("/api/v1/pods", labelSelector=f"test={name}")


def placed(world, name):
    return [pool_of(world.kube, each) for each in pods_of(world, name) if each["spec"].get("nodeName")]


def starts(world, name, count):
    return eventually(lambda: len(placed(world, name)) == count)


def status(kube, team):
    return queue_status(kube, team)[1][0]


def holds(world, team, gpus):
    """The team's line for the pool `big`, once it counts this many GPUs."""
    return eventually(lambda: (big := status(world.kube, team)["shares"][0])["used"] == gpus and big)


def waits(world, team, name, words):
    """Whether Kueue has turned the job down for this reason, and it has no pod."""

    def reasons():
        return [job["reason"] for job in status(world.kube, team)["waiting"] if job["job"] == f"Job/{name}"]

    assert eventually(lambda: any(words in reason for reason in reasons())), reasons()
    return eventually(lambda: not pods_of(world, name))


def refusal(action, *args):
    with pytest.raises(KubeError) as raised:
        action(*args)
    assert raised.value.status in (401, 403), raised.value
    return str(raised.value)
