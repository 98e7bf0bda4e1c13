"""Real Ray, started as KubeRay starts it, in namespaces that have only loopback and end with the test."""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from gpuyard.components.kube import wait_for

from .paths import lacking
from .ray_env import ray_env

DASHBOARD = "http://127.0.0.1:8265"
PATIENCE = 600
_PATIENT = {
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "300",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "300",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_health_check_failure_threshold": "30",
    "RAY_worker_register_timeout_seconds": "300",
}
_GET = """
import sys, urllib.error, urllib.request
headers = dict([sys.stdin.read().split(": ")])
try:
    answer = urllib.request.urlopen(urllib.request.Request(sys.argv[1], headers=headers))
except urllib.error.HTTPError as error:
    answer = error
print(answer.status, answer.read().decode())
"""


class Island:
    """Runs commands where nothing outside can be reached. Ray would probe a public address, and bind all."""

    def __init__(self, first_process, folder):
        self.folder = folder
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self._enter = ["nsenter", f"--target={first_process}", *user, "--net", "--pid", "--mount", "--uts"]
        self._started = []
        self.env = {
            "PATH": f"{ray_env()}:{os.defpath}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",
            # All that the examples install is there already, at the versions that they ask for.
            "PIP_NO_INDEX": "1",
            "RAY_TMPDIR": str(folder),
            "RAY_USAGE_STATS_ENABLED": "0",
        }

    def run(self, *command, cwd=None, env=None, check=True, input=""):
        result = subprocess.run(
            self._inside(command, cwd),
            env=self.env | (env or {}),
            input=input,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            check=False,
        )
        assert not check or result.returncode == 0, result.stdout
        return result

    def start(self, name, *command, cwd=None, env=None):
        """Its output goes to the file in the result's `log`."""
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                self._inside(command, cwd),
                env=self.env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        process.log = log
        self._started.append(process)
        return process

    def get(self, url, token=None):
        """The status and the body. The status is None while nothing listens."""
        header = f"Authorization: Bearer {token}" if token else "Accept: */*"
        result = self.run(sys.executable, "-Sc", _GET, url, check=False, input=header)
        status, _, body = result.stdout.partition(" ")
        return None if result.returncode else int(status), body

    def reap(self):
        for process in self._started:
            process.wait(60)

    def _inside(self, command, cwd):
        return [*self._enter, "env", f"--chdir={cwd or self.folder}", *map(str, command)]


@contextmanager
def island():
    unshare = ["unshare", *(["--map-root-user"] if os.geteuid() else []), "--net", "--pid", "--uts"]
    unshare += ["--mount-proc", "--kill-child"]
    prepare = "ip link set lo up && hostname localhost"
    tools = {"PATH": f"{os.defpath}:/usr/sbin:/sbin"}
    if sys.platform != "linux" or subprocess.run([*unshare, "sh", "-c", prepare], env=tools).returncode:
        lacking("needs Linux namespaces and `ip`")
    ray_env()
    # Ray's sockets need a shorter path than pytest gives. The shell reaps orphans until its input closes.
    with (
        tempfile.TemporaryDirectory(prefix="ray") as folder,
        subprocess.Popen(
            [*unshare, "bash", "-c", f"{prepare} && echo && read"],
            env=tools,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as holder,
    ):
        assert holder.stdout.readline()
        made = Island(psutil.Process(holder.pid).children()[0].pid, Path(folder))
        try:
            yield made
        finally:
            holder.stdin.close()
            holder.wait(60)
            made.reap()


class StandInKubeRay:
    """Starts the head and workers of a RayCluster's spec as processes, with the flags that KubeRay adds."""

    def __init__(self, place, spec):
        assert spec["authOptions"]["mode"] == "token"
        self.place, self.spec, self.token = place, spec, secrets.token_hex(24)
        self.env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": self.token}

    def start_head(self):
        """Returns once the dashboard takes jobs. Without the flag, Ray goes on when that fails to start."""
        flags = "--head --no-monitor --include-dashboard=true"
        self._start("head", 0, self.spec["headGroupSpec"], flags)

    def start_worker(self, name):
        (group,) = [group for group in self.spec["workerGroupSpecs"] if group["groupName"] == name]
        # Here it shares the head's log folder, and each line would be sent twice.
        self._start(name, 1, group, "--address=127.0.0.1:6379 --include-log-monitor=false")

    def api(self, path):
        status, body = self.place.get(DASHBOARD + path, self.token)
        return json.loads(body) if status == 200 else None

    def _start(self, name, number, group, more):
        ports = {
            "metrics-export-port": 8080 + number,
            "dashboard-agent-listen-port": 52365 + number,
            "min-worker-port": 11000 + 1000 * number,
            "max-worker-port": 11999 + 1000 * number,
        }
        # KubeRay hands these to a shell as they are.
        given = " ".join(f"--{key}={value}" for key, value in (ports | group["rayStartParams"]).items())
        env = {pair["name"]: pair["value"] for pair in group["template"]["spec"]["containers"][0]["env"]}
        flags = shlex.split(f"{given} {more} --block --object-store-memory=100000000")
        agent = f"http://127.0.0.1:{ports['dashboard-agent-listen-port']}/api/local_raylet_healthz"
        # A raylet gives its agent 15 seconds to start, which a busy machine can miss. KubeRay tries again.
        for _ in range(4):
            node = self.place.start(name, "ray", "start", *flags, env=_PATIENT | self.env | env)
            if self._serves(node, agent):
                return
        raise AssertionError(node.log.read_text())

    def _serves(self, node, agent):
        """Whether it takes jobs. Ray says that it has started before its agent is up, and may yet end."""

        def ready():
            started = "Ray runtime started" in node.log.read_text()
            return started and self.place.get(agent)[0] == 200 and self.api("/api/jobs/") is not None

        assert wait_for(lambda: node.poll() is not None or ready(), PATIENCE, 1), node.log.read_text()
        return node.poll() is None


def reported(log):
    """What an example printed after each epoch or step."""
    return [json.loads(found) for found in re.findall(r"metrics: (\{.*\})", log)]
