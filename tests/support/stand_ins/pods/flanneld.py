#!/usr/bin/python3
"""A stand-in for flannel's daemon: it gives this node its pods' subnet, and plain routes to the others'."""

import json
import os
import ssl
import subprocess
import time
from pathlib import Path
from urllib.request import Request, urlopen

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TRUST = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")


def get(path):
    url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}/api/v1/{path}"
    request = Request(url, headers={"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"})
    return json.load(urlopen(request, context=TRUST, timeout=30))


def route():
    own = get(f"namespaces/{os.environ['POD_NAMESPACE']}/pods/{os.environ['POD_NAME']}")["spec"]["nodeName"]
    for node in get("nodes")["items"]:
        subnet, address = node["spec"]["podCIDR"], node["status"]["addresses"][0]["address"]
        if node["metadata"]["name"] == own:
            Path("/run/flannel/subnet.env").write_text(f"FLANNEL_SUBNET={subnet}\n")
        else:
            subprocess.run(["ip", "route", "replace", subnet, "via", address], check=True)


# The chart's probes.
Path("/www").mkdir(exist_ok=True)
Path("/www/healthz").touch()
subprocess.run(["busybox", "httpd", "-p", "8081", "-h", "/www"], check=True)
while True:
    try:
        route()
        Path("/www/readyz").touch()
    except (OSError, KeyError) as error:
        print(repr(error), flush=True)
    time.sleep(5)
