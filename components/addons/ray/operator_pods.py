"""The pods that KubeRay makes of its four kinds, and the usual reasons why it makes none."""

from collections.abc import Collection, Iterator
from copy import deepcopy
from functools import partial

from ....config.problems import Failure
from ...footprint import Lookup, Operator, PodSet, Workload
from ...kube import Object

WORKERS = "Ray workers"
MOST_REPLICAS = 2**31 - 1

# The longest name of each kind: KubeRay derives longer names from it.
_NAME_LENGTHS = {"RayCluster": 53, "RayJob": 47, "RayService": 47, "RayCronJob": 36}
# Fields of a cluster that KubeRay refuses unless a feature gate is on.
_GATED = {
    "historyServerOptions": "RayClusterHistoryServer",
    "networkPolicy": "RayClusterNetworkPolicy",
    "tlsOptions": "RayClusterMTLS",
}
_AUTOSCALER = {"cpu": "500m", "memory": "512Mi"}
_WAIT_FOR_HEAD = {"cpu": "200m", "memory": "256Mi"}
_SUBMITTER = {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


def operators(gates: Collection[str] = ()) -> dict[str, Operator]:
    """What KubeRay makes of each kind. `gates` are the feature gates that the stack turns on."""
    return {f"ray.io/{kind}": partial(_workload, gates) for kind in _NAME_LENGTHS}


def _workload(gates: Collection[str], obj: Object, lookup: Lookup) -> Workload:
    kind, name, spec = obj["kind"], obj["metadata"]["name"], obj["spec"]
    job = {"RayJob": spec, "RayCronJob": spec.get("jobTemplate")}.get(kind)
    cluster = job.get("rayClusterSpec") if job else spec.get("rayClusterConfig", spec)
    if job and job.get("clusterSelector"):
        cluster = None
    faults = [
        *_name_faults(kind, name, gates),
        *(_job_faults(job) if job else ()),
        *(_cluster_faults(cluster, gates) if cluster else ()),
    ]
    if faults:
        raise Failure(f"KubeRay would make no pod of it. {' '.join(faults)}")
    suspended = bool(spec.get("suspend") or (cluster or {}).get("suspend"))
    workload = Workload(obj, list(_cluster_pods(name, cluster)) if cluster else [], suspended)
    if job:
        _add_submitter(workload, job, lookup)
    return workload


def _cluster_pods(name: str, cluster: Object) -> Iterator[PodSet]:
    autoscaled = cluster.get("enableInTreeAutoscaling")
    head = _template(cluster["headGroupSpec"], name, "head", "headgroup")
    if autoscaled:
        resources = cluster.get("autoscalerOptions", {}).get("resources", _guaranteed(_AUTOSCALER))
        head["spec"]["containers"].append(_container("autoscaler", resources))
    yield PodSet("head", head, 1)
    for group in cluster.get("workerGroupSpecs", []):
        worker = _template(group, name, "worker", group["groupName"])
        waiter = _container("wait-gcs-ready", _guaranteed(_WAIT_FOR_HEAD))
        worker["spec"].setdefault("initContainers", []).append(waiter)
        least, most = group.get("minReplicas", 0), group.get("maxReplicas", MOST_REPLICAS)
        replicas = 0 if group.get("suspend") else min(max(group.get("replicas", 0), least), most)
        on_demand = WORKERS if autoscaled and most and not replicas else None
        yield PodSet(group["groupName"], worker, replicas * group.get("numOfHosts", 1), on_demand=on_demand)


def _add_submitter(workload: Workload, job: Object, lookup: Lookup) -> None:
    mode, container = job.get("submissionMode", "K8sJobMode"), _container("ray-job-submitter", _SUBMITTER)
    if mode == "SidecarMode":
        workload.pod_sets[0].template["spec"]["containers"].append(container)
    elif mode == "K8sJobMode":
        template = deepcopy(job.get("submitterPodTemplate", {"spec": {"containers": [container]}}))
        workload.pod_sets.append(PodSet("submitter", template, 1))
    name = job.get("clusterSelector", {}).get("ray.io/cluster")
    if name and not lookup("ray.io/v1", "RayCluster", name, workload.obj["metadata"]["namespace"]):
        raise Failure(f"It selects the RayCluster {name}, and its namespace has none of that name.")


def _template(group: Object, cluster: str, node_type: str, name: str) -> Object:
    """With the labels that pod affinities and spread constraints select on."""
    template: Object = deepcopy(group["template"])
    labels = {"cluster": cluster, "node-type": node_type, "group": name, "is-ray-node": "yes"}
    own = template.setdefault("metadata", {}).setdefault("labels", {})
    own |= group.get("labels", {}) | {f"ray.io/{key}": value for key, value in labels.items()}
    return template


def _container(name: str, resources: Object) -> Object:
    return {"name": name, "image": "ray", "resources": deepcopy(resources)}


def _guaranteed(amounts: Object) -> Object:
    return {"requests": amounts, "limits": amounts}


def _name_faults(kind: str, name: str, gates: Collection[str]) -> Iterator[str]:
    if len(name) > _NAME_LENGTHS[kind] or "." in name or name[0].isdigit():
        yield f"Give it a name that starts with a letter, with no dot and at most {_NAME_LENGTHS[kind]} long."
    if kind == "RayCronJob" and kind not in gates:
        yield _gate_cure("A RayCronJob", kind)


def _gate_cure(what: str, gate: str) -> str:
    return f"{what} needs the feature gate {gate}. Turn it on in gpuyard:ray.values.featureGates."


def _job_faults(job: Object) -> Iterator[str]:
    selects = bool(job.get("clusterSelector"))
    if not selects and "rayClusterSpec" not in job:
        yield "Give it `rayClusterSpec` or `clusterSelector`."
    if job.get("suspend") and (selects or not job.get("shutdownAfterJobFinishes")):
        yield "With `suspend` it needs a cluster of its own, and `shutdownAfterJobFinishes: true`."
    if job.get("submissionMode") == "SidecarMode":
        for key in sorted(job.keys() & {"clusterSelector", "submitterConfig", "submitterPodTemplate"}):
            yield f"SidecarMode takes no `{key}`."


def _cluster_faults(cluster: Object, gates: Collection[str]) -> Iterator[str]:
    autoscaled, workers = cluster.get("enableInTreeAutoscaling"), cluster.get("workerGroupSpecs", [])
    second_version = autoscaled and cluster.get("autoscalerOptions", {}).get("version") == "v2"
    for name, group in [("head", cluster["headGroupSpec"]), *((each["groupName"], each) for each in workers)]:
        if group.get("minReplicas", 0) > group.get("maxReplicas", MOST_REPLICAS):
            yield f"Group {name} has `minReplicas` above `maxReplicas`."
        if autoscaled and group.get("suspend"):
            yield f"Group {name} cannot be suspended while Ray's autoscaler is on."
        if second_version and group["template"]["spec"].get("restartPolicy", "Never") != "Never":
            yield f"With the autoscaler's version 2, remove the `restartPolicy` of group {name}."
    for key, gate in _GATED.items():
        if key in cluster and gate not in gates:
            yield _gate_cure(f"`{key}`", gate)
    on_disk = cluster.get("gcsFaultToleranceOptions", {}).get("backend") == "rocksdb"
    if on_disk and (gate := "GCSFaultToleranceEmbeddedStorage") not in gates:
        yield _gate_cure("The backend `rocksdb`", gate)
