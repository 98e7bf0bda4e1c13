"""A stand-in for the node that runs Kueue: its kubelet, and the network that leads to the pod.

The real controller runs as a process on loopback, for as long as the release's Deployment exists, with that
release's configuration, service account and certificate.
"""

import select
import socket
import socketserver
import subprocess
from base64 import b64decode
from contextlib import contextmanager, suppress
from threading import Event, Thread

import pytest
import yaml

from gpuyard.components.kube import KubeError
from gpuyard.components.sandbox import commands

from ..clusters import running_sandbox
from ..go_programs import go_program
from .kueue_chart import NAME, SERVICE

KUEUE = "sigs.k8s.io/kueue/cmd/kueue"
HOME = f"/api/v1/namespaces/{SERVICE['namespace']}"
DEPLOYMENT = f"/apis/apps/v1/namespaces/{SERVICE['namespace']}/deployments/{NAME}"
SOCKET = "services.sock"


@contextmanager
def sandbox_with_kueue(folder, pools):
    """A sandbox whose API server calls webhooks, and the node. Of all addresses it reaches Kueue's alone."""
    program = go_program(KUEUE)

    def api_server(folder, ports):
        egress = commands.egress_config()
        way = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": SOCKET}}}
        egress["egressSelections"][0] = {"name": "cluster", "connection": way}
        (folder / "egress.yaml").write_text(yaml.safe_dump(egress))
        off = "MutatingAdmissionWebhook,ValidatingAdmissionWebhook,"
        return [str(part).replace(off, "") for part in commands.api_server(folder, ports)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(commands.STORAGE, "kube-apiserver", api_server)
        with running_sandbox(folder, pools) as plane, KueueNode(plane, program).running() as node:
            yield plane, node


class KueueNode:
    def __init__(self, plane, program):
        self._plane, self._program, self._kube = plane, program, plane.kube()
        self._process, self._down = None, Event()
        self.log = plane.folder / "kueue.log"
        self.ports = dict(zip(("webhook", "health", "metrics"), _free_ports(3), strict=True))

    @contextmanager
    def running(self):
        stop = Event()

        def kubelet():
            while not stop.wait(0.5):
                with suppress(KubeError):
                    self._reconcile()
            self._kill()

        # A relative name, as a socket's path may be no longer than about 100 bytes.
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(self._plane.folder)
            proxy = socketserver.ThreadingUnixStreamServer(SOCKET, lambda client, *_: self._tunnel(client))
        proxy.daemon_threads = True
        threads = [Thread(target=kubelet), Thread(target=proxy.serve_forever)]
        for thread in threads:
            thread.start()
        try:
            yield self
        finally:
            stop.set()
            proxy.shutdown()
            proxy.server_close()
            for thread in threads:
                thread.join()

    @contextmanager
    def down(self):
        """Kueue is killed, and starts again afterwards."""
        self._down.set()
        try:
            yield
        finally:
            self._down.clear()

    def _reconcile(self):
        secret = self._kube.get(f"{HOME}/secrets/kueue-webhook-server-cert")
        if self._down.is_set() or not secret or not self._kube.get(DEPLOYMENT):
            self._kill()
            return
        (certificates := self._plane.folder / "kueue-certificates").mkdir(exist_ok=True)
        for name, data in sorted(secret.get("data", {}).items(), reverse=True):
            if not (file := certificates / name).exists() or file.read_bytes() != b64decode(data):
                file.write_bytes(b64decode(data))
        if self._process is None or self._process.poll() is not None:
            self._start(certificates)

    def _start(self, certificates):
        folder = self._plane.folder
        (text,) = self._kube.request("GET", f"{HOME}/configmaps/kueue-manager-config")["data"].values()
        config = yaml.safe_load(text)
        config["webhook"] = {"host": "127.0.0.1", "port": self.ports["webhook"], "certDir": str(certificates)}
        config["health"]["healthProbeBindAddress"] = f"127.0.0.1:{self.ports['health']}"
        config["metrics"]["bindAddress"] = f"127.0.0.1:{self.ports['metrics']}"
        # A restart would wait for the old lease, and the visibility server writes to /visibility.
        config["leaderElection"]["leaderElect"] = False
        config["featureGates"] = {"VisibilityOnDemand": False}
        (folder / "kueue.yaml").write_text(yaml.safe_dump(config))
        kubeconfig = yaml.safe_load(self._plane.kubeconfig_path.read_text())
        kubeconfig["users"][0]["user"] = {"token": self.token(NAME)}
        (folder / "kueue.kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        flags = [f"--config={folder / 'kueue.yaml'}", f"--kubeconfig={folder / 'kueue.kubeconfig'}"]
        with self.log.open("a") as log:
            self._process = subprocess.Popen([self._program, *flags], env={}, stdout=log, stderr=log)

    def token(self, account):
        asked = {"spec": {"expirationSeconds": 86400}}
        return self._kube.create(f"{HOME}/serviceaccounts/{account}/token", asked)["status"]["token"]

    def _kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def _tunnel(self, client):
        with suppress(OSError, KubeError, IndexError):
            with client.makefile("rb", buffering=0) as request:
                wanted = request.readline().split()[1].decode()
                while request.readline().strip():
                    pass
            service = self._kube.get(f"{HOME}/services/{SERVICE['name']}")
            if not service or wanted != f"{service['spec']['clusterIP']}:443":
                return
            with socket.create_connection(("127.0.0.1", self.ports["webhook"])) as pod:
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                while data := (source := select.select([client, pod], [], [])[0][0]).recv(65536):
                    (pod if source is client else client).sendall(data)


def _free_ports(count):
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    return ports
