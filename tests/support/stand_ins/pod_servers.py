"""Stand-ins on loopback for what pods would serve, and for the way that a port is forwarded to them."""

import json
import re
import socket
import socketserver
import ssl
import struct
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from select import select
from threading import Thread
from urllib.parse import urlsplit

import yaml

LOOPBACK = "127.0.0.1"


@contextmanager
def serving(server):
    server.daemon_threads = True
    server.port = server.server_address[1]
    Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def web(answer):
    """`answer(request)` returns a status, a body and perhaps headers."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = answer(self)
            content = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    return serving(ThreadingHTTPServer((LOOPBACK, 0), Handler))


class StandInRay:
    """Ray's Jobs API. It runs nothing: each job comes to `outcome`, a status and a log."""

    def __init__(self, token):
        self.token, self.jobs, self.submitted = token, {}, []
        self.outcome = ("RUNNING", "")

    def __call__(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return 403, "Forbidden"
        name, _, action = request.path.removeprefix("/api/jobs/").partition("/")
        if not name:
            self.submitted.append(job := json.loads(request.body))
            self.jobs[job["submission_id"]] = self.outcome
            return 200, {"submission_id": job["submission_id"]}
        if name not in self.jobs:
            return 404, "No such job"
        status, log = self.jobs[name]
        if action == "stop":
            self.jobs[name] = ("STOPPED", log)
        elif request.command == "DELETE":
            if status == "RUNNING":
                return 500, "The job is in a non-terminal state"
            del self.jobs[name]
        return 200, {"logs": log} if action == "logs" else {"status": status}


def stand_in_kubeflow(changes=None):
    """The pages of oauth2-proxy and Dex, as Kubeflow sets them up."""
    pages = {
        "/": (403, '<form method="GET" action="/oauth2/start"><button>Sign in with Dex</button></form>'),
        "/oauth2/start": (302, "", {"Location": "/dex/auth?client_id=kubeflow-oidc-authservice"}),
        "/dex/auth": (302, "", {"Location": "/dex/auth/local/login?state=1"}),
        "/dex/auth/local/login": (200, '<input required id="password" name="password" type="password"/>'),
    } | (changes or {})
    return lambda request: pages.get(urlsplit(request.path).path, (404, ""))


class StandInPortForwarder(socketserver.ThreadingTCPServer):
    """In front of a sandbox's API server, which reaches no pod. It answers `kubectl port-forward` itself.

    `backends` has the loopback port that stands for the pods of each namespace.
    """

    def __init__(self, plane):
        super().__init__((LOOPBACK, 0), None)
        self.backends, self.tunnels = {}, set()
        config = yaml.safe_load(plane.kubeconfig_path.read_text())
        cluster = config["clusters"][0]["cluster"]
        self._api = (LOOPBACK, urlsplit(cluster["server"]).port)
        cluster["server"] = f"https://{LOOPBACK}:{self.server_address[1]}"
        self.kubeconfig = yaml.safe_dump(config)
        self._inward = _tls(ssl.PROTOCOL_TLS_SERVER, plane.folder, "server")
        self._onward = _tls(ssl.PROTOCOL_TLS_CLIENT, plane.folder, "admin")

    def drop_tunnels(self):
        for tunnel in list(self.tunnels):
            with suppress(OSError):
                socket.socket.shutdown(tunnel, socket.SHUT_RDWR)

    def finish_request(self, request, _):
        with suppress(OSError), self._inward.wrap_socket(request, server_side=True) as client:
            head = client.recv(1 << 16)
            asked = re.match(rb"(\w+) /api/v1/namespaces/([^/]+)/pods/[^/]+/portforward", head)
            if not asked:
                plain = socket.create_connection(self._api)
                with self._onward.wrap_socket(plain, server_hostname=LOOPBACK) as api:
                    api.sendall(head)
                    _relay(client, api)
            elif asked[1] == b"GET":
                # kubectl tries WebSocket first, and then SPDY.
                client.sendall(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
            else:
                self.tunnels.add(client)
                _Tunnel(client, self.backends[asked[2].decode()]).serve()


def _tls(side, folder, identity):
    context = ssl.SSLContext(side)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(folder / "ca.crt")
    context.load_cert_chain(folder / f"{identity}.crt", folder / f"{identity}.key")
    return context


def _relay(one, other):
    # Without waiting, since a TLS socket may be readable and have no data.
    while True:
        for source in select([one, other], [], [])[0]:
            source.setblocking(False)
            try:
                data = source.recv(1 << 16)
            except ssl.SSLWantReadError:
                continue
            finally:
                source.setblocking(True)
            if not data:
                return
            (other if source is one else one).sendall(data)


class _Tunnel:
    """As much of SPDY as kubectl needs. A stream on which it sends nothing is one for errors."""

    UPGRADE = (
        b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
        b"X-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n"
    )
    CONTROL, SYN_STREAM, SYN_REPLY, FIN = 0x80030000, 1, 2, 1

    def __init__(self, client, backend):
        self.client, self.backend, self.streams, self.zip = client, backend, {}, zlib.compressobj()

    def serve(self):
        self.client.sendall(self.UPGRADE)
        received = b""
        while True:
            ready = select([self.client, *self.streams.values()], [], [])[0]
            for stream, backend in list(self.streams.items()):
                if backend in ready:
                    self._answer(stream, backend.recv(1 << 16))
            if self.client in ready:
                if not (data := self.client.recv(1 << 16)):
                    return
                received = self._frames(received + data)

    def _frames(self, received):
        while len(received) >= 8 and len(received) >= (end := 8 + int.from_bytes(received[5:8])):
            word, flags, body, received = (
                int.from_bytes(received[:4]),
                received[4],
                received[8:end],
                received[end:],
            )
            if word == self.CONTROL | self.SYN_STREAM:
                no_headers = self.zip.compress(bytes(4)) + self.zip.flush(zlib.Z_SYNC_FLUSH)
                self._send(self.CONTROL | self.SYN_REPLY, 0, body[:4] + no_headers)
            elif word < self.CONTROL and body:
                if word not in self.streams:
                    self.streams[word] = socket.create_connection((LOOPBACK, self.backend))
                self.streams[word].sendall(body)
            elif word < self.CONTROL and flags & self.FIN and word not in self.streams:
                self._send(word, self.FIN, b"")
        return received

    def _answer(self, stream, data):
        self._send(stream, 0 if data else self.FIN, data)
        if not data:
            self.streams.pop(stream).close()

    def _send(self, word, flags, body):
        self.client.sendall(struct.pack(">II", word, flags << 24 | len(body)) + body)
