"""What a node runs at its first boot. Anyone who can describe the node can read it, so it has no secret."""

import hashlib
import shlex
from base64 import b64encode
from importlib.resources import files
from typing import NamedTuple

import yaml

from ....config import Stack
from ....config.aws.eks_pools import NodeImage
from ....config.pools import Pool

# CUDA images ask for every card through a variable. Only the device plugin's mounts may grant one.
RESTRICT_TOOLKIT = (
    "nvidia-ctk config --in-place --set accept-nvidia-visible-devices-envvar-when-unprivileged=false "
    "--set accept-nvidia-visible-devices-as-volume-mounts=true"
)
SCRIPT = 'text/x-shellscript; charset="utf-8"'


class Joining(NamedTuple):
    cluster: str
    endpoint: str
    authority: str
    service_cidr: str


def restricts_gpus(stack: Stack) -> bool:
    """Whether the nodes' toolkit ignores that variable. A plugin that the user installs may rely on it."""
    return stack.gpu.stack != "none"


def user_data(pool: Pool, image: NodeImage, joining: Joining | None, *, restrict_gpus: bool) -> str | None:
    """A node's user data, in base64. `joining` is None for EKS's own image, where EKS adds it."""
    toolkit = RESTRICT_TOOLKIT if restrict_gpus and pool.gpu and image.driver == "host" else ""
    text = (
        _ubuntu(pool, image, joining, toolkit)
        if joining and image.family == "ubuntu"
        else _al2023(pool, image, joining, toolkit)
    )
    return b64encode(text.encode()).decode() if text else None


def kubelet_flags(pool: Pool) -> list[str]:
    """For a custom image EKS adds labels and taints only after the node has joined, and pods have landed."""
    flags = ["--node-labels=" + ",".join(f"{key}={value}" for key, value in sorted(pool.labels.items()))]
    if pool.taints:
        flags.append("--register-with-taints=" + ",".join(sorted(map(str, pool.taints))))
    return flags


def _ubuntu(pool: Pool, image: NodeImage, joining: Joining, toolkit: str) -> str:
    shebang, script = files(__package__).joinpath("join_ubuntu.sh").read_text().split("\n", 1)
    runtime = "nvidia" if pool.gpu and image.driver == "host" else "default"
    before = [*image.boot_commands, *([f"if command -v nvidia-ctk; then {toolkit}; fi"] if toolkit else [])]
    commands = ["\n".join(each) for each in (before, image.post_boot_commands)]
    arguments = [*joining, " ".join(kubelet_flags(pool)), runtime, *commands]
    return f"{shebang}\nset -- {shlex.join(arguments)}\n{script}"


def _al2023(pool: Pool, image: NodeImage, joining: Joining | None, toolkit: str) -> str:
    parts = []
    if joining:
        cluster = dict(
            zip(("name", "apiServerEndpoint", "certificateAuthority", "cidr"), joining, strict=True)
        )
        spec = {"cluster": cluster, "kubelet": {"flags": kubelet_flags(pool)}}
        config = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}
        parts.append(("application/node.eks.aws", yaml.safe_dump(config)))
    # Two scripts, since the node joins even when one of the user's commands fails.
    for commands in filter(any, (image.boot_commands, [toolkit])):
        parts.append((SCRIPT, "\n".join(["#!/bin/bash", "set -euo pipefail", *commands, ""])))
    return _multipart(parts) if parts else ""


def _multipart(parts: list[tuple[str, str]]) -> str:
    """The boundary comes from the content: a random one would recycle every node at each `up`."""
    boundary = hashlib.sha256("".join(text for _, text in parts).encode()).hexdigest()[:32]
    body = "".join(f"--{boundary}\nContent-Type: {kind}\n\n{text}\n" for kind, text in parts)
    return (
        f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{boundary}"\n\n{body}--{boundary}--\n'
    )
