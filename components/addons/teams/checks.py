"""What `verify` tries: that every queue is active, and that a job with no label goes through one."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ....config.pools import Pool
from ....config.problems import Failure
from ...checks import Check, Skipped, listed
from ...deployed import Deployed
from ...health.diagnosis import Diagnosis
from ...health.gpu_job import check_job
from ...kube import Object, is_true, wait_for
from .queues import API, NAMESPACE
from .status import fault_of, why_waiting

# Admission takes a moment when Kueue works, as this job needs no GPU.
ADMISSION_SECONDS = 180
_LOG = f"See `kubectl -n {NAMESPACE} logs deployment/kueue-controller-manager`."


def checks(deployed: Deployed) -> Iterator[Check]:
    if deployed.outputs.get("teams"):
        yield Check("Teams' queues", partial(_send_job, deployed))


def _send_job(deployed: Deployed) -> str:
    """The job asks for no GPU, so it neither stops a borrower's work nor wakes a pool."""
    if deployed.simulated:
        raise Skipped("Kueue does not run on a sandbox; `gpuyard rehearse` says what it would admit")
    kube, teams = deployed.kube, deployed.outputs["teams"]
    queues = {name: kube.get(f"{API}/clusterqueues/{name}") for name in sorted(teams)}
    faults = {name: fault_of(queue) if queue else "it is gone" for name, queue in queues.items()}
    if broken := [f"The queue of team {name} admits nothing: {why}." for name, why in faults.items() if why]:
        raise Failure(f"{listed(broken)}\n{_LOG}")
    team = min(teams)
    namespace = teams[team]["namespace"]
    job = check_job(Pool("queue", 0, 0), namespace, deployed.check_image, None)
    job["spec"]["template"]["metadata"]["labels"] |= {"sidecar.istio.io/inject": "false"}
    jobs = f"/apis/batch/v1/namespaces/{namespace}/jobs"
    made = kube.create(jobs, job)
    try:
        _await(deployed, made, f"{jobs}/{made['metadata']['name']}")
    finally:
        with suppress(Failure):
            kube.delete(f"{jobs}/{made['metadata']['name']}")
    return f"all {len(teams)} are active, and a job went through that of team {team}"


def _await(deployed: Deployed, job: Object, path: str) -> None:
    kube, meta = deployed.kube, job["metadata"]
    if not job["spec"].get("suspend"):
        raise Failure(
            f"A job in {meta['namespace']} started without being queued. Run `pulumi up --refresh`."
        )
    workloads = partial(
        kube.items,
        f"{API}/namespaces/{meta['namespace']}/workloads",
        labelSelector=f"kueue.x-k8s.io/job-uid={meta['uid']}",
    )
    seconds = min(deployed.seconds, ADMISSION_SECONDS)
    if not wait_for(lambda: any(is_true(each, "Admitted") for each in workloads()), seconds):
        reason = next((why_waiting(each, []) for each in workloads()), "Kueue has not seen it")
        raise Failure(f"The job was not admitted in {seconds:.0f} s: {reason}. {_LOG}")

    def ended() -> Object | None:
        found = kube.get(path) or {}
        return found if is_true(found, "Complete") or is_true(found, "Failed") else None

    if not is_true(wait_for(ended, deployed.seconds, 1) or {}, "Complete"):
        pods = kube.items(
            f"/api/v1/namespaces/{meta['namespace']}/pods", labelSelector=f"job-name={meta['name']}"
        )
        cause = Diagnosis(kube, deployed.pools).of_pod(pods[0]) if pods else "It has no pod."
        raise Failure(f"The job was admitted, and did not complete. {cause}")
