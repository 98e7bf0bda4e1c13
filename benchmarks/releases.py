"""The Helm releases of a deployed stack, for Helm and helmfile to render or install alike."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpuyard.components.helm.render import objects_in
from gpuyard.components.machine.programs import program
from gpuyard.config.pins.programs import Package
from support.stacks import RELEASE

# Helm 3, as in the provider. Helm 4's wait is also for metrics-server's API, which no pod serves here.
HELM = Package("kubernetes-helm", "3.19.0", ("helm",), (3, 14), (4, 0), ("version", "--short"))
HELMFILE = Package("helmfile", "1.5.2", ("helmfile",), (1, 0))
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet")


@dataclass(frozen=True)
class Release:
    name: str
    namespace: str
    chart: Path
    values: dict[str, Any]
    # The releases that it waits for, directly or through other resources.
    needs: tuple["Release", ...]

    def render(self) -> str:
        command = [program(HELM), "template", self.name, self.chart, "--values=-", "--skip-tests"]
        command += [f"--namespace={self.namespace}", "--kube-version=1.34.0"]
        return subprocess.check_output(command, input=json.dumps(self.values), text=True)

    def pod_starts(self) -> int:
        """How many Helm waits for in turn: each hook's Job, and all of the workloads at once."""
        objects = objects_in(self.render())
        hooks = [
            (obj["metadata"].get("annotations") or {}).get("helm.sh/hook", "")
            for obj in objects
            if obj["kind"] == "Job"
        ]
        return sum(hook.count("-install") for hook in hooks) + any(o["kind"] in WORKLOADS for o in objects)


def releases_in(resources: list[dict[str, Any]], project_dir: Path) -> list[Release]:
    """A state lists each resource after those that it waits for."""
    reached: dict[str, dict[str, Release]] = {}
    found = []
    for resource in resources:
        earlier = {k: v for urn in resource.get("dependencies", []) for k, v in reached[urn].items()}
        if resource["type"] == RELEASE:
            inputs = resource["inputs"]
            chart, values = project_dir / inputs["chart"], inputs.get("values") or {}
            found.append(Release(inputs["name"], inputs["namespace"], chart, values, (*earlier.values(),)))
            earlier = {resource["urn"]: found[-1]}
        reached[resource["urn"]] = earlier
    return found


def longest_chain(releases: list[Release]) -> int:
    """The most pod starts that must follow one another."""
    starts: dict[str, int] = {}
    for release in releases:
        before = max((starts[other.name] for other in release.needs), default=0)
        starts[release.name] = before + release.pod_starts()
    return max(starts.values())


def helmfile_sync(releases: list[Release], folder: Path, kubeconfig: Path) -> list[str | Path]:
    """Write the helmfile, and return the command that installs it."""
    listed = []
    for release in releases:
        # In a file of their own, helmfile does not take their braces for a template.
        values = folder / f"{release.name}.yaml"
        values.write_text(json.dumps(release.values))
        listed.append(
            {
                "name": release.name,
                "namespace": release.namespace,
                "chart": str(release.chart),
                "values": [str(values)],
                "needs": [f"{other.namespace}/{other.name}" for other in release.needs],
            }
        )
    defaults = {"wait": True, "timeout": 900, "createNamespace": False}
    (folder / "helmfile.yaml").write_text(yaml.safe_dump({"helmDefaults": defaults, "releases": listed}))
    options = [
        f"--file={folder}/helmfile.yaml",
        f"--helm-binary={program(HELM)}",
        f"--kubeconfig={kubeconfig}",
    ]
    return [program(HELMFILE), *options, "sync", "--skip-deps"]
