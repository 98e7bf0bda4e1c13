"""Tidy up after a Pulumi run that was killed, so that the next one can finish its work.

Pulumi notes each operation before it starts. Ours can all be repeated, but for two things: Helm refuses a
release that it believes is still being worked on, and a cloud resource may exist without being in the state.
"""

import gzip
import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from subprocess import CompletedProcess
from typing import Any

from ..components.kube import Kube, Object
from ..config.problems import Failure

Pulumi = Callable[..., CompletedProcess[str]]

RELEASE = "kubernetes:helm.sh/v3:Release"
# Making one of these twice is the same as making it once.
REPEATABLE = ("kubernetes:", "pulumi-python:dynamic/gpuyard:", "pulumi:providers:", "command:")


@dataclass
class Recovery:
    cleared: list[str] = field(default_factory=list)
    releases: list[str] = field(default_factory=list)
    # Resources that may exist without Pulumi knowing their ids.
    unsure: list[str] = field(default_factory=list)


def recover(pulumi: Pulumi) -> Recovery:
    """Clear a stack's cut-off operations. `pulumi` runs the CLI on it, with `subprocess.run`'s arguments."""
    stored, done = json.loads(_output(pulumi, "stack", "export")), Recovery()
    # A stack that has never been written to has no deployment.
    pending = (stored["deployment"] or {}).get("pending_operations") or []
    if any(operation["resource"]["type"] == RELEASE for operation in pending):
        done.releases = _release_locks(json.loads(_output(pulumi, "stack", "export", "--show-secrets")))
    unsure = [operation for operation in pending if not _can_repeat(operation)]
    done.unsure = [operation["resource"]["urn"] for operation in unsure]
    done.cleared = [operation["resource"]["urn"] for operation in pending if _can_repeat(operation)]
    # An import drops every note, so none is dropped until the user has settled the unsure ones.
    if done.cleared and not unsure:
        stored["deployment"]["pending_operations"] = []
        for resource in stored["deployment"].get("resources") or []:
            # It is half-way to other values. This has Pulumi update it even if the edit is taken back.
            if resource["type"] == RELEASE and resource["urn"] in done.cleared:
                resource["initErrors"] = ["A run was killed while it changed this release."]
        _output(pulumi, "stack", "import", input=json.dumps(stored))
    return done


def _can_repeat(operation: Object) -> bool:
    resource = operation["resource"]
    return (
        operation["type"] != "creating" or not resource["custom"] or resource["type"].startswith(REPEATABLE)
    )


def _release_locks(state: Object) -> list[str]:
    resources = state["deployment"].get("resources") or []
    providers = {f"{resource['urn']}::{resource.get('id')}": resource for resource in resources}
    freed = []
    for operation in state["deployment"]["pending_operations"]:
        release = operation["resource"]
        if release["type"] == RELEASE:
            kube = Kube(_plain(providers[release["provider"]]["inputs"]["kubeconfig"]))
            namespace, name = (_plain(release["inputs"][key]) for key in ("namespace", "name"))
            if _mark_failed(kube, namespace, name, recorded=operation["type"] != "creating"):
                freed.append(f"{namespace}/{name}")
    return freed


def _mark_failed(kube: Kube, namespace: str, name: str, *, recorded: bool) -> bool:
    """Helm installs or upgrades over a failed revision, and keeps the objects that it finds."""
    secrets = f"/api/v1/namespaces/{namespace}/secrets"
    revisions = kube.items(secrets, labelSelector=f"owner=helm,name={name}")
    last = max(revisions, key=lambda secret: int(secret["metadata"]["labels"]["version"]), default=None)
    if last is None:
        return False
    status = last["metadata"]["labels"]["status"]
    if status == "failed" or (status == "deployed" and recorded):
        return False
    record = json.loads(gzip.decompress(b64decode(b64decode(last["data"]["release"]))))
    record["info"] |= {"status": "failed", "description": "Interrupted"}
    packed = b64encode(b64encode(gzip.compress(json.dumps(record).encode()))).decode()
    change = {"metadata": {"labels": {"status": "failed"}}, "data": {"release": packed}}
    kube.patch(f"{secrets}/{last['metadata']['name']}", change)
    return True


def _plain(value: Any) -> str:
    return str(json.loads(value["plaintext"]) if isinstance(value, dict) else value)


def _output(pulumi: Pulumi, *args: str, **run_args: Any) -> str:
    result = pulumi(*args, capture_output=True, **run_args)
    if result.returncode:
        raise Failure(f"`pulumi {' '.join(args)}` failed: {result.stderr.strip()}")
    return result.stdout
