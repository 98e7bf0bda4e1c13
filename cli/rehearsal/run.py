"""A rehearsal from start to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...components.footprint import Footprint, PodSet, Workload
from ...components.kube import Object
from ...components.preflight import TARGET
from ...components.workloads import kind_of, plain_pod
from ...config.nodes import DEFAULT_CPUS, DEFAULT_GIB
from ...config.problems import key_name
from .. import toolchain
from ..toolchain import say
from .api import Api
from .inputs import Inputs
from .own_objects import OwnObjects
from .placements import ADDONS, MANIFESTS, Placement, Placements
from .project import throwaway
from .refusals import Refusals
from .report import Report
from .selection import Selection
from .submission import Submission


@dataclass(frozen=True)
class Rehearsal:
    inputs: Inputs
    manifests: list[Object]
    seconds: float

    def run(self) -> Report:
        inputs, stack = self.inputs, self.inputs.stack
        toolchain.set_up()
        with throwaway() as project:
            say(f"Starting a sandbox with the pools {', '.join(pool.name for pool in stack.layout)}.")
            project.start(inputs)
            api = Api(project.plane.kube())
            for obj in inputs.footprints[TARGET].objects:
                api.apply(obj)
            refusals = Refusals(api.kube, list(inputs.footprints.values()))
            placements = Placements(project.plane, inputs, refusals)
            say("Deploying the add-ons.")
            left_out = project.deploy(inputs.project, self.seconds, placements.pass_stuck_hooks)
            placements.reset_nodes()
            warnings = self._place_platform(api, placements)
            api.invented.clear()
            own = self._place_own(api, placements)
            say("Removing the sandbox.")
        return Report(
            stack,
            placements.found,
            placements.nodes_used,
            left_out,
            notes=list(self._notes(api, refusals)),
            warnings=[*own.warnings, *warnings, *inputs.warnings],
            admissions=own.admissions,
            podless=own.podless,
            owners={name: key for key, each in inputs.footprints.items() for name in each.namespaces},
        )

    def _place_platform(self, api: Api, placements: Placements) -> list[str]:
        """Returns warnings."""
        submission, operators = Submission(api, ADDONS), self.inputs.operators
        operated = {_identity(obj): obj for kind in operators for obj in api.every(kind)}
        for key, footprint in self.inputs.footprints.items():
            _stand_in_for_pods(submission, footprint)
            for obj in footprint.objects if key != TARGET else ():
                if kind_of(obj) in operators:
                    operated.setdefault(_identity(obj), obj)
                    continue
                with submission.noting_refusal(obj):
                    api.apply(obj)
        workloads = []
        for obj in operated.values():
            with submission.noting_refusal(obj):
                workloads.append(submission.workload(obj, operators, api.get))
                for made in workloads[-1].objects:
                    api.apply(made)
        workloads = [workload for workload in workloads if workload.pod_sets and not workload.suspended]
        _place(placements, submission, [(each, each.pod_sets) for each in workloads])
        # One pod of each group that can grow. They make way again, as idle workers do.
        for workload in workloads:
            if groups := [replace(pods, count=1) for pods in workload.pod_sets if pods.on_demand]:
                trial = Submission(api, str(groups[0].on_demand))
                _place(placements, trial, [(workload, groups)], count_nodes=False)
                trial.withdraw()
        return [warning for workload in workloads for warning in workload.warnings]

    def _place_own(self, api: Api, placements: Placements) -> OwnObjects:
        inputs, submission = self.inputs, Submission(api, MANIFESTS)
        prefixes = tuple(prefix for each in inputs.footprints.values() for prefix in each.discovered_labels)
        own = OwnObjects(
            inputs, self.manifests, submission, Selection(inputs.stack.layout, inputs.nodes, prefixes)
        )
        if not self.manifests:
            return own
        placements.own_daemon_sets = {
            _identity(obj)[1:] for obj in self.manifests if obj["kind"] == "DaemonSet"
        }
        if inputs.stack.cluster.makes_nodes:
            classes = {obj["metadata"]["name"] for obj in self.manifests if obj["kind"] == "StorageClass"}
            placements.refusals.own_classes = classes
        workloads = own.submit()
        early = [(each, [pods for pods in each.pod_sets if pods.runs_first]) for each in workloads]
        if any(pod_sets for _, pod_sets in early):
            first = Submission(api, MANIFESTS)
            _place(placements, first, early)
            first.withdraw()
        late = [(each, [pods for pods in each.pod_sets if not pods.runs_first]) for each in workloads]
        _place(placements, submission, late)
        placements.found += _refused_claims(api, placements, self.manifests)
        return own

    def _notes(self, api: Api, refusals: Refusals) -> Iterator[str]:
        inputs = self.inputs
        yield "Pods were scheduled, not executed: no image was pulled, and no operator or webhook ran."
        for footprint in inputs.footprints.values():
            yield from footprint.not_simulated
        if unsized := [pool.name for pool in inputs.stack.layout if not (pool.cpus and pool.memory_gib)]:
            yield (
                f"The size of the nodes of {', '.join(unsized)} is a guess: {DEFAULT_CPUS} CPUs and "
                f"{DEFAULT_GIB} GiB, for each card if they have any. Give `cpus` and `memoryGiB`."
            )
        if refusals.unknown_provisioners:
            sources = ", ".join(sorted(refusals.unknown_provisioners))
            yield f"Any claim on {sources} was taken to get its volume, whatever it asks for."
        if api.invented:
            yield f"These were missing, and were made for your objects: {', '.join(api.invented)}."
        if inputs.secrets:
            yield f"A placeholder stood for each secret: {', '.join(map(key_name, inputs.secrets))}."


def _place(
    placements: Placements,
    submission: Submission,
    parts: Sequence[tuple[Workload, Sequence[PodSet]]],
    *,
    count_nodes: bool = True,
) -> None:
    say(f"Waiting for the scheduler: {submission.group}.")
    for workload, pod_sets in parts:
        submission.start(workload, pod_sets)
    placements.record(submission.group, count_nodes=count_nodes)
    placements.found += [*submission.refused, *submission.lost(placements.found)]


def _stand_in_for_pods(submission: Submission, footprint: Footprint) -> None:
    """Those of DaemonSets need none: `Inputs.nodes` has taken their room off each node."""
    for pods in footprint.pods:
        if pods.stand_in_namespace and pods.demand.pods and not pods.on:
            count = pods.demand.pods
            requests = {
                "cpu": f"{pods.demand.millicpus // count}m",
                "memory": f"{pods.demand.mib // count}Mi",
            }
            submission.stand_in(
                pods.stand_in_namespace, pods.name, PodSet("", plain_pod("main", requests), count)
            )


def _refused_claims(api: Api, placements: Placements, manifests: list[Object]) -> Iterator[Placement]:
    """The user's claims that would get no volume, where no pod has been refused for that."""
    said = {each.reason for each in placements.found}
    for _, namespace, name in (
        _identity(obj) for obj in manifests if kind_of(obj) == "/PersistentVolumeClaim"
    ):
        claim = api.get("v1", "PersistentVolumeClaim", name, namespace)
        if claim and (reason := placements.refusals.of_claim(claim)) and reason not in said:
            yield Placement(MANIFESTS, namespace, name, reason=reason)


def _identity(obj: Object) -> tuple[str, str, str]:
    return kind_of(obj), obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
