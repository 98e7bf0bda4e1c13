"""Why the scheduler finds no node for a pod. Its own message counts nodes; this names the one cause."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal

from ...config.pool_settings import Taint
from ...config.pools import Pool, is_gpu_resource
from ..kube import Object, condition, parse_quantity


def is_unplaced(pod: Object) -> bool:
    return condition(pod, "PodScheduled").get("status") == "False" and pod["status"]["phase"] == "Pending"


def scheduler_reason(pod: Object) -> str:
    """The scheduler's own words, without its remarks on preemption and on device claims."""
    message = condition(pod, "PodScheduled").get("message") or "The scheduler has not looked at it."
    return re.split(r" (?:no new claims to deallocate|preemption:)", message)[0]


def in_pool(pool: Pool, node: Object) -> bool:
    return bool(pool.selector.items() <= node["metadata"].get("labels", {}).items())


def requested(spec: Object) -> dict[str, Decimal]:
    """What a pod's containers ask for together. A limit alone counts as the request."""
    total: dict[str, Decimal] = {}
    sidecars = [each for each in spec.get("initContainers") or [] if each.get("restartPolicy") == "Always"]
    for container in [*spec["containers"], *sidecars]:
        resources = container.get("resources") or {}
        for name, amount in ((resources.get("limits") or {}) | (resources.get("requests") or {})).items():
            total[name] = total.get(name, Decimal()) + parse_quantity(amount)
    return total


def untolerated(spec: Object, node: Object) -> list[str]:
    """The node's taints that keep such a pod off, as a stack file spells them."""
    return [
        str(Taint.model_construct(key=taint["key"], value=taint.get("value", ""), effect=taint["effect"]))
        for taint in node["spec"].get("taints") or []
        if taint["effect"] != "PreferNoSchedule"
        and not any(_tolerates(toleration, taint) for toleration in spec.get("tolerations") or [])
    ]


def why_unplaced(pod: Object, nodes: list[Object], pools: Sequence[Pool], claims: list[Object]) -> str | None:
    """The cause and the cure, or None where the scheduler's reason is all that is known."""
    spec = pod["spec"]
    if "persistentvolumeclaim" in scheduler_reason(pod).lower():
        return _unbound_claim(spec, claims)
    wants_gpu = gpu_resource(spec)
    homes = [pool for pool in pools if selects(spec, pool.labels) and (pool.gpu or not wants_gpu)]
    selected = [node for node in nodes if selects(spec, node["metadata"].get("labels", {}))]
    equipped = [node for node in selected if _has(node, wants_gpu)] if wants_gpu else selected
    if not equipped:
        return _no_node(homes, nodes, selected, wants_gpu)
    if all(node["spec"].get("unschedulable") for node in equipped):
        return (
            f"Every node that suits it is cordoned. Run `kubectl uncordon {equipped[0]['metadata']['name']}`."
        )
    tolerated = [node for node in equipped if not untolerated(spec, node)]
    if not tolerated:
        ((taint, _),) = Counter(untolerated(spec, node)[0] for node in equipped).most_common(1)
        return _taint_cure(taint, _pools_of(equipped, pools))
    if too_large := _too_large(spec, tolerated):
        return too_large
    return _no_room(pod, _pools_of(tolerated, pools), nodes)


def _pools_of(nodes: list[Object], pools: Sequence[Pool]) -> list[Pool]:
    return [pool for pool in pools if any(in_pool(pool, node) for node in nodes)]


def _tolerates(toleration: Object, taint: Object) -> bool:
    same_value = toleration.get("value", "") == taint.get("value", "")
    return (
        toleration.get("key") in (None, "", taint["key"])
        and toleration.get("effect") in (None, "", taint["effect"])
        and (toleration.get("operator") == "Exists" or same_value)
    )


def required_terms(spec: Object) -> list[Object]:
    """The terms of a pod's required node affinity. A node must meet one of them."""
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or {}
    return required.get("nodeSelectorTerms") or []


