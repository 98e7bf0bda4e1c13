"""The command line of each process of a sandbox."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...config.pins.programs import ETCD, KUBERNETES_SERVER
from ..machine.programs import program

LOOPBACK = "127.0.0.1"
Command = list[str | Path]


@dataclass(frozen=True)
class Ports:
    api: int
    etcd: int
    etcd_peer: int


def egress_config() -> dict[str, Any]:
    """Send all that the API server would dial, but etcd, to a socket where nothing listens."""
    nowhere = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "nowhere.sock"}}}
    return {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": name, "connection": nowhere} for name in ("cluster", "controlplane")],
    }


def etcd(folder: Path, ports: Ports) -> Command:
    client, peer = (f"https://{LOOPBACK}:{port}" for port in (ports.etcd, ports.etcd_peer))
    tls = {
        f"{side}{flag}": value
        for side in ("", "peer-")
        for flag, value in (
            ("cert-file", folder / "server.crt"),
            ("key-file", folder / "server.key"),
            ("trusted-ca-file", folder / "ca.crt"),
            ("client-cert-auth", "true"),
        )
    }
    flags = {
        "data-dir": folder / "etcd",
        "listen-client-urls": client,
        "advertise-client-urls": client,
        "listen-peer-urls": peer,
        "initial-advertise-peer-urls": peer,
        "initial-cluster": f"default={peer}",
    }
    return _command(program(ETCD), flags | tls)


def api_server(folder: Path, ports: Ports) -> Command:
    flags = {
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        # The default reconciler refuses a loopback address.
        "endpoint-reconciler-type": "none",
        "secure-port": ports.api,
        "tls-cert-file": folder / "server.crt",
        "tls-private-key-file": folder / "server.key",
        "client-ca-file": folder / "ca.crt",
        "anonymous-auth": "false",
        "authorization-mode": "RBAC",
        "etcd-servers": f"https://{LOOPBACK}:{ports.etcd}",
        "etcd-cafile": folder / "ca.crt",
        "etcd-certfile": folder / "server.crt",
        "etcd-keyfile": folder / "server.key",
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-account-key-file": folder / "accounts.key",
        "service-account-signing-key-file": folder / "accounts.key",
        "service-cluster-ip-range": "10.96.0.0/16",
        "allow-privileged": "true",
        "egress-selector-config-file": folder / "egress.yaml",
        "enable-admission-plugins": "ExtendedResourceToleration",
        # No pod serves a webhook, and no controller would lift a new node's not-ready taint.
        "disable-admission-plugins": "MutatingAdmissionWebhook,ValidatingAdmissionWebhook,"
        "TaintNodesByCondition",
        "profiling": "false",
    }
    return _command(program(KUBERNETES_SERVER, "kube-apiserver"), flags)


def scheduler(folder: Path, ports: Ports) -> Command:
    return _command(program(KUBERNETES_SERVER, "kube-scheduler"), _client_flags(folder))


def controller_manager(folder: Path, ports: Ports) -> Command:
    flags = {
        # Simulated nodes send no heartbeat.
        "controllers": "*,-node-lifecycle-controller",
        "root-ca-file": folder / "ca.crt",
        "service-account-private-key-file": folder / "accounts.key",
        "flex-volume-plugin-dir": folder / "volume-plugins",
        "kube-api-qps": 200,
        "kube-api-burst": 400,
    }
    return _command(program(KUBERNETES_SERVER, "kube-controller-manager"), _client_flags(folder) | flags)


def simulator(folder: Path, ports: Ports) -> Command:
    return [sys.executable, "-m", f"{__package__}.simulator", folder]


def _client_flags(folder: Path) -> dict[str, Any]:
    return {"kubeconfig": folder / "kubeconfig", "secure-port": 0, "leader-elect": "false"}


def _command(path: Path, flags: dict[str, Any]) -> Command:
    return [path, *(f"--{flag}={value}" for flag, value in flags.items())]


# In the order that they start.
STORAGE = {"etcd": etcd, "kube-apiserver": api_server}
CONTROLLERS = {
    "kube-scheduler": scheduler,
    "kube-controller-manager": controller_manager,
    "simulator": simulator,
}
