"""What Kubeflow takes up, and what its controllers and Istio make of users' objects."""

from copy import deepcopy
from functools import partial
from typing import get_args

from ....config import Stack
from ....config.addons.kubeflow import Component
from ....config.pins.kubeflow import DEMANDS
from ...footprint import Footprint, Lookup, Operator, Pods, PodSet, Workload
from ...kube import Object, manifest
from ...workloads import plain_pod, workload_of
from .layers import layers_for
from .trainer_pods import job_set, train_job

STOPPED = "kubeflow-resource-stopped"
INJECT = "sidecar.istio.io/inject"
SIDECAR = {"requests": {"cpu": "10m", "memory": "40Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}
NOT_SIMULATED = "Kubeflow's PodDefaults were not applied, and no pipeline's steps were worked out."


def footprint(stack: Stack) -> Footprint:
    settings = stack.kubeflow
    users = [user.profile for user in settings.logins.values()] if settings.has("dashboard") else []
    own = [name for layer in layers_for(settings) for name in layer.namespaces]
    return Footprint(
        namespaces=[*own, *users],
        pods=[Pods(name, DEMANDS[name]) for name in get_args(Component) if settings.has(name)],
        must_fit=("kubeflow", "components"),
        operators=OPERATORS,
        admit=partial(_inject_sidecar, users),
        not_simulated=[NOT_SIMULATED] if users else [],
    )


def _notebook(obj: Object, lookup: Lookup) -> Workload:
    stopped = STOPPED in obj["metadata"].get("annotations", {})
    template = {"metadata": {"labels": obj["metadata"].get("labels", {})}, **obj["spec"]["template"]}
    return Workload(obj, [PodSet("", deepcopy(template), 0 if stopped else 1)])


def _viewer(obj: Object, lookup: Lookup) -> Workload:
    return Workload(obj, [PodSet("", plain_pod("viewer"), 1)])


def _profile(obj: Object, lookup: Lookup) -> Workload:
    """A user's service accounts and quota: what admission reads of all that a Profile's controller makes."""
    namespace = obj["metadata"]["name"]
    objects = [
        manifest("v1", "ServiceAccount", f"default-{role}", namespace) for role in ("editor", "viewer")
    ]
    if (spec := obj["spec"].get("resourceQuotaSpec", {})).get("hard"):
        objects.append(manifest("v1", "ResourceQuota", "kf-resource-quota", namespace, spec=spec))
    return Workload(obj, objects=objects)


def _experiment(obj: Object, lookup: Lookup) -> Workload:
    """Katib runs its algorithm in one pod, beside the trials that run at one time."""
    spec = obj["spec"]
    suggestion = PodSet("suggestion", plain_pod("suggestion", {"cpu": "50m", "memory": "10Mi"}), 1)
    if not (trial := spec["trialTemplate"].get("trialSpec")):
        return Workload(obj, [suggestion], warnings=["Its trials are in a ConfigMap, and were not counted."])
    at_once = spec.get("parallelTrialCount", 3)
    workload = workload_of(trial | {"metadata": obj["metadata"]}, OPERATORS, lookup)
    for pods in workload.pod_sets:
        pods.role, pods.count = (
            f"trial-{pods.role}",
            pods.count * min(at_once, spec.get("maxTrialCount", at_once)),
        )
    return Workload(
        obj, [suggestion, *workload.pod_sets], objects=workload.objects, warnings=workload.warnings
    )


def _no_pods(obj: Object, lookup: Lookup) -> Workload:
    return Workload(obj)


def _inject_sidecar(namespaces: list[str], workload: Workload) -> None:
    for pods in workload.pod_sets if workload.obj["metadata"]["namespace"] in namespaces else ():
        metadata, spec = pods.template.get("metadata", {}), pods.template["spec"]
        choice = (metadata.get("annotations", {}) | metadata.get("labels", {})).get(INJECT)
        has_one = any(container["name"] == "istio-proxy" for container in spec["containers"])
        if choice != "false" and not has_one and not spec.get("hostNetwork"):
            spec["containers"].append({"name": "istio-proxy", "image": "istio-proxy", "resources": SIDECAR})


OPERATORS: dict[str, Operator] = {
    "jobset.x-k8s.io/JobSet": job_set,
    "kubeflow.org/Experiment": _experiment,
    "kubeflow.org/Notebook": _notebook,
    "kubeflow.org/Profile": _profile,
    "kubeflow.org/PVCViewer": _viewer,
    "tensorboard.kubeflow.org/Tensorboard": _viewer,
    "trainer.kubeflow.org/ClusterTrainingRuntime": _no_pods,
    "trainer.kubeflow.org/TrainingRuntime": _no_pods,
    "trainer.kubeflow.org/TrainJob": train_job,
}
