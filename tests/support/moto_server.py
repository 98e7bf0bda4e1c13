"""moto, a mock of AWS's APIs, on a loopback port; and the real aws CLI."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager

import requests

from gpuyard.components.kube import wait_for

from .stand_ins.aws_account import OWN_AMI, UBUNTU_AMI
from .tools import python_env

# moto's state has no lock, and its server has a thread for each request.
SERVER = """
import threading
from moto.server import DomainDispatcherApplication as Application, main
lock, answer = threading.Lock(), Application.__call__
def in_turn(*arguments):
    with lock:
        return answer(*arguments)
Application.__call__ = in_turn
main()
"""


def cli_bin():
    """Also has awacs, whose lists of IAM actions are generated from AWS's service reference."""
    return python_env("awscli==1.46.2", "awacs==2.6.1")


def sealed_env(endpoint, home):
    """An environment in which AWS clients reach `endpoint` alone, and see none of the user's profiles."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "TF_"))} | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(home / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(home / "credentials"),
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def running_moto(folder):
    """Yields the environment for its clients."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    endpoint = f"http://127.0.0.1:{port}"
    env = sealed_env(endpoint, folder)
    ubuntu = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20261201"
    images = [_image(UBUNTU_AMI, ubuntu, "099720109477"), _image(OWN_AMI, "own", "123456789012")]
    (folder / "amis.json").write_text(json.dumps(images))
    settings = {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true", "MOTO_AMIS_PATH": str(folder / "amis.json")}
    command = [python_env("moto[server]==5.2.7") / "python", "-c", SERVER, "-H", "127.0.0.1", "-p", str(port)]
    with (folder / "moto.log").open("w") as log:
        server = subprocess.Popen(command, env=env | settings, stdout=log, stderr=log)
    try:
        assert wait_for(lambda: _answers(endpoint), 180), (folder / "moto.log").read_text()
        yield env
    finally:
        server.kill()
        server.wait()


def _answers(endpoint):
    try:
        return requests.get(f"{endpoint}/moto-api/", timeout=60).ok
    except requests.ConnectionError:
        return False


def _image(ami_id, name, owner):
    return {
        "ami_id": ami_id,
        "name": name,
        "description": name,
        "owner_id": owner,
        "public": True,
        "state": "available",
        "architecture": "x86_64",
        "image_type": "machine",
        "virtualization_type": "hvm",
        "hypervisor": "xen",
        "root_device_type": "ebs",
        "root_device_name": "/dev/sda1",
    }
