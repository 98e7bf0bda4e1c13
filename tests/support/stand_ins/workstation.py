"""A stand-in workstation: the real kind and the real scripts, over the programs of `workstation_programs`."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gpuyard.components.clusters.kind import shell
from gpuyard.components.machine.programs import program
from gpuyard.config.pins.kind import KIND

from ..paths import lacking
from ..tools import python_env

STAND_INS = "apt-get containerd curl docker dpkg dpkg-query id nvidia-ctk nvidia-smi sudo sysctl systemctl"
ADMIN_CONF = """
clusters: [{name: a, cluster: {server: "https://a-control-plane:6443", certificate-authority-data: Y2E=}}]
users: [{name: admin, user: {token: stand-in}}]
contexts: [{name: admin@a, context: {cluster: a, user: admin}}]
"""
READY = {
    # As on real machines, the minor numbers are not in the order of nvidia-smi's.
    "cards": [{"uuid": f"GPU-{name}", "minor": minor} for name, minor in zip("abc", (2, 0, 1), strict=True)],
    "toolkit": "1.20.0",
    "injection": "masking",
    "volumeMounts": True,
    "dockerRuns": True,
    "dockerRuntime": "nvidia",
    "dockerConfigured": "nvidia",
    "systemContainerd": True,
    "containerdConfigured": "nvidia",
    "disabledPlugins": [],
    "cgroups": 2,
    "security": "name=seccomp",
    "fs.inotify.max_user_watches": 524288,
    "fs.inotify.max_user_instances": 512,
    "sudo": True,
    "ldconfig": "@/sbin/ldconfig",
    "download": None,
    "kubeadmFails": False,
    "nodeScriptsRun": False,
    "apiPort": 1,
    "adminConf": ADMIN_CONF,
}
FRESH = {
    "volumeMounts": False,
    "dockerRuntime": "runc",
    "dockerConfigured": "runc",
    "containerdConfigured": "runc",
    "fs.inotify.max_user_instances": 128,
}

SSH_SERVER = """
import asyncio, sys, asyncssh
from asyncio.subprocess import PIPE

async def session(process):
    ends = (*process.get_extra_info("peername"), *process.get_extra_info("sockname"))
    command = f"export SSH_CONNECTION='{' '.join(map(str, ends))}'; {process.command}"
    child = await asyncio.create_subprocess_shell(command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    out, err = await child.communicate(await process.stdin.read())
    process.stdout.write(out)
    process.stderr.write(err)
    await process.stdout.drain()
    process.exit(child.returncode)

async def main():
    host, user = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    user.write_private_key(sys.argv[1])
    allowed = asyncssh.import_authorized_keys(user.export_public_key().decode())
    server = await asyncssh.listen(
        "127.0.0.1", 0, server_host_keys=[host], authorized_client_keys=allowed,
        process_factory=session, encoding=None,
    )
    print(server.get_port(), host.export_public_key().decode(), end="", flush=True)
    await server.wait_closed()

asyncio.run(main())
"""


class Workstation:
    def __init__(self, folder, **facts):
        self.folder, self.bin = folder, folder / "bin"
        for made in (self.bin, folder / "nodes", folder / "home"):
            made.mkdir(parents=True)
        script = Path(__file__).with_name("workstation_programs.py")
        for name in STAND_INS.split():
            command = shlex.join([os.path.realpath(sys.executable), "-IS", str(script), str(folder), name])
            (self.bin / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (self.bin / name).chmod(0o755)
        (folder / "machine.json").write_text(json.dumps(READY | facts))
        (folder / "calls.jsonl").touch()
        # Were a stand-in missed, the real docker would find nothing to talk to.
        self.env = {"PATH": f"{self.bin}:/usr/bin:/bin", "DOCKER_HOST": f"unix://{folder}/no-engine"}
        self.env["HOME"] = str(folder / "home")

    @property
    def facts(self):
        return json.loads((self.folder / "machine.json").read_text())

    def change(self, **facts):
        (self.folder / "machine.json").write_text(json.dumps(self.facts | facts))

    def nodes(self):
        found = sorted((self.folder / "nodes").iterdir())
        return {node.name: json.loads((node / "container.json").read_text()) for node in found}

    def devices(self, node):
        return sorted(file.name for file in (self.folder / "nodes" / node / "dev").glob("nvidia[0-9]*"))

    def calls(self, start="", node=None):
        """The command lines run so far, on the machine or in one node."""
        entries = map(json.loads, (self.folder / "calls.jsonl").read_text().splitlines())
        return [
            entry["line"] for entry in entries if entry["node"] == node and entry["line"].startswith(start)
        ]

    def run(self, script, *arguments, **env):
        """As Pulumi's command would. Both streams are in `stdout`."""
        return subprocess.run(
            ["/bin/sh", "-c", shell.command(*arguments)],
            input=script,
            env=self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
            timeout=600,
        )

    @contextmanager
    def over_ssh(self):
        """Serve it on loopback, with the real kind installed. Yields the stack's `host` and `ssh`."""
        (self.bin / "kind").symlink_to(program(KIND))
        key = self.folder / "user-key"
        command = [python_env("asyncssh>=2.21,<3") / "python", "-c", SSH_SERVER, key]
        with subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True) as server:
            try:
                port, host_key = server.stdout.readline().split(" ", 1)
                key.chmod(0o600)
                ssh = {"user": "ml", "port": int(port), "privateKeyPath": str(key)}
                yield {"host": {"address": "127.0.0.1", "hostKey": host_key}, "ssh": ssh}
            finally:
                server.kill()


@cache
def _can_enter_nodes():
    trial = "unshare --map-root-user --mount --net mount --bind /tmp /proc/driver"
    return subprocess.run(trial, shell=True, capture_output=True, check=False).returncode == 0


def need_mount_namespaces():
    if not _can_enter_nodes():
        lacking("needs user and mount namespaces")
