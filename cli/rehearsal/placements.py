"""Wait until the scheduler has judged every pod, and record where each pod is."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...components.health.causes import last_warning
from ...components.health.diagnosis import NODES, PODS, Diagnosis
from ...components.health.placement import in_pool, is_unplaced, required_terms, scheduler_reason
from ...components.kube import Kube, Object, condition, is_finished, wait_for
from ...components.sandbox import nodes
from ...components.sandbox.control_plane import ControlPlane
from ...components.sandbox.processes import Daemon
from ...config.pools import Pool
from .inputs import Inputs
from .refusals import Refusals

# How long nothing must change: when all is placed, when something waits, and when a pod has no verdict.
CALM_SECONDS, STUCK_SECONDS, IGNORED_SECONDS = 1.5, 6, 30
SETTLE_SECONDS = 600
# The groups of pods. The platform's DaemonSets have their own, since their pods come with each node.
ADDONS, DAEMONS, MANIFESTS = "Add-ons", "DaemonSets", "Your manifests"


@dataclass(frozen=True)
class Placement:
    """Where a pod is, or why it or its object has no place."""

    group: str
    namespace: str
    name: str
    pool: str | None = None
    node: str | None = None
    # Where it has no node: the words of the scheduler or the API server, and what they come down to.
    reason: str | None = None
    cause: str | None = None


@dataclass
class Placements:
    plane: ControlPlane
    inputs: Inputs
    refusals: Refusals
    # By namespace and name.
    own_daemon_sets: set[tuple[str, str]] = field(default_factory=set)
    found: list[Placement] = field(default_factory=list)
    # The most nodes of each pool that held pods at one time.
    nodes_used: dict[str, int] = field(default_factory=dict)
    _recorded: set[str] = field(default_factory=set)
    _hook_since: dict[str, float] = field(default_factory=dict)

    @cached_property
    def kube(self) -> Kube:
        return self.plane.kube()

    @property
    def pools(self) -> Sequence[Pool]:
        return self.inputs.stack.layout

    def reset_nodes(self) -> None:
        self.plane.set_nodes(self.inputs.simulated(self.pools))

    def record(self, group: str, *, count_nodes: bool = True) -> None:
        """Add a placement for every pod that has none yet."""
        self._settle()
        with self._fresh_verdicts():
            pods = self._pods()
            pool_of = {
                _name(node): nodes.annotations(node)[nodes.SIMULATED] for node in self.kube.items(NODES)
            }
            self.found += [self._placement(group, pod, pool_of) for pod in pods if self._is_new(pod)]
        self.found += [self._refusal(group, obj) for obj in self._short() if self._refused(obj)]
        held = {pod["spec"].get("nodeName") for pod in pods if not _is_daemon(pod) and not is_finished(pod)}
        for pool in self.pools if count_nodes else ():
            used = sum(pool_of.get(node) == pool.name for node in held)
            self.nodes_used[pool.name] = max(self.nodes_used.get(pool.name, 0), used)

    def pass_stuck_hooks(self) -> None:
        """Note and finish each hook's Job that fits nowhere. Helm would wait for it, whatever it is told."""
        now, waiting = time.monotonic(), self._waiting_jobs()
        self._hook_since = {_uid(pod): self._hook_since.get(_uid(pod), now) for pod in waiting}
        if any(now - since > STUCK_SECONDS for since in self._hook_since.values()):
            with self._fresh_verdicts():
                for pod in self._waiting_jobs():
                    self.found += [self._placement(ADDONS, pod, {})] * self._is_new(pod)
                    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{_name(pod)}/status"
                    self.kube.patch(path, {"status": {"phase": "Succeeded"}})

    def _waiting_jobs(self) -> list[Object]:
        return [pod for pod in self._pending() if "Job" in _owners(pod) and is_unplaced(pod)]

    def _pods(self, **query: str) -> list[Object]:
        """A DaemonSet's pod lingers for a moment after its node has gone."""
        present = set(map(_name, self.kube.items(NODES)))
        pods = [pod for pod in self.kube.items(PODS, **query) if "deletionTimestamp" not in pod["metadata"]]
        return [pod for pod in pods if not _is_daemon(pod) or _daemon_node(pod) in present]

    def _pending(self) -> list[Object]:
        return self._pods(fieldSelector="spec.nodeName=,status.phase=Pending")

    def _short(self) -> list[Object]:
        """The controllers that have fewer pods than they want."""
        kinds = ("deployments", "statefulsets", "daemonsets")
        return [obj for kind in kinds for obj in self.kube.items(f"/apis/apps/v1/{kind}") if _lacks_pods(obj)]

    def _settle(self) -> None:
        state: set[str] = set()
        changed = start = time.monotonic()
        while time.monotonic() - start < SETTLE_SECONDS:
            pods = self._pods()
            # It only grows, so that an idle node which leaves does not count as news.
            places = {f"{_uid(pod)} {pod['spec'].get('nodeName')}" for pod in pods if not _is_daemon(pod)}
            news = {*places, *map(_name, self.kube.items(NODES))} - state
            if news:
                state, changed = state | news, time.monotonic()
            if time.monotonic() - changed > self._quiet_seconds(pods):
                return
            time.sleep(0.5)

    def _quiet_seconds(self, pods: list[Object]) -> float:
        pending = [pod for pod in pods if not pod["spec"].get("nodeName") and not is_finished(pod)]
        if not all(map(is_unplaced, pending)):
            return IGNORED_SECONDS
        if pending:
            return STUCK_SECONDS
        return IGNORED_SECONDS if any(not self._create_error(obj) for obj in self._short()) else CALM_SECONDS

    @contextmanager
    def _fresh_verdicts(self) -> Iterator[None]:
        """Hold every pool at the size that could help, and have the scheduler judge the waiting pods anew.

        Its last message may be from when a pool was empty, and it does not try a pod again for a new node
        that cannot take it. After a restart it tries them all.
        """
        waiting = len(self._pending())
        if not waiting:
            yield
            return
        present = self.kube.items(NODES)
        sizes = [min(sum(in_pool(pool, node) for node in present) + waiting, pool.max) for pool in self.pools]
        held = [replace(pool, min=size, max=size) for pool, size in zip(self.pools, sizes, strict=True)]
        self.plane.set_nodes(self.inputs.simulated(held))
        wait_for(lambda: self._complete_nodes() == sum(sizes), SETTLE_SECONDS)
        Daemon(self.plane.folder, "kube-scheduler").stop()
        self.plane.start()
        fresh = f"0/{sum(sizes)} nodes"
        wait_for(lambda: all(fresh in scheduler_reason(pod) for pod in self._pending()), IGNORED_SECONDS)
        if len(self._pending()) < waiting:
            self._settle()
        yield
        self.reset_nodes()

    def _complete_nodes(self) -> int:
        return sum(nodes.SHAPE in nodes.annotations(node) for node in self.kube.items(NODES))

    def _is_new(self, obj: Object) -> bool:
        seen = _uid(obj) in self._recorded
        self._recorded.add(_uid(obj))
        return not seen

    def _placement(self, group: str, pod: Object, pool_of: dict[str, str]) -> Placement:
        namespace, name = _identity(pod)
        if _is_daemon(pod):
            owner = namespace, pod["metadata"]["ownerReferences"][0]["name"]
            group = MANIFESTS if owner in self.own_daemon_sets else DAEMONS
        found, node = Placement(group, namespace, name), pod["spec"].get("nodeName")
        if not node:
            cause = Diagnosis(self.kube, self.pools).why_unplaced(pod)
            return replace(found, reason=scheduler_reason(pod), cause=cause)
        if is_finished(pod):
            return replace(found, pool=pool_of.get(node), node=node)
        if node not in pool_of:
            return replace(found, reason=f"It names the node {node}, and the stack has none of that name.")
        (pool,) = (pool for pool in self.pools if pool.name == pool_of[node])
        reason = self.refusals.of_pod(pod, pool)
        return replace(found, reason=reason) if reason else replace(found, pool=pool.name, node=node)

    def _create_error(self, obj: Object) -> str | None:
        events = [e for e in Diagnosis(self.kube).events(obj) if e.get("reason") == "FailedCreate"]
        return condition(obj, "ReplicaFailure").get("message") or last_warning(events)

    def _refused(self, obj: Object) -> bool:
        return bool(self._create_error(obj)) and self._is_new(obj)

    def _refusal(self, group: str, obj: Object) -> Placement:
        return Placement(group, *_identity(obj), reason=self._create_error(obj))


def _lacks_pods(obj: Object) -> bool:
    status = obj.get("status", {})
    if "replicas" in obj["spec"]:
        return bool(status.get("replicas", 0) < obj["spec"]["replicas"])
    unseen = "observedGeneration" not in status
    return unseen or bool(status.get("currentNumberScheduled", 0) < status.get("desiredNumberScheduled", 0))


def _owners(pod: Object) -> list[str]:
    return [owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])]


def _is_daemon(pod: Object) -> bool:
    return "DaemonSet" in _owners(pod)


def _daemon_node(pod: Object) -> str:
    return str(required_terms(pod["spec"])[0]["matchFields"][0]["values"][0])


def _identity(obj: Object) -> tuple[str, str]:
    return obj["metadata"]["namespace"], _name(obj)


def _name(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def _uid(obj: Object) -> str:
    return str(obj["metadata"]["uid"])
