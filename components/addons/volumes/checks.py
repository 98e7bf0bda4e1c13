"""`verify`: write a file on one node and read it on another, as the user that Ray and notebooks run as."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ....config.addons.volumes import GID, UID
from ....config.problems import Failure
from ...checks import Check, Concern, OnlyScheduled, Skipped
from ...deployed import Deployed
from ...health.diagnosis import NODES, Diagnosis
from ...kube import Object, is_true, wait_for
from ...machine import interrupts

# Each is given the file and its text. The text is asked for by name, so no cached listing can hide it.
WRITE = 'printf %s "$2" > "$1" && sync'
READ = 'found=$(cat "$1"); rm -f "$1"; [ "$found" = "$2" ] || { echo "it did not find the file"; exit 1; }'
LIST = 'ls -d "${1%/*}/." > /dev/null'


def checks(deployed: Deployed) -> Iterator[Check]:
    for name, volume in sorted(deployed.outputs.get("volumes", {}).items()):
        yield Check(f"volume {name}", partial(shared, deployed, name, volume))


def shared(deployed: Deployed, name: str, volume: Object) -> str:
    if not volume["namespaces"]:
        raise Skipped("it is in no namespace")
    nodes = sorted(node["metadata"]["name"] for node in deployed.kube.items(NODES) if is_true(node, "Ready"))
    if not nodes:
        raise Skipped("no node is Ready")
    # Users' and teams' namespaces have sidecars, quotas and queues.
    namespace = min(volume["namespaces"], key=lambda each: (each not in ("default", "ray"), each))
    probe = _Probe(deployed, namespace, name, secrets.token_hex(8))
    first, last = nodes[0], nodes[-1]
    if not volume["writable"]:
        probe.run(LIST, last)
        found = f"read-only, and mounted on {last}"
    else:
        probe.run(WRITE, first)
        probe.run(READ, last)
        found = f"written on {first} and read on {last}, as user {UID}"
    if deployed.simulated:
        raise OnlyScheduled("its claim is bound and its pods were placed; nothing was mounted")
    if volume["writable"] and first == last:
        raise Concern(f"{found}. With one node, sharing was not tried.")
    return found


@dataclass(frozen=True)
class _Probe:
    deployed: Deployed
    namespace: str
    claim: str
    text: str

    def run(self, script: str, node: str) -> None:
        kube, pods = self.deployed.kube, f"/api/v1/namespaces/{self.namespace}/pods"
        path = f"{pods}/{kube.create(pods, self._pod(script, node))['metadata']['name']}"
        try:
            # A simulated pod runs for ever.
            good = ("Succeeded", "Running") if self.deployed.simulated else ("Succeeded",)
            wait_for(lambda: _phase(kube.get(path)) in (*good, "Failed", None), self.deployed.seconds, 1)
            if (pod := kube.get(path)) is None:
                raise Failure(f"Its pod on {node} was deleted. Run this again.")
            if _phase(pod) not in good:
                raise Failure(f"On {node}: {self._cause(pod)}")
        finally:
            with interrupts.held_off():
                kube.delete(path)

    def _cause(self, pod: Object) -> str:
        ended = [status["state"].get("terminated") for status in pod["status"].get("containerStatuses", [])]
        if not (said := "".join(end.get("message", "") for end in ended if end).strip()):
            return Diagnosis(self.deployed.kube, self.deployed.pools).of_pod(pod)
        cure = f" Let user {UID} or group {GID} write in that folder." if "denied" in said else ""
        return f"{said}.{cure}"

    def _pod(self, script: str, node: str) -> Object:
        container = {
            "name": "check",
            "image": self.deployed.check_image,
            "command": ["sh", "-c", script, "sh", f"/volume/.gpuyard-verify-{self.text}", self.text],
            "volumeMounts": [{"name": "volume", "mountPath": "/volume"}],
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }
        on_node = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [on_node]}}
        return {
            "metadata": {"generateName": "gpuyard-verify-", "labels": {"sidecar.istio.io/inject": "false"}},
            "spec": {
                "restartPolicy": "Never",
                "affinity": {"nodeAffinity": required},
                "tolerations": [{"operator": "Exists"}],
                "securityContext": {"runAsUser": UID, "runAsGroup": GID},
                "containers": [container],
                "volumes": [{"name": "volume", "persistentVolumeClaim": {"claimName": self.claim}}],
            },
        }


def _phase(pod: Object | None) -> str | None:
    return pod["status"].get("phase", "Pending") if pod else None
