"""Test hosts: Debian under systemd-nspawn, on a network of their own that has no way out.

    with Lab(folder) as lab:
        server, worker = lab.boot("server"), lab.boot("worker", gpus=[AMPERE])
        calls = lab.attach(project)
        project.configure(lab.stack("k3s", control={"role": "server", "hosts": [server.entry]}, ...)).up()

sshd, sudo, apt, systemd, containerd, etcd, kubeadm and the kubelet are real. k3s, NVIDIA's software, the
cards and whatever would change the shared kernel are the stand-ins in `stand_ins/hosts/`.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from gpuyard.components.kube import wait_for

from . import hosts_image
from .hosts_image import STAND_INS
from .stand_ins import command_provider, download_sites

LAB_ADDRESS = "10.200.0.1"
SITE = f"http://{LAB_ADDRESS}:8000"
USER = "ops"
# PCI class and device id.
AMPERE, PASCAL, NVSWITCH = "0x030200:0x20b0", "0x030000:0x1b06", "0x068000:0x1af1"
# The one card that needs driver 595.
BLACKWELL = "0x030200:0x2c3a"


def _run(*arguments, check=True, **options):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=900, **options)
    assert not check or result.returncode == 0, f"{arguments}\n{result.stdout}{result.stderr}"
    return result


def new_key(path):
    _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path)
    return Path(f"{path}.pub").read_text().strip()


class Network:
    """A network namespace that lasts as long as this process keeps a pipe open."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], **pipes)
        self.holder.stdout.readline()
        self.path = f"/proc/{self.holder.pid}/ns/net"
        self.enter = ["nsenter", f"--net={self.path}"]

    def ip(self, *lines):
        _run(*self.enter, "ip", "-batch", "-", input="\n".join(lines))

    def close(self):
        self.holder.communicate()


class Lab(ExitStack):
    """`delay` is the seconds that each download of k3s or of a package takes."""

    def __init__(self, folder, delay=0):
        hosts_image.require()
        super().__init__()
        self.folder, self.hosts, self.site = folder, {}, folder / "site"
        self.root, self.binaries = hosts_image.root(), hosts_image.binaries()
        # A folder that hosts booted from now on all have as /opt/shared.
        self.shared = None
        self.key = folder / "key"
        self.public_key = new_key(self.key)
        download_sites.build(self.site)
        self.network = Network()
        self.callback(self.network.close)
        self.network.ip(
            "link set lo up",
            "link add lab type bridge",
            f"address add {LAB_ADDRESS}/24 dev lab",
            "link set lab up",
        )
        serve = [sys.executable, "-P", STAND_INS / "download_site.py", LAB_ADDRESS, self.site, str(delay)]
        server = subprocess.Popen([*self.network.enter, *serve], stdin=subprocess.PIPE)
        self.callback(server.communicate)

    def boot(self, name, *, wait=True, **hardware):
        host = self.hosts[name] = Host(self, name, len(self.hosts) + 10, **hardware)
        self.callback(host.remove)
        host.start()
        return host.wait() if wait else host

    def attach(self, project):
        """Run a project's Pulumi inside the lab. Returns a function that lists the SSH commands so far."""
        calls = command_provider.install(project)
        wrapper = project.folder / ".command-stand-in" / "pulumi"
        real = shutil.which("pulumi", path=project.env["PATH"])
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([*self.network.enter, real])} "$@"\n')
        wrapper.chmod(0o755)
        project.env.pop("SSH_AUTH_SOCK", None)
        return calls

    def stack(self, target, mirror=None, cluster=(), **pools):
        """A stack with no add-on, or given a mirror, with the device plugin."""
        sites = ("toolkit", "driver", *(["k3s"] if target == "k3s" else ["kubernetes", "containerd"]))
        settings = {
            "target": target,
            "version": hosts_image.RELEASE[1:].rpartition(".")[0],
            **({"release": hosts_image.RELEASE} if target == "kubeadm" else {}),
            "ssh": {"user": USER, "privateKeyPath": str(self.key)},
            "downloads": {name: f"{SITE}/{name}" for name in sites},
        }
        gpu = {"stack": "device-plugin" if mirror else "none", "check": {"enabled": False}}
        off = {key: {"enabled": False} for key in ("ray", "metricsServer", "storage")}
        mirrored = {"mirror": str(mirror)} if mirror else {}
        return {"cluster": settings | dict(cluster), "pools": pools, "gpu": gpu, **off, **mirrored}

    def run(self, *arguments, **options):
        return _run(*self.network.enter, *arguments, **options)

    def kubectl(self, project):
        """kubectl from where the user sits, with the stack's own kubeconfig."""
        kubeconfig = self.folder / f"kubeconfig-{uuid.uuid4().hex}"
        kubeconfig.write_text(project.outputs()["kubeconfig"])
        return Kubectl(self, kubeconfig)

    def requests(self):
        return (self.site / "requests").read_text().splitlines()


