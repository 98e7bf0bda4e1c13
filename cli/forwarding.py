"""A loopback port that leads to a Service, kept by `kubectl port-forward`."""

import os
import re
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread
from typing import Any

from ..components.health.diagnosis import UNFINISHED, Diagnosis
from ..components.kube import is_true, label_selector
from ..components.machine.places import write_private
from ..components.machine.programs import program
from ..config.pins.programs import KUBECTL
from ..config.problems import Failure
from .deployed import Deployed

LOOPBACK = "127.0.0.1"
START_SECONDS = 90


@dataclass
class Forward:
    process: subprocess.Popen[str]
    port: int = 0
    # Set once it listens, or has ended.
    settled: Event = field(default_factory=Event)
    _said: deque[str] = field(default_factory=lambda: deque(maxlen=3))

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def log_tail(self) -> str:
        return " ".join(self._said) or "no answer"

    def listen(self) -> None:
        """kubectl prints a line for every connection, and would stop once nobody read them."""
        for line in self.process.stdout or ():
            if match := re.match(r"Forwarding from [\d.]+:(\d+)", line):
                self.port = int(match[1])
                self.settled.set()
            elif not line.startswith("Handling connection"):
                self._said.append(line.strip())
        self.settled.set()


@contextmanager
def forwarded(stack: Deployed, endpoint: dict[str, Any], port: int = 0) -> Iterator[Forward]:
    """Port 0 takes any that is free. Where the Service has no ready pod, the `Failure` says why."""
    _require_ready_pod(stack, endpoint["namespace"], endpoint["service"])
    command = [str(program(KUBECTL)), "port-forward", f"--address={LOOPBACK}"]
    command += [f"--namespace={endpoint['namespace']}", f"service/{endpoint['service']}"]
    with tempfile.TemporaryDirectory(prefix="gpuyard-") as scratch:
        kubeconfig = Path(scratch, "kubeconfig")
        write_private(kubeconfig, stack.kubeconfig)
        with subprocess.Popen(
            [*command, f"{port or ''}:{int(endpoint['port'])}"],
            env={**os.environ, "KUBECONFIG": str(kubeconfig)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            # Ctrl-C must leave the way open for whatever cleans up through it.
            start_new_session=True,
        ) as process:
            forward = Forward(process)
            reader = Thread(target=forward.listen, daemon=True)
            try:
                reader.start()
                forward.settled.wait(START_SECONDS)
                # kubectl has read it by now, and needs it no more.
                kubeconfig.unlink()
                if not forward.port:
                    raise Failure(f"kubectl could not forward to {endpoint['service']}: {forward.log_tail}")
                yield forward
            finally:
                process.kill()
                reader.join(5)


def _require_ready_pod(stack: Deployed, namespace: str, name: str) -> None:
    base = f"/api/v1/namespaces/{namespace}"
    service = stack.kube.get(f"{base}/services/{name}")
    if service is None:
        raise Failure(
            f"Service {name} is not in namespace {namespace}. What makes it has not run: "
            "see `kubectl get pods --all-namespaces`."
        )
    selector = label_selector(service["spec"].get("selector") or {})
    pods = stack.kube.items(f"{base}/pods", labelSelector=selector, fieldSelector=UNFINISHED)
    if not pods:
        raise Failure(f"Service {name} has no pod. See `kubectl -n {namespace} get events`.")
    if not any(is_true(pod, "Ready") for pod in pods):
        cause = Diagnosis(stack.kube, stack.pools).of_pod(pods[0])
        raise Failure(f"Pod {namespace}/{pods[0]['metadata']['name']} is not ready. {cause}")
