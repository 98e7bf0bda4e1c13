"""A job through Ray's Jobs API, whose task runs the CUDA probe on a worker."""

import secrets
import shlex
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import requests

from ....config.pools import GPU_RESOURCE
from ....config.problems import Failure
from ... import health
from ...checks import PROGRESS_SECONDS, Check, Skipped, progress
from ...deployed import Deployed
from ...health.causes import likely_cause
from ...health.diagnosis import UNFINISHED, Diagnosis
from ...health.placement import gpu_resource, requested
from ...kube import Object, is_true, wait_for
from ...kube.forwarding import REQUEST_SECONDS, loopback_session
from ...machine import interrupts
from .check_driver import MARK
from .spec import NAME, NAMESPACE, TOKEN_KEY

ENDED = ("SUCCEEDED", "FAILED", "STOPPED")
STOP_SECONDS = 60
# Ray's monitor must see that a job has ended. One that is deleted sooner, it lists again as failed.
MONITOR_SECONDS = 3


@dataclass(frozen=True)
class RayJob:
    """The Jobs API is five HTTP calls, which spares users a Ray that matches the cluster's."""

    url: str
    token: str
    name: str

    def submit(self, on_gpu: bool) -> None:
        driver = files(__package__).joinpath("check_driver.py").read_text()
        probe = files(health).joinpath("cuda_probe.py").read_text()
        entrypoint = shlex.join(["python", "-c", driver, *[probe] * on_gpu])
        self._call("POST", "", {"submission_id": self.name, "entrypoint": entrypoint})

    def ends_within(self, seconds: float) -> bool:
        return bool(wait_for(lambda: self._call("GET", self.name)["status"] in ENDED, seconds, 1))

    def logs(self) -> str:
        return str(self._call("GET", f"{self.name}/logs")["logs"])

    def verdict(self) -> str:
        """What the job that has ended found. Raises `Failure` with the likely cause."""
        job, lines = self._call("GET", self.name), self.logs().strip().splitlines()
        said = next((line.removeprefix(MARK) for line in reversed(lines) if line.startswith(MARK)), None)
        if job["status"] == "SUCCEEDED" and said:
            return said
        raise Failure(
            likely_cause(said or "\n".join(lines[-5:]) or job.get("message") or "It printed nothing")
        )

    def remove(self) -> None:
        if not self.ends_within(0):
            self._call("POST", f"{self.name}/stop")
            self.ends_within(STOP_SECONDS)
        time.sleep(MONITOR_SECONDS)
        self._call("DELETE", self.name)

    def _call(self, method: str, path: str, body: Object | None = None) -> Any:
        try:
            with loopback_session() as session:
                answer = session.request(
                    method,
                    f"{self.url}/api/jobs/{path}",
                    json=body,
                    headers={"Authorization": f"Bearer {self.token}"},
                    timeout=REQUEST_SECONDS,
                )
        except requests.RequestException as error:
            raise Failure(f"Ray's dashboard does not answer ({type(error).__name__}). {_HEAD_LOG}") from None
        if answer.status_code in (401, 403):
            raise Failure(
                f"Ray refuses the token in Secret {NAMESPACE}/{NAME}, so its pods are older than that. "
                f"Restart them: `kubectl -n {NAMESPACE} delete pods -l ray.io/cluster={NAME}`."
            )
        if not answer.ok:
            raise Failure(f"Ray's Jobs API answered {answer.status_code}: {answer.text.strip()[-300:]}")
        return answer.json()


_HEAD_LOG = f"See `kubectl -n {NAMESPACE} logs -l ray.io/node-type=head --all-containers`."


def checks(deployed: Deployed) -> Iterator[Check]:
    if "ray" in deployed.endpoints:
        yield Check("Ray job", partial(run_job, deployed, deployed.seconds))


def is_platform(deployed: Deployed, pod: Object) -> bool | None:
    """False for a worker, which waits for as long as its pool is full."""
    return False if pod["metadata"].get("labels", {}).get("ray.io/node-type") == "worker" else None


def run_job(stack: Deployed, seconds: float) -> str:
    if stack.simulated:
        raise Skipped("Ray does not run on a sandbox; `gpuyard rehearse` places its pods")
    on_gpu = _wants_gpu(stack)
    with stack.forwarded(stack.endpoints["ray"]) as forward:
        job = RayJob(forward.url, _token(stack), f"gpuyard-verify-{secrets.token_hex(4)}")
        try:
            job.submit(on_gpu)
            _await(stack, job, seconds)
            return job.verdict()
        finally:
            with interrupts.held_off(), suppress(Failure):
                job.remove()


def _wants_gpu(stack: Deployed) -> bool:
    """Ray's autoscaler picks the worker group, so the job is sent only if no pick could start a machine."""
    cluster = stack.kube.get(f"/apis/ray.io/v1/namespaces/{NAMESPACE}/rayclusters/{NAME}")
    if cluster is None:
        raise Failure(f"The RayCluster {NAMESPACE}/{NAME} is gone. Run `pulumi up --refresh`.")
    # A group has its pool's name. In a mixed MIG pool, that is the group of the largest profile.
    specs = {
        group["groupName"]: group["template"]["spec"]
        for group in cluster["spec"].get("workerGroupSpecs") or []
    }
    names = {group: gpu_resource(spec) or GPU_RESOURCE for group, spec in specs.items()}
    gpus = {group: requested(spec).get(names[group], 0) for group, spec in specs.items()}
    on_gpu = any(gpus.values())
    pools = [pool for pool in stack.pools if pool.name in gpus and bool(gpus[pool.name]) == on_gpu]
    if not pools:
        raise Skipped("Ray has no worker group")
    for pool in pools:
        nodes = stack.nodes_of(pool)
        if not nodes:
            raise Skipped(f"it might wake pool {pool.name}; --scale does")
        free = (Diagnosis(stack.kube).free_gpus(node, names[pool.name]) for node in nodes)
        if on_gpu and max(free) < gpus[pool.name]:
            raise Skipped(f"pool {pool.name} has no free GPU for a worker")
    return on_gpu


def _workers(stack: Deployed) -> list[Object]:
    labels = f"ray.io/cluster={NAME},ray.io/node-type=worker"
    path = f"/api/v1/namespaces/{NAMESPACE}/pods"
    return stack.kube.items(path, labelSelector=labels, fieldSelector=UNFINISHED)


def _token(stack: Deployed) -> str:
    secret = stack.kube.get(f"/api/v1/namespaces/{NAMESPACE}/secrets/{NAME}")
    if secret is None:
        raise Failure(f"Secret {NAMESPACE}/{NAME}, with Ray's token, is gone. Run `pulumi up --refresh`.")
    return b64decode(secret["data"][TOKEN_KEY]).decode()


def _await(stack: Deployed, job: RayJob, seconds: float) -> None:
    start = time.monotonic()
    while not job.ends_within(min(seconds, PROGRESS_SECONDS)):
        waited = time.monotonic() - start
        if waited >= seconds:
            raise Failure(f"It did not finish in {seconds:.0f} s. {_holdup(stack)}")
        progress(f"Ray job, after {waited:.0f} s: {_holdup(stack)}")


def _holdup(stack: Deployed) -> str:
    workers = _workers(stack)
    for worker in workers:
        if not is_true(worker, "Ready"):
            cause = Diagnosis(stack.kube, stack.pools).of_pod(worker)
            return f"Worker {worker['metadata']['name']} is not ready. {cause}"
    if workers:
        return "Ray's workers are ready, and other jobs may hold them. See `gpuyard open ray`."
    return f"Ray's autoscaler has started no worker. {_HEAD_LOG}"
