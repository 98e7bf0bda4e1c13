"""A stand-in for the Pipelines API server. It writes each run that it is sent to a file, and runs nothing."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer({"experiments": [{"experiment_id": "default"}]} if "experiments" in self.path else {})

    def do_POST(self):
        Path(sys.argv[2]).write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer({"run_id": "first"})

    def _answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
