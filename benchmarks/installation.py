"""The full platform on a sandbox: its install against helmfile's, and an `up` that changes nothing."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from gpuyard.cli.pulumi_run import PARALLEL
from gpuyard.components.sandbox import nodes
from gpuyard.config import parse
from support.clusters import running_sandbox
from support.engine import Project
from support.paths import full_mirror

from .measuring import ROUNDS, Figure, at_most, faster, sample, timed
from .releases import Release, helmfile_sync, longest_chain, releases_in

POD_START_SECONDS = 20

STACK = {
    "cluster": {"target": "sandbox", "podStartSeconds": POD_START_SECONDS},
    "pools": {"cpu": {"count": 2, "cpus": 16, "memoryGiB": 64}, "l4": {"count": 1, "gpu": {"count": 1}}},
    "gpu": {"stack": "operator"},
    "ray": {"enabled": True},
    "dashboard": {"enabled": True},
    "monitoring": {"enabled": True},
    "kubeflow": {"enabled": True, "users": ["ml@example.com"]},
}


def platform(scratch: Path) -> Iterator[Figure]:
    project = Project(scratch / "project").configure(STACK | {"mirror": str(full_mirror("*").absolute())})
    try:
        # It renders Kubeflow's charts, which both sides then install.
        project.run("preview")
        ours = timed(lambda: project.up(PARALLEL))
        exported = project.local.pulumi("stack", "export", "--show-secrets", capture_output=True).stdout
        resources = _revealed(json.loads(exported)["deployment"]["resources"])
        releases = releases_in(resources, project.folder)
        chain = longest_chain(releases) * POD_START_SECONDS
        rounds = [
            (timed(lambda: project.up(PARALLEL)), timed(lambda: [each.render() for each in releases]))
            for _ in range(ROUNDS)
        ]
    finally:
        project.local.remove()
    peer = _by_helmfile(resources, releases, scratch)
    yield faster(
        f"Installing the full platform ({len(releases)} releases), against helmfile", ours, peer, 1.6
    )
    yield at_most("The same, against its longest chain of pod starts", ours, chain, "s", 1.5)
    unchanged, rendering = map(median, zip(*rounds, strict=True))
    yield at_most("An unchanged `up` of it, against rendering its charts", unchanged, rendering, "s", 2)


def _by_helmfile(resources: list[dict[str, Any]], releases: list[Release], scratch: Path) -> float:
    """Only the time in helmfile counts."""
    pools = parse(STACK).layout
    with running_sandbox(scratch / "sandbox", pools) as plane:
        plane.set_nodes(nodes.describe(pools, POD_START_SECONDS))
        for inputs in (
            each["inputs"] for each in resources if each["type"] == "kubernetes:core/v1:Namespace"
        ):
            plane.kube().apply(f"/api/v1/namespaces/{inputs['metadata']['name']}", inputs)
        return sample(helmfile_sync(releases, scratch, plane.kubeconfig_path)).seconds


def _revealed(value: Any) -> Any:
    if isinstance(value, dict):
        if "plaintext" in value:
            return _revealed(json.loads(value["plaintext"]))
        return {key: _revealed(item) for key, item in value.items()}
    return [_revealed(item) for item in value] if isinstance(value, list) else value
