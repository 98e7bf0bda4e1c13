#!/usr/bin/python3 -uP
"""A stand-in for k3s on a test host.

A server runs real etcd, as a real member, and a real API server. The rest is imitation: k3s's rules for
settings, tokens, node passwords, leaving etcd and joining it again, and a node that reports Ready and runs
no pod.
"""

import hashlib
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
import uuid
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import yaml

# Names of flags in k3s's pkg/cli/cmds/agent.go and server.go. k3s only warns of another; this refuses it.
AGENT_KEYS = {"server", "token", "node-name", "node-ip", "node-external-ip", "flannel-iface", "node-taint"}
AGENT_KEYS |= {
    "node-label",
    "default-runtime",
    "kubelet-arg",
    "data-dir",
    "disable-default-registry-endpoint",
}
SERVER_KEYS = AGENT_KEYS | {"cluster-init", "agent-token", "tls-san", "advertise-address", "disable"}
SERVER_KEYS |= {"cluster-cidr", "service-cidr", "flannel-backend", "flannel-external-ip"}
SERVER_KEYS |= {"secrets-encryption", "kube-apiserver-arg"}
MUST_MATCH = ("cluster-cidr", "service-cidr", "flannel-backend", "secrets-encryption", "agent-token")

SETTINGS = Path("/etc/rancher/k3s")
CONFIG = {
    key: value
    for file in (*SETTINGS.glob("config.yaml"), *sorted(SETTINGS.glob("config.yaml.d/*.yaml")))
    for key, value in yaml.safe_load(file.read_text()).items()
}
DATA = Path(CONFIG.get("data-dir", "/var/lib/rancher/k3s"))
SERVER, NODES, SUPERVISOR_PORT = DATA / "server", "/api/v1/nodes", 9345
REMOVE, REMOVED = "etcd.k3s.cattle.io/remove", "etcd.k3s.cattle.io/removed-node-name"
SERVER_LABEL = "node-role.kubernetes.io/control-plane"
SERVER_LABELS = {SERVER_LABEL: "true", "node-role.kubernetes.io/etcd": "true"}
TOMBSTONE = SERVER / "db/etcd/tombstone"


def run(*line):
    return subprocess.run(line, check=True, capture_output=True, text=True, cwd=DATA).stdout


def etcdctl(*line):
    return run("/opt/real/etcdctl", *line)


def start(*line):
    return subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *line], cwd=DATA, stderr=subprocess.DEVNULL)


def exit_with(etcd):
    """etcd ends by itself when its member is removed. k3s then leaves a tombstone, and exits too."""
    if etcd.wait() >= 0:
        TOMBSTONE.touch()
    os._exit(1)


def encoded(name):
    return b64encode((DATA / name).read_bytes()).decode()


def write_kubeconfig(path, server, user):
    entries = {
        "cluster": {"server": f"https://{server}:6443", "certificate-authority-data": encoded("ca.crt")},
        "user": user,
        "context": {"cluster": "default", "user": "default"},
    }
    config = {f"{kind}s": [{"name": "default", kind: entry}] for kind, entry in entries.items()}
    path.write_text(yaml.safe_dump(config | {"apiVersion": "v1", "current-context": "default"}))


def until_it_works(action):
    while True:
        try:
            return action()
        except HTTPError as error:
            print(f"Waiting: {error.read().decode()[:200]}")
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"Waiting: {error}")
        time.sleep(1)


