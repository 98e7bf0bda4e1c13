"""The full platform on a sandbox, against the same releases installed one after another."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpuyard.components.helm.charts import helm
from gpuyard.components.machine.programs import program
from gpuyard.components.sandbox import nodes
from gpuyard.config import parse
from gpuyard.config.pins.programs import HELM
from support.clusters import running_sandbox
from support.engine import Project
from support.paths import full_mirror
from support.stacks import RELEASE

from .measuring import Figure, faster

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
        start = time.perf_counter()
        project.up()
        ours = time.perf_counter() - start
        state = json.loads(
            project.local.pulumi("stack", "export", "--show-secrets", capture_output=True).stdout
        )
    finally:
        project.local.remove()
    resources = _revealed(state["deployment"]["resources"])
    count = sum(resource["type"] == RELEASE for resource in resources)
    baseline = _one_after_another(resources, project.folder, scratch / "sandbox")
    yield faster(f"Installing the full platform ({count} releases)", ours, baseline, 2)


def _one_after_another(resources: list[dict[str, Any]], project_dir: Path, folder: Path) -> float:
    """The state lists each resource after those that it waits for. Only the time in Helm is counted."""
    pools, seconds = parse(STACK).layout, 0.0
    # Helm 3's wait, as in the provider. Helm 4's own waits for metrics-server's API, which no pod serves.
    wait = "--wait" if helm("version", "--short").startswith("v3") else "--wait=legacy"
    with running_sandbox(folder, pools) as plane:
        plane.set_nodes(nodes.describe(pools, POD_START_SECONDS))
        for resource in resources:
            inputs = resource.get("inputs", {})
            if resource["type"] == "kubernetes:core/v1:Namespace":
                plane.kube().apply(f"/api/v1/namespaces/{inputs['metadata']['name']}", inputs)
            elif resource["type"] == RELEASE:
                command = [program(HELM), "install", inputs["name"], inputs["chart"], wait, "--values=-"]
                command += [f"--namespace={inputs['namespace']}", f"--kubeconfig={plane.kubeconfig_path}"]
                start = time.perf_counter()
                values = json.dumps(inputs.get("values") or {})
                subprocess.run(
                    command, input=values, text=True, cwd=project_dir, stdout=subprocess.DEVNULL, check=True
                )
                seconds += time.perf_counter() - start
    return seconds


def _revealed(value: Any) -> Any:
    if isinstance(value, dict):
        if "plaintext" in value:
            return _revealed(json.loads(value["plaintext"]))
        return {key: _revealed(item) for key, item in value.items()}
    return [_revealed(item) for item in value] if isinstance(value, list) else value
