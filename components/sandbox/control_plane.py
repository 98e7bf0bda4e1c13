"""One sandbox: a private folder, and the processes that serve it."""

import hashlib
import json
import random
import shutil
import socket
import uuid
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from ...config.problems import Failure
from ..kube import Kube, wait_for
from ..kube.kubeconfigs import one_context
from ..machine.places import write_private
from . import commands, pki
from .commands import LOOPBACK, Ports
from .processes import Daemon, stop_all_in

START_SECONDS = 180


@dataclass(frozen=True)
class ControlPlane:
    folder: Path

    @property
    def identity(self) -> str | None:
        """What tells this cluster from an earlier one in the same folder. None before it is made."""
        return str(self._record()["identity"]) if (self.folder / "sandbox.json").exists() else None

    @property
    def kubeconfig_path(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def daemons(self) -> list[Daemon]:
        return [Daemon(self.folder, name) for name in commands.STORAGE | commands.CONTROLLERS]

    def kube(self) -> Kube:
        return Kube(self.kubeconfig_path.read_text())

    def start(self) -> None:
        """Make the sandbox if it is new, and start whichever of its processes is not running."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            if self.identity is None:
                self._make()
            self._stop_outdated_simulator()
            kube = self.kube()
            self._run(commands.STORAGE, lambda: kube.answers("/readyz"))
            self._run(
                commands.CONTROLLERS, lambda: kube.get("/api/v1/namespaces/default/serviceaccounts/default")
            )

    def stop(self) -> None:
        for daemon in reversed(self.daemons):
            daemon.stop()

    def remove(self) -> None:
        stop_all_in(self.folder)
        shutil.rmtree(self.folder, ignore_errors=True)

    def set_nodes(self, nodes: dict[str, Any]) -> None:
        """Tell the simulator which pools there are. See `nodes.describe`."""
        write_private(self.folder / "nodes.json", json.dumps(nodes))

    def _stop_outdated_simulator(self) -> None:
        """One that an earlier gpuyard started would misread today's description of the nodes."""
        here, stamp = Path(__file__).parent, self.folder / "simulator.version"
        sources = [here / "nodes.py", *sorted(here.glob("simulator/*.py"))]
        version = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
        if not stamp.exists() or stamp.read_text() != version:
            Daemon(self.folder, "simulator").stop()
            write_private(stamp, version)

    def _record(self) -> dict[str, Any]:
        record: dict[str, Any] = json.loads((self.folder / "sandbox.json").read_text())
        return record

    def _make(self) -> None:
        ports = _free_ports()
        pki.generate(self.folder)
        write_private(self.folder / "egress.yaml", yaml.safe_dump(commands.egress_config()))
        write_private(self.kubeconfig_path, self._kubeconfig(ports.api))
        # Written last: until it exists, the next run starts afresh.
        record = {"identity": str(uuid.uuid4()), "ports": asdict(ports)}
        write_private(self.folder / "sandbox.json", json.dumps(record))

    def _kubeconfig(self, port: int) -> str:
        def data(file: str) -> str:
            return b64encode((self.folder / file).read_bytes()).decode()

        cluster = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority-data": data("ca.crt")}
        user = {"client-certificate-data": data("admin.crt"), "client-key-data": data("admin.key")}
        return yaml.safe_dump(one_context("sandbox", cluster, user))

    def _run(
        self, group: Mapping[str, Callable[[Path, Ports], commands.Command]], ready: Callable[[], Any]
    ) -> None:
        ports = Ports(**self._record()["ports"])
        daemons = [Daemon(self.folder, name) for name in group]
        for daemon in daemons:
            if not daemon.running():
                daemon.start(group[daemon.name](self.folder, ports))

        def probe() -> Any:
            for daemon in daemons:
                daemon.require_running()
            return ready()

        if not wait_for(probe, START_SECONDS, 0.2):
            raise Failure(f"The sandbox was not ready in {START_SECONDS} s. Its logs are in {self.folder}.")


def _free_ports() -> Ports:
    """Below the range that the kernel hands out itself, so that they are still free after a restart."""
    candidates = random.sample(range(20000, 32000), 1000)
    return Ports(*islice(filter(_is_free, candidates), 3))


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True