class K3s:
    def __init__(self, release, role):
        self.release, self.is_server, self.config = release, role == "server", CONFIG
        if unknown := self.config.keys() - (SERVER_KEYS if self.is_server else AGENT_KEYS):
            sys.exit(f"Unknown flags {unknown}")
        if "default-runtime" in self.config and not shutil.which("nvidia-container-runtime"):
            sys.exit("default runtime nvidia was not found")
        self.name, self.ip = self.config["node-name"], self.config["node-ip"]
        self.servers = [self.ip if self.is_server else urlsplit(self.config["server"]).hostname]
        (DATA / "agent").mkdir(parents=True, exist_ok=True)
        password = Path("/etc/rancher/node/password")
        if not password.exists():
            password.parent.mkdir(exist_ok=True)
            password.write_text(uuid.uuid4().hex)
        self.password = password.read_text()

    def api(self, path, body=None, method=None):
        """Asks the servers in turn, as k3s's own load balancer does."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.shared['bearer']}", "Content-Type": kind}
        for server in self.servers:
            request = Request(
                f"https://{server}:6443{path}", body and json.dumps(body).encode(), headers, method=method
            )
            try:
                return json.load(urlopen(request, context=self.tls, timeout=20))
            except HTTPError:
                raise
            except OSError as error:
                failure = error
        raise failure

    def join(self):
        ask = {"token": self.config["token"], "config": self.config, "server": self.is_server}
        url = f"http://{urlsplit(self.config['server']).hostname}:{SUPERVISOR_PORT}"
        return json.load(urlopen(url, json.dumps(ask).encode(), timeout=60))

    def admit(self, ask):
        user, password = ("server", "token") if ask["server"] else ("node", "agent-token")
        if ask["token"] != f"{self.prefix}::{user}:{self.shared[password]}":
            raise PermissionError("not authorized")
        if not ask["server"]:
            return {key: self.shared[key] for key in ("ca.crt", "bearer")}
        if any(ask["config"].get(key) != self.config.get(key) for key in MUST_MATCH):
            raise PermissionError("critical configuration value mismatch between servers")
        name, peer = ask["config"]["node-name"], f"http://{ask['config']['node-ip']}:2380"
        if peer not in etcdctl("member", "list"):
            etcdctl("member", "add", name, f"--peer-urls={peer}")
        members = [line.split(", ") for line in etcdctl("member", "list").splitlines()]
        return self.shared | {"members": ",".join(f"{member[2] or name}={member[3]}" for member in members)}

    def found(self):
        curve = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        run("openssl", "req", "-x509", *curve, "-subj", "/CN=ca", "-keyout", "ca.key", "-out", "ca.crt")
        files = {name: (DATA / name).read_text() for name in ("ca.crt", "ca.key")}
        tokens = {key: self.config[key] for key in ("token", "agent-token")}
        return files | tokens | {"bearer": uuid.uuid4().hex, "members": f"{self.name}=http://{self.ip}:2380"}

    def certify(self, name, subject, names):
        spelt = ",".join(f"{'IP' if name[0].isdigit() else 'DNS'}:{name}" for name in names)
        run(
            *(
                "openssl",
                "req",
                "-x509",
                "-CA",
                "ca.crt",
                "-CAkey",
                "ca.key",
                "-days",
                "365",
                "-subj",
                subject,
            ),
            *("-key", "ca.key", "-out", f"{name}.crt", "-addext", f"subjectAltName={spelt}"),
            *("-addext", "basicConstraints=CA:FALSE"),
        )

    def start_server(self):
        (SERVER / "db").mkdir(parents=True, exist_ok=True)
        (SERVER / "token").write_text(f"{self.prefix}::server:{self.shared['token']}\n")
        (DATA / "ca.key").write_text(self.shared["ca.key"])
        (DATA / "tokens.csv").write_text(f"{self.shared['bearer']},k3s,k3s,system:masters\n")
        self.certify("serving", "/CN=k3s", ["127.0.0.1", self.ip, *self.config["tls-san"]])
        if not (DATA / "admin.crt").exists():
            self.certify("admin", "/O=system:masters/CN=system:admin", ["admin"])
        admin = {"client-certificate-data": encoded("admin.crt"), "client-key-data": encoded("ca.key")}
        write_kubeconfig(SETTINGS / "k3s.yaml", "127.0.0.1", admin)
        peer, state = f"http://{self.ip}:2380", "existing" if "," in self.shared["members"] else "new"
        etcd = start(
            *("/opt/real/etcd", f"--name={self.name}", "--data-dir=server/db/etcd", "--unsafe-no-fsync"),
            *(
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                "--election-timeout=3000",
            ),
            *(f"--initial-cluster={self.shared['members']}", f"--initial-cluster-state={state}"),
        )
        threading.Thread(target=exit_with, args=(etcd,), daemon=True).start()
        until_it_works(lambda: etcdctl("get", "quorum"))
        start(
            *("/opt/real/kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--client-ca-file=ca.crt"),
            *("--tls-cert-file=serving.crt", "--tls-private-key-file=ca.key", "--token-auth-file=tokens.csv"),
            *("--service-account-key-file=ca.crt", "--service-account-signing-key-file=ca.key"),
            *("--service-account-issuer=k3s", f"--service-cluster-ip-range={self.config['service-cidr']}"),
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *(f"--{argument}" for argument in self.config["kube-apiserver-arg"]),
        )

    def register(self):
        """Labels and taints count at the first registration only."""
        taints = [
            dict(zip(("key", "effect"), text.split(":"), strict=True)) for text in self.config["node-taint"]
        ]
        labels = {"kubernetes.io/hostname": self.name} | (SERVER_LABELS if self.is_server else {})
        known = {node["metadata"]["name"]: node["metadata"] for node in self.api(NODES)["items"]}
        if self.name not in known:
            metadata = {"name": self.name, "labels": labels, "annotations": {"password": self.password}}
            self.api(NODES, {"metadata": metadata, "spec": {"taints": taints}})
        elif known[self.name]["annotations"]["password"] != self.password:
            raise PermissionError("Node password rejected, duplicate hostname")
        status = {
            "nodeInfo": {"kubeletVersion": self.release},
            "addresses": [{"type": "InternalIP", "address": self.ip}],
        }
        self.api(f"{NODES}/{self.name}/status", {"status": status}, "PATCH")

    def tend(self):
        nodes = self.api(NODES)["items"]
        for pod in self.api(f"/api/v1/pods?fieldSelector=spec.nodeName={self.name}")["items"]:
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**pod["metadata"])
            if "deletionTimestamp" in pod["metadata"]:
                self.api(f"{path}?gracePeriodSeconds=0", method="DELETE")
            elif pod["status"]["phase"] == "Pending":
                self.api(f"{path}/status", {"status": {"phase": "Running"}}, "PATCH")
        for node in filter(lambda node: "addresses" in node["status"], nodes):
            address = node["status"]["addresses"][0]["address"]
            if SERVER_LABEL in node["metadata"]["labels"] and address not in self.servers:
                self.servers.append(address)
            if self.is_server:
                self.watch_over(node, address)

    def watch_over(self, node, address):
        name, notes = node["metadata"]["name"], node["metadata"]["annotations"]
        with socket.socket() as knock:
            knock.settimeout(1)
            ready = str(knock.connect_ex((address, SUPERVISOR_PORT)) == 0)
        if [condition["status"] for condition in node["status"].get("conditions", [])] != [ready]:
            self.api(
                f"{NODES}/{name}/status",
                {"status": {"conditions": [{"type": "Ready", "status": ready}]}},
                "PATCH",
            )
        if REMOVE in notes and REMOVED not in notes and name != self.name:
            self.api(f"{NODES}/{name}", {"metadata": {"annotations": self.remove_member(name)}}, "PATCH")

    def remove_member(self, name):
        """Returns the node's new annotations. A request that etcd refuses is cleared."""
        for member in etcdctl("member", "list").splitlines():
            if member.split(", ")[2] == name:
                try:
                    etcdctl("member", "remove", member.split(",")[0])
                except subprocess.CalledProcessError:
                    return {REMOVE: None}
        return {REMOVED: name}

    def serve(self):
        saved = DATA / "agent/shared.json"
        if TOMBSTONE.exists():
            shutil.rmtree(TOMBSTONE.parent)
        if self.is_server and not TOMBSTONE.parent.exists() and "server" in self.config:
            saved.unlink(missing_ok=True)
        if not saved.exists():
            saved.write_text(
                json.dumps(until_it_works(self.join) if "server" in self.config else self.found())
            )
        self.shared = json.loads(saved.read_text())
        (DATA / "ca.crt").write_text(self.shared["ca.crt"])
        self.prefix = "K10" + hashlib.sha256(self.shared["ca.crt"].encode()).hexdigest()
        self.tls = ssl.create_default_context(cadata=self.shared["ca.crt"])
        if self.is_server:
            self.start_server()
        write_kubeconfig(DATA / "agent/kubelet.kubeconfig", self.servers[0], {"token": self.shared["bearer"]})
        until_it_works(self.register)
        supervisor = ThreadingHTTPServer((self.ip, SUPERVISOR_PORT), Supervisor)
        supervisor.k3s = self
        threading.Thread(target=supervisor.serve_forever, daemon=True).start()
        with Path("/var/log/stand-ins.log").open("a") as trace:
            trace.write(f"k3s started {self.release} {time.time()}\n")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
        while True:
            until_it_works(self.tend)
            time.sleep(1.5)


class Supervisor(BaseHTTPRequestHandler):
    def do_POST(self):
        ask = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, answer = 200, self.server.k3s.admit(ask)
        except (PermissionError, subprocess.CalledProcessError) as error:
            status, answer = 401, str(error)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


def main(release, command, *arguments):
    if command == "kubectl":
        os.execve(
            "/opt/real/kubectl", ["kubectl", *arguments], os.environ | {"KUBECONFIG": SETTINGS / "k3s.yaml"}
        )
    elif (command, *arguments) == ("certificate", "rotate"):
        (DATA / "admin.crt").unlink(missing_ok=True)
    elif command in ("server", "agent") and not arguments:
        if Path("/etc/stand-in-blurts").exists():
            print(*(file.read_text() for file in SETTINGS.rglob("*.*") if file.is_file()))
            sys.exit("level=fatal blurted its settings, as the test asked")
        K3s(release, command).serve()
    else:
        sys.exit(f"The stand-in has no `k3s {command} {' '.join(arguments)}`")


if __name__ == "__main__":
    main(*sys.argv[1:])
