"""The pods that an object would have at one time, where nothing on a sandbox would make or keep them.

No operator runs there, and a Job's pods finish at once, so they would fit by taking turns.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ...components.kube import Object
from ...config.problems import Failure

# The real controllers make the pods of these, and the pods stay.
NATIVE = {"DaemonSet", "Deployment", "Pod", "ReplicaSet", "ReplicationController", "StatefulSet"}
# What KubeRay gives the autoscaler beside the head, unless told otherwise.
_AUTOSCALER = {"requests": {"cpu": "500m", "memory": "512Mi"}}
_PLACEMENT = ("nodeSelector", "tolerations", "affinity", "priorityClassName")


@dataclass(frozen=True)
class Crew:
    """Pods that are all alike."""

    role: str
    template: Object
    count: int


def crews(obj: Object, runtime_of: Callable[[Object], Object]) -> list[Crew]:
    """`runtime_of` gives the Trainer runtime that a TrainJob names."""
    kind, spec = obj["kind"], deepcopy(obj.get("spec"))
    if kind in NATIVE or kind.endswith("Runtime") or not isinstance(spec, dict):
        return []
    if kind == "TrainJob":
        return _trainers(spec, runtime_of(obj))
    if kind in ("Prometheus", "Alertmanager"):
        container = {"name": "main", "image": kind.lower(), "resources": spec.get("resources", {})}
        pod = {"containers": [container], **{key: spec[key] for key in _PLACEMENT if key in spec}}
        return [Crew(kind.lower(), {"spec": pod}, spec.get("replicas", 1))]
    return list(_find(spec, "", 1))


def _find(value: Any, role: str, copies: int) -> Iterator[Crew]:
    """Jobs, Ray's kinds, JobSets, notebooks and the older training jobs all keep a `template` by a count."""
    if isinstance(value, list):
        for item in value:
            yield from _find(item, role, copies)
    if not isinstance(value, dict):
        return
    role = str(value.get("name") or value.get("groupName") or role)
    if value.get("enableInTreeAutoscaling"):
        _add_autoscaler(value)
    if _is_pod_template(value.get("template")):
        yield Crew(role, value["template"], copies * _count(value))
        return
    for key, item in value.items():
        # A key such as `Master` is a role's name, and one such as `spec` only structure.
        named = "head" if key == "headGroupSpec" else key if key[:1].isupper() else role
        yield from _find(item, named, copies * (_count(value) if key == "template" else 1))


def _is_pod_template(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("spec"), dict) and "containers" in value["spec"]


def _count(holder: Object) -> int:
    """At least one, since a group that starts empty is there to grow."""
    at_once = min(holder.get("parallelism") or 1, holder.get("completions") or holder.get("parallelism") or 1)
    replicas = max(holder.get("replicas") or 1, holder.get("minReplicas") or 1)
    return int(at_once * replicas * (holder.get("numOfHosts") or 1))


def _add_autoscaler(cluster: Object) -> None:
    containers = cluster["headGroupSpec"]["template"]["spec"]["containers"]
    resources = (cluster.get("autoscalerOptions") or {}).get("resources") or _AUTOSCALER
    containers.append({"name": "autoscaler", "image": containers[0]["image"], "resources": resources})


def _trainers(job: Object, runtime: Object) -> list[Crew]:
    trainer = job.get("trainer") or {}
    found = [crew for crew in _find(runtime["spec"]["template"], "", 1) if crew.role == "node"]
    if not found:
        raise Failure("Its runtime has no job named `node`, so its pods cannot be worked out.")
    for crew in found:
        pod = crew.template["spec"]
        if "resourcesPerNode" in trainer:
            pod["containers"][0]["resources"] = trainer["resourcesPerNode"]
        pod |= dict(_placement_in([job.get("runtimePatches"), job.get("podTemplateOverrides")]))
    count = trainer.get("numNodes") or runtime["spec"].get("mlPolicy", {}).get("numNodes") or 1
    return [Crew(crew.role, crew.template, count) for crew in found]


def _placement_in(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list):
        for item in value:
            yield from _placement_in(item)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from [(key, item)] if key in _PLACEMENT else _placement_in(item)
