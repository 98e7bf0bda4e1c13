"""The `gpuyard` command as a user runs it, and a stand-in for the kubelet of a paused node."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from threading import Event, Thread

import yaml

from gpuyard.components.kube import STRATEGIC_PATCH, KubeError, wait_for
from gpuyard.components.sandbox import nodes

from .paths import GPUYARD

PATIENCE = 900


def gpuyard(*args, cwd=None, env=None):
    """The result has both streams in `output`."""
    result = subprocess.run(
        [GPUYARD, *map(str, args)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    result.output = result.stdout + result.stderr
    assert "Traceback" not in result.output, result.output
    return result


@contextmanager
def started(*args, log, cwd=None, env=None):
    """Both of its streams go to the file `log`. `said(text)` waits until that is there."""
    command, env = [GPUYARD, *map(str, args)], os.environ | (env or {})
    with log.open("w") as out, subprocess.Popen(command, cwd=cwd, env=env, stdout=out, stderr=out) as process:

        def said(text):
            wait_for(lambda: text in log.read_text() or process.poll() is not None, PATIENCE, 0.1)
            assert text in log.read_text(), log.read_text()
            return log.read_text()

        process.said = said
        try:
            yield process
        finally:
            process.terminate()


def checks(result):
    """The JSON of `doctor` or `verify`, as name: (status, detail)."""
    assert result.stdout.startswith("{"), result.output
    return {each["name"]: (each["status"], each["detail"]) for each in json.loads(result.stdout)["checks"]}


def write_stack(file, config):
    keyed = {key if ":" in key else f"gpuyard:{key}": value for key, value in config.items()}
    file.write_text(yaml.safe_dump({"config": keyed}))
    return file


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def ended(exit_code, message):
    """The status of the GPU check's pod, once its container has ended."""
    state = {"terminated": {"exitCode": exit_code, "message": message}}
    return {"phase": "Failed" if exit_code else "Succeeded", "containerStatuses": [container("check", state)]}


def container(name, state, **more):
    return {
        "name": name,
        "image": "x",
        "imageID": "",
        "restartCount": 0,
        "ready": False,
        "state": state,
        **more,
    }


def set_status(kube, pod, status):
    path = f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}/status"
    kube.patch(path, {"status": status}, STRATEGIC_PATCH)


def warn(kube, pod, reason, message):
    meta = pod["metadata"]
    about = {"kind": "Pod", **{key: meta[key] for key in ("namespace", "name", "uid")}}
    event = {"type": "Warning", "reason": reason, "message": message, "involvedObject": about}
    kube.create(
        f"/api/v1/namespaces/{meta['namespace']}/events", {"metadata": {"generateName": "e-"}, **event}
    )


@contextmanager
def stand_in_kubelet(kube, node, start):
    """Takes a node from the simulator, and calls `start(pod)` once for each new pod that lands on it."""
    stop, path = Event(), f"/api/v1/nodes/{node}"

    def run():
        seen = set()
        while not stop.wait(0.2):
            for pod in kube.items("/api/v1/pods", fieldSelector=f"spec.nodeName={node},status.phase=Pending"):
                if pod["metadata"]["uid"] not in seen:
                    seen.add(pod["metadata"]["uid"])
                    with suppress(KubeError):
                        start(pod)

    kube.patch(path, {"metadata": {"annotations": {nodes.PAUSED: "test"}}})
    thread = Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        kube.patch(path, {"metadata": {"annotations": {nodes.PAUSED: None}}})
