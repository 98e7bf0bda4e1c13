"""Modules that have moved since a release. Importing the old path gives the module at its new one."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "cli.forwarding": "components.kube.forwarding",
    "cli.interrupts": "components.machine.interrupts",
    "cli.rehearsal.casting": "cli.rehearsal.submission",
    "cli.rehearsal.script": "cli.rehearsal.inputs",
    "cli.rehearsal.seating": "cli.rehearsal.placements",
    "cli.rehearsal.stage": "cli.rehearsal.project",
    "cli.rehearsal.workloads": "components.workloads",
    "cli.report.changes": "components.changes.diff",
    "cli.report.edits": "components.changes.edits",
    "cli.report.forcing": "components.changes.forcing",
    "cli.report.hazards": "components.changes.hazards",
    "cli.report.offline": "components.changes.offline",
    "cli.report.paths": "components.changes.paths",
    "cli.report.preview": "components.changes.preview",
    "cli.report.rules": "components.changes.verdict",
    "cli.report.words": "components.changes.words",
    "cli.verification.cluster": "components.health.cluster_checks",
    "cli.verification.kubeflow": "components.addons.kubeflow.checks",
    "cli.verification.pools": "components.health.pool_checks",
    "cli.verification.ray": "components.addons.ray.checks",
    "cli.verification.web": "components.kube.forwarding",
    "components.charts": "components.helm.charts",
    "components.hosts.distribution": "components.clusters.distribution",
    "components.hosts.fleet": "components.hosts.cluster",
    "components.hosts.member": "components.hosts.host",
    "components.kubeconfigs": "components.kube.kubeconfigs",
    "components.releases": "components.helm.releases",
    "components.sandbox.simulator.fleet": "components.sandbox.simulator.autoscaler",
    "config.addons.kubeflow_room": "components.capacity",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        return ModuleSpec(fullname, self) if package == "gpuyard" and name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(f"gpuyard.{MOVED[module.__name__.partition('.')[2]]}")


sys.meta_path.append(MovedModules())
