"""The pods that an object has at one time: for Kubernetes' own kinds, and for undescribed ones."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from .footprint import Lookup, Operator, PodSet, Workload
from .kube import Object

# A sandbox's own controllers make and keep the pods of these.
NATIVE = {
    "/Pod",
    "/ReplicationController",
    *(f"apps/{kind}" for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
}


def kind_of(obj: Object) -> str:
    """`group/Kind`, as `Footprint.operators` has it."""
    return f"{obj['apiVersion'].rpartition('/')[0]}/{obj['kind']}"


def workload_of(obj: Object, operators: Mapping[str, Operator], lookup: Lookup) -> Workload:
    """The pod sets of a native kind are the object's own templates, and all others are copies."""
    kind = kind_of(obj)
    if kind in operators:
        return operators[kind](obj, lookup)
    if kind in NATIVE:
        template = obj if kind == "/Pod" else obj["spec"]["template"]
        return Workload(obj, [PodSet("", template, obj["spec"].get("replicas", 1))])
    if kind in ("batch/Job", "batch/CronJob"):
        job = obj["spec"] if kind == "batch/Job" else obj["spec"]["jobTemplate"]["spec"]
        return Workload(obj, [job_pods("", job)], suspended=bool(obj["spec"].get("suspend")))
    spec = obj.get("spec")
    if not (found := list(_templates(deepcopy(spec), "", 1))):
        return Workload(obj)
    warning = f"No add-on describes a {obj['kind']}, so its pods are a guess from its templates and counts."
    return Workload(obj, found, suspended=bool(obj["spec"].get("suspend")), warnings=[warning])


def job_pods(role: str, job: Object, jobs: int = 1) -> PodSet:
    """The pods that run side by side in `jobs` Jobs of this spec."""
    return PodSet(role, deepcopy(job["template"]), jobs * _parallelism(job))


def plain_pod(name: str, requests: Mapping[str, str] | None = None, **spec: Any) -> Object:
    """The template of a pod of which only the requests and the given fields matter."""
    container = {"name": name, "image": name, "resources": {"requests": dict(requests or {})}}
    return {"spec": {"containers": [container], **spec}}


def _parallelism(job: Object) -> int:
    wanted: int = job.get("parallelism", 1)
    return min(wanted, int(job.get("completions", wanted)))


def _templates(value: Any, role: str, copies: int) -> Iterator[PodSet]:
    """Most operators keep a `template` beside a count, as Kubernetes' own controllers do."""
    if isinstance(value, list):
        for item in value:
            yield from _templates(item, role, copies)
    if not isinstance(value, dict):
        return
    role = str(value.get("name") or value.get("groupName") or role)
    template = value.get("template")
    if isinstance(template, dict):
        copies *= int(value.get("replicas", 1)) * _parallelism(value)
        if isinstance(template.get("spec"), dict) and "containers" in template["spec"]:
            yield PodSet(role, template, copies)
            return
    for key, item in value.items():
        # A key such as `Master` is a role's name, and one such as `spec` only structure.
        yield from _templates(item, key if key[:1].isupper() else role, copies)