def selects(spec: Object, labels: Mapping[str, str]) -> bool:
    """Whether a pod's selector and required affinity allow a node with these labels."""
    return (spec.get("nodeSelector") or {}).items() <= labels.items() and any(
        all(_holds(rule, labels) for rule in term.get("matchExpressions", []))
        and all(_holds(rule, _fields(labels)) for rule in term.get("matchFields", []))
        for term in required_terms(spec) or [{}]
    )


def _fields(labels: Mapping[str, str]) -> dict[str, str]:
    return {"metadata.name": labels.get("kubernetes.io/hostname", "")}


def _holds(rule: Object, labels: Mapping[str, str]) -> bool:
    value, values = labels.get(rule["key"]), rule.get("values", [])
    outcomes = {"In": value in values, "NotIn": value not in values, "DoesNotExist": value is None}
    return outcomes.get(rule["operator"], value is not None)


def gpu_resource(spec: Object) -> str | None:
    """The name under which a pod asks for a GPU, if it does."""
    return next((name for name, amount in requested(spec).items() if amount and is_gpu_resource(name)), None)


def _has(node: Object, resource: str) -> Decimal:
    return parse_quantity(node["status"].get("allocatable", {}).get(resource, 0))


def _unbound_claim(spec: Object, claims: list[Object]) -> str | None:
    by_name = {claim["metadata"]["name"]: claim for claim in claims}
    for volume in spec.get("volumes", []):
        name = volume.get("persistentVolumeClaim", {}).get("claimName")
        if name and name not in by_name:
            return f"Its claim {name} does not exist. Create it in the pod's namespace."
        if name and by_name[name]["status"]["phase"] != "Bound":
            if kind := by_name[name]["spec"].get("storageClassName"):
                return (
                    f"Its claim {name} is unbound: StorageClass {kind} gave it no volume. "
                    "Check with `kubectl get storageclass` that it exists, and that its provisioner runs."
                )
            return (
                f"Its claim {name} is unbound: it names no StorageClass, and none is the default. "
                "Set gpuyard:storage.enabled to true."
            )
    return None


def _no_node(homes: list[Pool], nodes: list[Object], selected: list[Object], resource: str | None) -> str:
    for pool in homes:
        if not any(in_pool(pool, node) for node in nodes):
            return (
                f"Pool {pool.name} has no node, and none has come. "
                "See the autoscaler's log, and run `gpuyard doctor` for the account's quotas."
            )
    if selected:
        return f"It asks for {resource}, and no node that it selects advertises any."
    return "No node has the labels that it selects. Compare them with the `pools` output."


def _taint_cure(taint: str, pools: Sequence[Pool]) -> str:
    fact = f"It does not tolerate the taint {taint}."
    if owners := [pool.name for pool in pools if taint in map(str, pool.taints)]:
        return f"{fact} To use pool {owners[0]}, give the pod a toleration for it."
    return f"{fact} The nodes' pool does not declare it. Add it to that pool's `taints`, or take it off."


def _too_large(spec: Object, nodes: list[Object]) -> str | None:
    for resource, amount in sorted(requested(spec).items(), key=lambda item: not is_gpu_resource(item[0])):
        most = max(_has(node, resource) for node in nodes)
        if amount > most:
            return (
                f"It asks for {_amount(resource, amount)}, and the largest node that it may use has "
                f"{_amount(resource, most)}. Ask for less, or add a pool of larger nodes."
            )
    return None


def _amount(resource: str, amount: Decimal) -> str:
    if resource in ("memory", "ephemeral-storage"):
        return f"{amount / 2**30:.1f} GiB of {resource}"
    return f"{float(amount):g} {resource}"


def _no_room(pod: Object, pools: list[Pool], nodes: list[Object]) -> str | None:
    if not pools or not re.search("Insufficient|Too many pods", scheduler_reason(pod)):
        return None
    sizes = {pool.name: sum(in_pool(pool, node) for node in nodes) for pool in pools}
    if all(sizes[pool.name] >= pool.max for pool in pools):
        full = " ".join(
            f"Pool {pool.name} is at its maximum of {pool.max} node{'s' * (pool.max > 1)}." for pool in pools
        )
        return f"{full} Other pods hold the room it needs. Add nodes or raise `max`, or ask for less."
    return "Other pods hold the room it needs, and one more node has not made a place for it."