class Kubectl:
    def __init__(self, lab, kubeconfig):
        self.lab = lab
        self.line = [
            lab.binaries / "kubectl",
            "--kubeconfig",
            kubeconfig,
            "--cache-dir",
            f"{kubeconfig}.cache",
        ]

    def __call__(self, *arguments, **options):
        return self.lab.run(*self.line, *arguments, **options).stdout

    def get(self, path):
        return json.loads(self("get", "--raw", path))

    def create(self, manifest):
        self("create", "--validate=false", "-f", "-", input=json.dumps(manifest))

    def nodes(self):
        return {node["metadata"]["name"]: node for node in self.get("/api/v1/nodes")["items"]}

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.get("/api/v1/namespaces/default/pods")["items"]}


class Host:
    """`gpus` are its PCI devices. With `driver`, it has a working one that no package installed."""

    def __init__(self, lab, name, number, gpus=(), driver=False, hostname=None):
        self.lab, self.name, self.folder = lab, name, lab.folder / name
        self.address = f"{LAB_ADDRESS.rpartition('.')[0]}.{number}"
        self.settings = {"HOST_NAME": hostname or name, "CARDS": " ".join(gpus), "DRIVER": "1" * driver}
        self.folder.mkdir()
        self.host_key = new_key(self.folder / "host_key")
        self.entry = {"address": self.address, "hostKey": self.host_key}
        self.network, self.process, self.cgroups = Network(), None, []
        # Its port on the lab's bridge.
        self.port = f"host{number}"
        lab.network.ip(
            f"link add {self.port} type veth peer name eth0 netns {self.network.holder.pid}",
            f"link set {self.port} master lab up",
        )
        self.network.ip(
            f"address add {self.address}/24 dev eth0",
            "link set eth0 up",
            f"route add default via {LAB_ADDRESS}",
        )

    def start(self):
        """Each host has cgroups of its own, or their systemds would take each other's services."""
        self.cgroups = _new_cgroups(f"gpuyard-test-{uuid.uuid4().hex[:8]}")
        env = self.settings | {
            "PATH": os.environ["PATH"],
            "IMAGE": str(self.lab.root),
            "REAL": str(self.lab.binaries),
            "SHARED": str(self.lab.shared or ""),
            "NETWORK": self.network.path,
            "USER_KEY": self.lab.public_key,
            "CGROUPS": " ".join(map(str, self.cgroups)),
        }
        with (self.folder / "console").open("a") as console:
            self.process = psutil.Popen(
                ["setpriv", "--pdeathsig", "TERM", "unshare", "--mount", "bash", STAND_INS / "boot.sh"],
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
            )

    def wait(self):
        knock = ["bash", "-c", f"read -t 5 </dev/tcp/{self.address}/22"]

        def answers():
            assert self.process.poll() is None, (self.folder / "console").read_text()
            return self.lab.run(*knock, check=False).returncode == 0

        assert wait_for(answers, 300, 1), (self.folder / "console").read_text()
        return self

    def run(self, script, **options):
        """As root, through no SSH. Returns the output."""
        init = next(child for child in self.process.children(recursive=True) if child.name() == "systemd")
        env = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        result = _run("nsenter", "--all", "--target", init.pid, "bash", "-ec", script, env=env, **options)
        return result.stdout.strip()

    def has(self, path):
        return self.run(f"test -e {path} && echo yes", check=False) == "yes"

    def power_off(self):
        if self.process:
            family = [self.process, *self.process.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            self.process.wait()
            for cgroup in self.cgroups:
                wait_for(lambda cgroup=cgroup: _removed(cgroup), 60, 0.2)
        self.process = None

    def reimage(self):
        """A fresh OS, with the same address and host key."""
        self.power_off()
        shutil.rmtree(self.folder / "disk")
        self.start()
        return self.wait()

    def remove(self):
        self.power_off()
        self.network.close()
        shutil.rmtree(self.folder / "disk", ignore_errors=True)


def _new_cgroups(name):
    """One below each cgroup of this process."""
    mounts = [line.split()[1:4] for line in Path("/proc/mounts").read_text().splitlines()]
    made = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        for point, kind, options in mounts:
            if kind == ("cgroup" if controllers else "cgroup2") and controllers.split(",")[0] in [
                *options.split(","),
                "",
            ]:
                made.append(Path(point + own, name))
                made[-1].mkdir()
                for key in ("cpuset.cpus", "cpuset.mems") if "cpuset" in controllers else ():
                    (made[-1] / key).write_text((made[-1].parent / key).read_text())
    return made


def _removed(cgroup):
    for folder, _, _ in os.walk(cgroup, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
    return not cgroup.exists()
