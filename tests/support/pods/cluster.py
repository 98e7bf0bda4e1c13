"""An ordinary kubeadm stack on two test hosts, from the full charts, whose pods really run.

Stand-ins: the cards and their driver's libraries, flannel's routing, NFS and kine.
"""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from gpuyard.components.kube import is_true, wait_for

from ..hosts import AMPERE, LAB_ADDRESS, Lab
from ..hosts_site import Site
from ..paths import GPUYARD, lacking
from . import images
from .gpu_host import host_programs
from .registry import ADDRESS, Registry

CARDS = 2
PATIENCE = 900
# A namespace that may reach Ray.
RESEARCH = "research"
NFS = {"server": "192.0.2.20", "path": "/data"}
_EXPORT = f"/var/lib/kubelet/plugins/csi-nfsplugin/exports/{NFS['server']}{NFS['path']}"
_RAY_ENV = {
    # The image has all that the training example installs.
    "PIP_NO_INDEX": "1",
    "OMP_NUM_THREADS": "1",
    # Two hosts share this machine's cores, perhaps with other tests.
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "300",
    "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "300",
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_health_check_failure_threshold": "30",
    "RAY_worker_register_timeout_seconds": "300",
}


class Cluster(Site):
    """`lab.hosts` has `server` and `worker`, which has the cards. Edit `stack`, then call `up`."""

    def __init__(self, lab, project, mirror, registry):
        server, worker = lab.hosts["server"], lab.hosts["worker"]
        pools = {
            "control": {"role": "server", "hosts": [server.entry]},
            "a100": {"gpu": {"count": CARDS}, "cpus": 2, "memoryGiB": 8, "hosts": [worker.entry]},
        }
        mirrors = {host: {"mirrors": [f"http://{ADDRESS}"]} for host in sorted(registry.hosts)}
        super().__init__(lab, project, "kubeadm", mirror=mirror, cluster={"registries": mirrors}, **pools)
        self.registry = registry
        for key in ("gpu", "metricsServer", "storage"):
            del self.stack[key]
        self.stack["volumes"] = {"data": {"nfs": NFS, "mountPath": "/data"}}
        self.stack["ray"] = {
            "enabled": True,
            # A host may have only two cores.
            "head": {"cpus": 0.1},
            "idleSeconds": 20,
            "allowNamespaces": [RESEARCH],
            "env": dict(_RAY_ENV),
        }

    def serve(self, named_images):
        for name, image in named_images.items():
            self.registry.add(name, image)

    def gpuyard(self, *arguments):
        """The command, in the stack's project. The result has both streams in `output`."""
        result = self.lab.run(GPUYARD, *arguments, cwd=self.project.folder, env=self.project.env, check=False)
        result.output = result.stdout + result.stderr
        return result

    @contextmanager
    def opened(self, page):
        """Yields what `gpuyard open` printed, while it forwards."""
        log = self.lab.folder / f"open-{page}.log"
        line, where = [*self.lab.network.enter, GPUYARD, "open", page], self.project.folder
        with (
            log.open("w") as output,
            subprocess.Popen(line, cwd=where, env=self.project.env, stdout=output, stderr=output) as process,
        ):
            try:
                wait_for(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, PATIENCE)
                assert process.poll() is None, log.read_text()
                yield log.read_text()
            finally:
                process.terminate()

    def items(self, kind, *options):
        return json.loads(self.kubectl("get", kind, "--output=json", *options))["items"]

    @contextmanager
    def pod(self, name, namespace="default", container=(), kubectl=None, **spec):
        """Yields a function that runs a command in an idle pod, and returns its output."""
        kubectl = kubectl or self.kubectl
        idle = ["sh", "-c", "trap exit TERM; sleep infinity & wait"]
        main = {"name": "main", "image": images.BUSYBOX, "command": idle, **dict(container)}
        account = {"kind": "ServiceAccount", "metadata": {"name": "test", "namespace": namespace}}
        objects = [
            {"kind": "Namespace", "metadata": {"name": namespace}},
            # The namespace's own appears only a moment later.
            account,
            {
                "kind": "Pod",
                "metadata": {"name": name, "namespace": namespace},
                "spec": {"serviceAccountName": "test", "containers": [main], **spec},
            },
        ]
        manifest = {"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", **o} for o in objects]}
        kubectl("apply", "--validate=false", "--server-side", "-f", "-", input=json.dumps(manifest))
        try:
            path = f"/api/v1/namespaces/{namespace}/pods/{name}"
            started = wait_for(lambda: is_true(kubectl.get(path), "Ready"), PATIENCE, 2)
            assert started, kubectl("describe", "pod", "-n", namespace, name)
            yield lambda *command, **options: kubectl(
                "exec", "-i", "-n", namespace, name, "--", *command, **options
            )
        finally:
            kubectl("delete", "pod", "-n", namespace, name)


@contextmanager
def hosts_and_registry(folder, project, mirror):
    """Yields the cluster before its first `up`."""
    if not all(map(shutil.which, ("cc", "nm"))):
        lacking("needs a C compiler")
    with Lab(folder) as lab:
        lab.binaries = host_programs(folder / "real")
        registry = Registry(folder / "registry")
        for group in (images.kubernetes, images.flannel, images.basics, images.nfs, images.gpus, images.ray):
            for name, image in group().items():
                registry.add(name, image)
        lab.enter_context(registry.serving(lab, images.debian() / "usr/bin/docker-registry"))
        lab.shared = folder / "export"
        lab.shared.mkdir()
        os.chown(lab.shared, 1000, 100)
        lab.boot("server")
        lab.boot("worker", gpus=[AMPERE] * CARDS, driver=True).run(f"/opt/real/cards.sh {CARDS}")
        for host in lab.hosts.values():
            _prepare(host)
        yield Cluster(lab, project, mirror, registry)


def _prepare(host):
    # CoreDNS needs one to start. Nothing answers there.
    host.run(f"echo nameserver {LAB_ADDRESS} >/etc/resolv.conf")
    host.run(f"mkdir -p {_EXPORT}; mount --bind /opt/shared {_EXPORT}")
    # On a busy machine a whole host would get the time of one process, and Ray's head would not start.
    for cgroup in host.cgroups:
        for name, weight in (("cpu.shares", "4096"), ("cpu.weight", "400")):
            if (cgroup / name).exists():
                (cgroup / name).write_text(weight)
