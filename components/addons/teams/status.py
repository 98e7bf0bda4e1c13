"""Each team's share, use and waiting jobs, as Kueue's objects have them now."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ....config.addons.teams import namespace_of
from ....config.pools import GPU_RESOURCE, is_gpu_resource
from ....config.problems import Failure, did_you_mean
from ...health.placement import requested
from ...kube import Kube, KubeError, Object, condition, is_true, parse_quantity
from .queues import API, NO_POOL, TEAM_LABEL

# Kueue's reasons, and the same in the stack's own words.
_PLAINER = {
    r"couldn't assign flavors to pod set [\w.-]+: ": "",
    r"insufficient unused quota for \S+ in flavor (\S+), (\d+) more needed": r"pool \1 lacks \2 free GPUs",
    r"insufficient quota for \S+ in flavor (\S+), .*?maximum capacity \((\d+)\)": (
        r"it asks for more than the \2 GPUs that all teams together have in pool \1"
    ),
    r"flavor (\S+) doesn't match node affinity": r"it does not select pool \1",
    r"untolerated taint \{(\S+).*?\} in flavor ([\w-]+)": r"it does not tolerate the taint \1 of pool \2",
}


@dataclass(frozen=True)
class Share:
    pool: str
    resource: str
    share: int
    used: int
    borrowed: int


@dataclass(frozen=True)
class Waiting:
    job: str
    gpus: int
    priority: int
    since: str
    reason: str


@dataclass(frozen=True)
class TeamStatus:
    team: str
    # Why the queue admits nothing, if so.
    fault: str | None
    shares: list[Share]
    # None where the caller may not look into the team's namespace.
    waiting: list[Waiting] | None


def queue_status(kube: Kube, only: str | None) -> tuple[str, list[dict[str, Any]]]:
    """The status of every team or of one, as text and as data."""
    found = kube.items(f"{API}/clusterqueues", labelSelector=TEAM_LABEL)
    queues = {queue["metadata"]["labels"][TEAM_LABEL]: queue for queue in found}
    if not queues:
        raise Failure("This cluster has no team's queue. Add gpuyard:teams to the stack, and run `up`.")
    if only is not None and only not in queues:
        raise Failure(f"No team `{only}`. {did_you_mean(only, sorted(queues))}")
    teams = [
        TeamStatus(name, fault_of(queue), list(_shares(queue)), _waiting(kube, namespace_of(name)))
        for name, queue in sorted(queues.items())
        if only in (None, name)
    ]
    return "\n\n".join("\n".join(_lines(team)) for team in teams), [asdict(team) for team in teams]


def fault_of(queue: Object) -> str | None:
    if is_true(queue, "Active"):
        return None
    return str(
        condition(queue, "Active").get("message") or "Kueue has not seen it. No Kueue runs in a sandbox"
    )


def _shares(queue: Object) -> Iterator[Share]:
    usage = {
        (flavor["name"], resource["name"]): resource
        for flavor in queue.get("status", {}).get("flavorsReservation") or []
        for resource in flavor["resources"]
    }
    for flavor in queue["spec"]["resourceGroups"][0]["flavors"]:
        shares = []
        for resource in flavor["resources"]:
            use = usage.get((flavor["name"], resource["name"]), {})
            amounts = (resource["nominalQuota"], use.get("total", 0), use.get("borrowed", 0))
            shares.append(Share(flavor["name"], resource["name"], *(int(parse_quantity(n)) for n in amounts)))
        if flavor["name"] != NO_POOL:
            yield from [share for share in shares if share.share or share.used] or shares[:1]


def _waiting(kube: Kube, namespace: str) -> list[Waiting] | None:
    try:
        workloads = kube.items(f"{API}/namespaces/{namespace}/workloads")
        pods = kube.items(f"/api/v1/namespaces/{namespace}/pods", fieldSelector="status.phase=Pending")
    except KubeError as error:
        if error.status != 403:
            raise
        return None
    waiting = [
        Waiting(_job(each), _gpus(each), each["spec"].get("priority", 0), _since(each), reason)
        for each in workloads
        if (reason := why_waiting(each, pods))
    ]
    return sorted(waiting, key=lambda job: (-job.priority, job.since))


def why_waiting(workload: Object, pending_pods: list[Object]) -> str | None:
    """Why a workload has not started. None for one that runs, or has ended."""
    if is_true(workload, "Finished"):
        return None
    if is_true(workload, "Admitted"):
        return _why_not_started(workload, pending_pods)
    reason = condition(workload, "QuotaReserved").get("message") or "Kueue has not looked at it yet"
    for pattern, plainer in _PLAINER.items():
        reason = re.sub(pattern, plainer, reason)
    evicted = condition(workload, "Evicted")
    if evicted.get("reason") == "Preempted":
        within = condition(workload, "Preempted").get("reason") == "InClusterQueue"
        cause = "a job of higher priority" if within else "a team that wanted its share back"
        return f"stopped for {cause}" + ("" if reason == evicted["message"] else f"; {reason}")
    if evicted.get("reason") == "PodsReadyTimeout":
        again = workload["status"].get("requeueState", {}).get("requeueAt")
        return "its pods were not all ready in time; " + (
            f"it is tried again at {again}" if again else reason
        )
    return str(reason)


def _why_not_started(workload: Object, pending_pods: list[Object]) -> str | None:
    name, owners = workload["metadata"]["name"], {o["uid"] for o in _owners(workload)}
    for pod in pending_pods:
        noted = pod["metadata"].get("annotations", {}).get("kueue.x-k8s.io/workload")
        if noted == name or owners & {pod["metadata"]["uid"], *(owner["uid"] for owner in _owners(pod))}:
            states = [each["state"].get("waiting", {}) for each in pod["status"].get("containerStatuses", [])]
            said = [condition(pod, "PodScheduled").get("message"), *(state.get("reason") for state in states)]
            return f"admitted; pod {pod['metadata']['name']}: {next(filter(None, said), 'starting')}"
    return None


def _owners(obj: Object) -> list[Object]:
    return list(obj["metadata"].get("ownerReferences", []))


def _job(workload: Object) -> str:
    names = (f"{owner['kind']}/{owner['name']}" for owner in _owners(workload))
    return next(names, f"Workload/{workload['metadata']['name']}")


def _since(workload: Object) -> str:
    evicted = condition(workload, "Evicted")
    stopped = evicted.get("status") == "True" and evicted["lastTransitionTime"]
    return str(stopped or workload["metadata"]["creationTimestamp"])


def _gpus(workload: Object) -> int:
    return sum(
        int(count) * pod_set["count"]
        for pod_set in workload["spec"]["podSets"]
        for name, count in requested(pod_set["template"]["spec"]).items()
        if is_gpu_resource(name)
    )


def _lines(team: TeamStatus) -> Iterator[str]:
    yield f"Team {team.team}"
    if team.fault:
        yield f"  Its queue admits nothing: {team.fault.rstrip('.')}."
    names = [s.pool if s.resource == GPU_RESOURCE else f"{s.pool} ({s.resource})" for s in team.shares]
    width = max(map(len, [*names, "POOL"]))
    if names:
        yield f"  {'POOL':{width}}  SHARE  IN USE  BORROWED"
    for name, share in zip(names, team.shares, strict=True):
        yield f"  {name:{width}}  {share.share:5}  {share.used:6}  {share.borrowed:8}"
    if not team.waiting:
        yield "  Only its members see its jobs." if team.waiting is None else "  Nothing is waiting."
    for job in team.waiting or ():
        yield f"  {job.job} ({job.gpus} GPUs, waiting since {job.since}): {job.reason}"
