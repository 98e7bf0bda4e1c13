"""Serves the stand-in downloads until its stdin closes. Asked as a proxy, it serves the same files."""

import sys
import threading
import time
from base64 import b64decode
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

address, folder, delay = sys.argv[1:]


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        login = b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
        with Path(folder, "requests").open("a") as log:
            log.write(f"{self.client_address[0]} {self.path} {login}\n")
        self.path = urlsplit(self.path).path
        if self.path.endswith((".deb", "/k3s", "/k3s-arm64")):
            time.sleep(float(delay))
            # A test holds a host's download for as long as it keeps this file.
            while Path(folder, f"hold-{self.client_address[0]}").exists():
                time.sleep(0.2)
        super().do_GET()

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer((address, 8000), partial(Handler, directory=folder))
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
