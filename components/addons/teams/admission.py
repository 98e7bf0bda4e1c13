"""Kueue's verdict on a rehearsal's workloads, worked out from the shares. No Kueue runs in a rehearsal."""

from collections import Counter

from ....config import Stack
from ....config.addons.teams import lendable, namespace_of, queued_pools
from ....config.pools import Pool, is_gpu_resource
from ...footprint import Admission, PodSet, Workload
from ...health.placement import requested, required_terms, selects, untolerated
from ...kube import Object
from .queues import ELASTIC, LOCAL_QUEUE, PRIORITIES, QUEUE_LABEL, flavor_specs

PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"

# GPUs by pool and resource.
Amounts = Counter[tuple[str, str]]


class Queues:
    """The teams' queues, empty at first. What one workload is given, the later ones cannot have."""

    def __init__(self, stack: Stack) -> None:
        self._pools, self._flavors = queued_pools(stack), flavor_specs(stack)
        self._teams = {namespace_of(name): name for name in stack.teams}
        self._shares = {
            name: sum((_amounts(pool, team.share(pool)) for pool in self._pools), Amounts())
            for name, team in stack.teams.items()
        }
        spare = (_amounts(pool, lendable(stack, pool)) for pool in self._pools)
        self._whole = sum((*self._shares.values(), *spare), Amounts())
        self._used = {name: Amounts() for name in stack.teams}

    def admit(self, workload: Workload) -> Admission | None:
        team = self._teams.get(workload.obj["metadata"]["namespace"])
        if team is None or not workload.pod_sets:
            return None
        if refusal := _refusal(workload.obj):
            return Admission(False, refusal)
        taken, chosen = Amounts(), []
        for pod_set in workload.pod_sets:
            if wanted := _gpus(pod_set):
                pool = self._pool_for(team, pod_set, wanted, taken)
                if pool is None:
                    return Admission(False, self._why_not(team, pod_set, wanted))
                taken += _amounts(pool, wanted)
                chosen.append((pod_set, pool))
        for pod_set, pool in chosen:
            spec, flavor = pod_set.template["spec"], self._flavors[pool.name]
            spec["nodeSelector"] = {**(spec.get("nodeSelector") or {}), **flavor["nodeLabels"]}
            spec["tolerations"] = [*(spec.get("tolerations") or []), *flavor.get("tolerations", [])]
        borrowed = taken & (self._used[team] + taken - self._shares[team])
        self._used[team] += taken
        workload.suspended = False
        return Admission(True, _verdict(team, taken, borrowed))

    def _pool_for(self, team: str, pod_set: PodSet, wanted: dict[str, int], taken: Amounts) -> Pool | None:
        """The first pool where the team's share is enough, or else the first where it can borrow."""
        pools, everyone = self._suitable(pod_set), sum(self._used.values(), Amounts())
        for used, most in ((self._used[team], self._shares[team]), (everyone, self._whole)):
            for pool in pools:
                if not used + taken + _amounts(pool, wanted) - most & _amounts(pool, wanted):
                    return pool
        return None

    def _suitable(self, pod_set: PodSet) -> list[Pool]:
        return [pool for pool in self._pools if _suits(pod_set.template["spec"], self._flavors[pool.name])]

    def _why_not(self, team: str, pod_set: PodSet, wanted: dict[str, int]) -> str:
        pools, asks = self._suitable(pod_set), f"It needs {sum(wanted.values())} GPUs of one pool at once"
        if not pools:
            shared = ", ".join(pool.name for pool in self._pools) or "none"
            return f"Team {team}'s queue never admits it: it selects or tolerates no shared pool ({shared})."
        if all(_amounts(pool, wanted) - self._whole for pool in pools):
            most = ", ".join(
                f"{sum(self._whole[pool.name, r] for r in wanted)} of {pool.name}" for pool in pools
            )
            return f"Team {team}'s queue never admits it. {asks}, and all teams together have {most}."
        return f"It waits whole in team {team}'s queue. {asks}, and the workloads before it hold too many."


def _amounts(pool: Pool, counts: dict[str, int]) -> Amounts:
    return Amounts({(pool.name, resource): count for resource, count in counts.items()})


def _gpus(pod_set: PodSet) -> dict[str, int]:
    each = requested(pod_set.template["spec"])
    wanted = {name: int(count) * pod_set.count for name, count in each.items() if is_gpu_resource(name)}
    return {name: count for name, count in wanted.items() if count}


def _suits(spec: Object, flavor: Object) -> bool:
    """As in Kueue, a pod's rule about a label that the flavor lacks does not count."""
    node = {"spec": {"taints": flavor.get("nodeTaints", [])}}
    labels, required = flavor["nodeLabels"], "requiredDuringSchedulingIgnoredDuringExecution"
    terms = [
        {"matchExpressions": [rule for rule in term.get("matchExpressions", []) if rule["key"] in labels]}
        for term in required_terms(spec)
    ]
    known = {
        "nodeSelector": {
            key: value for key, value in (spec.get("nodeSelector") or {}).items() if key in labels
        },
        "affinity": {"nodeAffinity": {required: {"nodeSelectorTerms": terms}}},
    }
    return selects(known, labels) and not untolerated(spec, node)


def _refusal(obj: Object) -> str | None:
    labels, spec = obj["metadata"].get("labels") or {}, obj.get("spec") or {}
    if labels.get(QUEUE_LABEL, LOCAL_QUEUE) != LOCAL_QUEUE:
        return f"It waits for ever in a queue that the team does not have. Remove the label {QUEUE_LABEL}."
    if labels.get(PRIORITY_LABEL, "normal") not in PRIORITIES:
        return f"It is never admitted with this priority. Set {PRIORITY_LABEL} to {', '.join(PRIORITIES)}."
    own = (
        spec.get("rayClusterSpec")
        if obj["kind"] == "RayJob"
        else spec
        if obj["kind"] == "RayCluster"
        else None
    )
    if own and obj["kind"] == "RayJob" and not spec.get("shutdownAfterJobFinishes"):
        return "Kueue refuses a RayJob that would keep its cluster. Set shutdownAfterJobFinishes: true."
    elastic = (obj["metadata"].get("annotations") or {}).get(ELASTIC) == "true"
    if own and own.get("enableInTreeAutoscaling") and not elastic:
        return f'Kueue refuses a Ray that scales unless it has the annotation {ELASTIC}: "true".'
    return None


def _verdict(team: str, taken: Amounts, borrowed: Amounts) -> str:
    if not taken:
        return f"Team {team}'s queue admits it at once, as it starts with no GPU."
    gpus = ", ".join(f"{count} of {pool}" for (pool, _), count in taken.items())
    if not borrowed:
        return f"Team {team}'s queue admits it within the team's share: {gpus}."
    return (
        f"Team {team}'s queue admits it while others leave GPUs idle: {gpus}, with {borrowed.total()} "
        "borrowed. It is stopped when their owner wants them back."
    )
