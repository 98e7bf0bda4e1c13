"""The pods that Kubeflow Trainer makes of a TrainJob and its runtime, by way of a JobSet."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from ....config.pools import is_gpu_resource
from ....config.problems import Failure
from ...footprint import Lookup, Workload
from ...kube import Object, manifest
from ...workloads import job_pods

STEP_LABEL = "trainer.kubeflow.org/trainjob-ancestor-step"
# The name of the job and of the container that train.
NODE = "node"
# The lists that a patch merges into, each by this key of its items. It replaces any other.
_MERGE_KEYS = {
    "volumeMounts": "mountPath",
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), "name"),
    "replicatedJobs": "name",
}


def train_job(obj: Object, lookup: Lookup) -> Workload:
    spec, runtime = obj["spec"], _runtime(obj, lookup)["spec"]
    job_set = deepcopy(runtime["template"]["spec"])
    names = [job["name"] for job in job_set["replicatedJobs"]]
    for patch in spec.get("runtimePatches", []):
        job_set = _patched(job_set, patch.get("trainingRuntimeSpec", {}).get("template", {}).get("spec", {}))
    wanted = [f"{part}-initializer" for part in spec.get("initializer", {})]
    if lacking := {*wanted, *(job["name"] for job in job_set["replicatedJobs"])} - {*names}:
        raise Failure(f"Trainer refuses it: its runtime has no job named {', '.join(sorted(lacking))}.")
    warnings = [
        warning
        for job in job_set["replicatedJobs"]
        for warning in _apply_trainer(job, spec.get("trainer", {}), runtime.get("mlPolicy"))
    ]
    workload = _of_job_set(obj, job_set)
    workload.warnings += dict.fromkeys(warnings)
    return workload


def job_set(obj: Object, lookup: Lookup) -> Workload:
    return _of_job_set(obj, obj["spec"])


def _runtime(job: Object, lookup: Lookup) -> Object:
    ref, namespace = job["spec"]["runtimeRef"], job["metadata"]["namespace"]
    kind = ref.get("kind", "ClusterTrainingRuntime")
    found = lookup(job["apiVersion"], kind, ref["name"], namespace if kind == "TrainingRuntime" else None)
    if found is None:
        raise Failure(f"There is no {kind} {ref['name']}, in the cluster or in your manifests.")
    return found


def _patched(base: Any, patch: Any, key: str = "") -> Any:
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {name: _patched(base.get(name), value, name) for name, value in patch.items()}
    if isinstance(base, list) and key in _MERGE_KEYS:
        before, after = ({item[_MERGE_KEYS[key]]: item for item in items} for items in (base, patch))
        return list(_patched(before, after).values())
    return deepcopy(patch)


def _apply_trainer(job: Object, trainer: Object, policy: Object | None) -> Iterator[str]:
    """Give one of the runtime's jobs the TrainJob's size and resources, and yield warnings."""
    trains = job["template"].get("metadata", {}).get("labels", {}).get(STEP_LABEL) == "trainer"
    mpi = (policy or {}).get("mpi")
    with_launcher = bool(mpi and mpi.get("runLauncherAsNode"))
    spec = job["template"]["spec"]
    count = policy.get("numNodes", 1) if trains and policy is not None else spec.get("parallelism", 1)
    if "numNodes" in trainer and (trains if mpi is None else job["name"] == NODE):
        count = max(trainer["numNodes"] - 1, 1) if with_launcher else trainer["numNodes"]
    spec |= {"parallelism": count, "completions": count}
    if trains:
        job["replicas"] = 1
    for container in spec["template"]["spec"]["containers"]:
        if container["name"] != NODE:
            continue
        if trains and "image" in trainer:
            container["image"] = trainer["image"]
        if trainer.get("resourcesPerNode") and (trains or (with_launcher and job["name"] == NODE)):
            if (lost := _gpus(container.get("resources", {}))) and not _gpus(trainer["resourcesPerNode"]):
                yield (
                    f"Its `resourcesPerNode` replaces all its runtime's resources, so its pods get no GPU. "
                    f"Add {' and '.join(lost)} to `resourcesPerNode.limits`."
                )
            container["resources"] = deepcopy(trainer["resourcesPerNode"])


def _gpus(resources: Object) -> list[str]:
    return sorted(filter(is_gpu_resource, {*resources.get("limits", {}), *resources.get("requests", {})}))


def _of_job_set(obj: Object, spec: Object) -> Workload:
    name, jobs = obj["metadata"]["name"], spec["replicatedJobs"]
    workload = Workload(obj, suspended=bool(obj["spec"].get("suspend")))
    awaited = {on["name"] for job in jobs for on in job.get("dependsOn", []) if on["status"] == "Complete"}
    volumes = {}
    for template in (each for policy in spec.get("volumeClaimPolicies", []) for each in policy["templates"]):
        volume = template["metadata"]["name"]
        volumes[volume] = {"name": volume, "persistentVolumeClaim": {"claimName": f"{volume}-{name}"}}
        claim = manifest("v1", "PersistentVolumeClaim", f"{volume}-{name}", obj["metadata"]["namespace"])
        workload.objects.append(claim | {"spec": template["spec"]})
    for job in jobs:
        pods = job_pods(job["name"], job["template"]["spec"], job.get("replicas", 1))
        pods.runs_first = job["name"] in awaited
        labels = pods.template.setdefault("metadata", {}).setdefault("labels", {})
        labels["jobset.sigs.k8s.io/jobset-name"] = name
        labels["jobset.sigs.k8s.io/replicatedjob-name"] = job["name"]
        pod = pods.template["spec"]
        containers = [*pod["containers"], *pod.get("initContainers", [])]
        mounted = {mount["name"] for each in containers for mount in each.get("volumeMounts", [])}
        for volume in sorted(mounted & volumes.keys()):
            pod.setdefault("volumes", []).append(volumes[volume])
        workload.pod_sets.append(pods)
    return workload
