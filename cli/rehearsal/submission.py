"""Put workloads on the sandbox, with stand-ins for the pods that no controller there would make or keep.

No operator runs there, and a Job's pods finish at once, so they would fit by taking turns.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ...components.footprint import Lookup, Operator, PodSet, Workload
from ...components.kube import KubeError, Object
from ...components.workloads import NATIVE, kind_of, workload_of
from ...config.problems import Failure
from .api import Api
from .placements import Placement

MAX_PODS = 500
PREEMPTED = "A pod of higher priority, such as a DaemonSet's, took its room."


@contextmanager
def expecting_shape() -> Iterator[None]:
    """For code that reads a spec which no schema may have checked."""
    try:
        yield
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise Failure("Its spec does not have the shape of its kind.") from None


@dataclass
class Submission:
    """The pods of one round. Whatever is refused becomes a placement with the reason."""

    api: Api
    group: str
    refused: list[Placement] = field(default_factory=list)
    # By namespace and name.
    _pods: list[tuple[str, str]] = field(default_factory=list)

    @contextmanager
    def noting_refusal(self, obj: Object) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self._refuse(obj["metadata"].get("namespace", ""), obj["metadata"]["name"], failure)

    def workload(self, obj: Object, operators: dict[str, Operator], lookup: Lookup) -> Workload:
        """What is made of an object. If nothing can be, the API server's own objection comes first."""
        try:
            with expecting_shape():
                workload = workload_of(obj, operators, lookup)
                wanted = sum(pods.count for pods in workload.pod_sets)
        except Failure:
            self.api.apply(obj, dry_run=True)
            raise
        if wanted > MAX_PODS:
            raise Failure(f"It has {wanted} pods, and a rehearsal takes {MAX_PODS} of one object.")
        return workload

    def start(self, workload: Workload, pod_sets: Sequence[PodSet]) -> None:
        meta = workload.obj["metadata"]
        with self.noting_refusal(workload.obj):
            for pods in pod_sets:
                self.api.ensure_account(meta["namespace"], pods.template["spec"])
                if kind_of(workload.obj) not in NATIVE:
                    self.stand_in(meta["namespace"], meta["name"], pods)
                    continue
                self.api.apply(workload.obj)
                if workload.obj["kind"] == "Pod":
                    self._pods.append((meta["namespace"], meta["name"]))

    def stand_in(self, namespace: str, owner: str, pods: PodSet) -> None:
        self.api.ensure_namespace(namespace)
        stem = re.sub(r"[^a-z0-9]+", "-", f"{owner}-{pods.role}".lower()).strip("-")[:200]
        labels = pods.template.get("metadata", {}).get("labels", {})
        for name in (f"{stem}-{index}" for index in range(pods.count)):
            try:
                self._create(namespace, name, labels, pods.template["spec"])
            except KubeError as error:
                self._refuse(namespace, name, error)

    def lost(self, placed: Sequence[Placement]) -> list[Placement]:
        """Its pods that were gone before they were seen."""
        seen = {(each.namespace, each.name) for each in placed}
        return [Placement(self.group, *pod, reason=PREEMPTED) for pod in self._pods if pod not in seen]

    def withdraw(self) -> None:
        for namespace, name in self._pods:
            self.api.kube.delete(f"/api/v1/namespaces/{namespace}/pods/{name}", gracePeriodSeconds="0")

    def _create(self, namespace: str, name: str, labels: Object, spec: Object) -> None:
        path = f"/api/v1/namespaces/{namespace}/pods"
        try:
            made = self.api.kube.create(path, {"metadata": {"name": name, "labels": labels}, "spec": spec})
        except KubeError as error:
            if error.status != 409:
                raise
            metadata = {"generateName": f"{name}-", "labels": labels}
            made = self.api.kube.create(path, {"metadata": metadata, "spec": spec})
        self._pods.append((namespace, made["metadata"]["name"]))

    def _refuse(self, namespace: str, name: str, failure: Failure) -> None:
        # Without the pod's name, the pods of one set have one reason.
        reason = re.sub(r'^\w+ \S+ was refused \(\d+\): (pods "\S+" is forbidden: )?', "", str(failure))
        self.refused.append(Placement(self.group, namespace, name, reason=reason))
