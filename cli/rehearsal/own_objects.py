"""The user's manifests, as far as the real cluster would take them before any pod is scheduled."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...components.footprint import Workload
from ...components.kube import Object
from ...components.workloads import kind_of
from ...config.problems import Failure
from .inputs import Inputs
from .refusals import missing_settings
from .selection import Selection
from .submission import Submission, expecting_shape

DEFAULT_SCHEDULER = "default-scheduler"
# What other objects may need first.
_FIRST = ("/Namespace", "apiextensions.k8s.io/CustomResourceDefinition")


@dataclass
class OwnObjects:
    inputs: Inputs
    objects: list[Object]
    submission: Submission
    selection: Selection
    # Each of these has sentences that start with the object's title.
    warnings: list[str] = field(default_factory=list)
    admissions: list[str] = field(default_factory=list)
    podless: list[str] = field(default_factory=list)

    def submit(self) -> list[Workload]:
        """Apply all that has no pods, wherever it stands. Returns the workloads that may start."""
        api, workloads, started = self.submission.api, [], []
        for obj in sorted(self.objects, key=lambda obj: kind_of(obj) not in _FIRST):
            with self.submission.noting_refusal(obj):
                workload = self.submission.workload(obj, self.inputs.operators, self._lookup)
                if workload.pod_sets:
                    workloads.append(workload)
                    continue
                for each in (obj, *workload.objects):
                    api.apply(each)
                self.podless.append(f"{obj['kind']} {obj['metadata']['name']}")
        for workload in workloads:
            with self.submission.noting_refusal(workload.obj), expecting_shape():
                self._validate(workload)
                self._admit(workload)
                if workload.suspended or not any(pods.count for pods in workload.pod_sets):
                    self.podless.append(f"{workload.obj['kind']} {workload.obj['metadata']['name']}")
                    continue
                for each in workload.objects:
                    api.apply(each)
                found = dict.fromkeys([*workload.warnings, *self._adapt(workload)])
                self.warnings += [f"{_title(workload)}: {warning}" for warning in found]
                started.append(workload)
        return started

    def _lookup(self, version: str, kind: str, name: str, namespace: str | None) -> Object | None:
        for obj in self.objects:
            meta = obj["metadata"]
            if (obj["kind"], meta["name"]) == (kind, name) and namespace in (None, meta["namespace"]):
                return obj
        return self.submission.api.get(version, kind, name, namespace)

    def _validate(self, workload: Workload) -> None:
        """Have the API server check it as it was written, before anything else reads it."""
        api, obj = self.submission.api, workload.obj
        if kind_of(obj) == "/Pod":
            api.ensure_account(obj["metadata"]["namespace"], obj["spec"])
        api.apply(obj, dry_run=True)

    def _admit(self, workload: Workload) -> None:
        for footprint in self.inputs.footprints.values():
            if footprint.admit and (verdict := footprint.admit(workload)):
                self.admissions.append(f"{_title(workload)}: {verdict.message}")
                if not verdict.admitted:
                    raise Failure(verdict.message)

    def _adapt(self, workload: Workload) -> Iterator[str]:
        kube, namespace = self.submission.api.kube, workload.obj["metadata"]["namespace"]
        for pods in workload.pod_sets:
            spec = pods.template["spec"]
            yield from self.selection.adapt(spec)
            if (name := spec.pop("schedulerName", DEFAULT_SCHEDULER)) != DEFAULT_SCHEDULER:
                yield self._other_scheduler(name)
            if missing := missing_settings(kube, namespace, spec):
                yield f"It starts only once its namespace has {', '.join(missing)}."
            yield from self._chance_refusals(spec)
            if pods.on_demand and (cause := self.selection.why_nowhere(spec)):
                yield f"Group {pods.role} has no pod now, and could never get one. {cause}"

    def _chance_refusals(self, spec: Object) -> Iterator[str]:
        """Where only some of its pools would refuse it, one rehearsal may happen to place it on another."""
        checks = [each.node_refusal for each in self.inputs.footprints.values() if each.node_refusal]
        pools = self.selection.pools_for(spec)
        reasons = [next(filter(None, (check(spec, pool) for check in checks)), None) for pool in pools]
        if None in reasons:
            yield from (
                f"The scheduler may choose a node that refuses it. {each}" for each in reasons if each
            )

    def _other_scheduler(self, name: str) -> str:
        stem = name.removesuffix("-scheduler")
        deployments = self.submission.api.kube.items("/apis/apps/v1/deployments")
        if self.inputs.stack.cluster.makes_nodes and all(
            stem not in each["metadata"]["name"] for each in deployments
        ):
            raise Failure(f"It names the scheduler {name}, and the stack has no Deployment of such a name.")
        return f"Kubernetes' own scheduler stood in for {name}."


def _title(workload: Workload) -> str:
    meta = workload.obj["metadata"]
    return f"{workload.obj['kind']} {meta['namespace']}/{meta['name']}"
