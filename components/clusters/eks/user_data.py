"""What a node runs at its first boot. Anyone who can describe the node can read it, so it has no secret."""

import hashlib
import shlex
from base64 import b64encode
from importlib.resources import files
from typing import NamedTuple

import yaml

from ....config.aws.eks_pools import NodeImage
from ....config.pools import Pool


class Joining(NamedTuple):
    cluster: str
    endpoint: str
    authority: str
    service_cidr: str


def user_data(pool: Pool, image: NodeImage, joining: Joining | None) -> str | None:
    """In base64. `joining` is None for EKS's own image, where EKS adds what is needed to join."""
    text = (
        _ubuntu(pool, image, joining)
        if joining and image.family == "ubuntu"
        else _al2023(pool, image, joining)
    )
    return b64encode(text.encode()).decode() if text else None


def kubelet_flags(pool: Pool) -> list[str]:
    """For a custom image EKS adds labels and taints only after the node has joined, and pods have landed."""
    flags = ["--node-labels=" + ",".join(f"{key}={value}" for key, value in sorted(pool.labels.items()))]
    if pool.taints:
        flags.append("--register-with-taints=" + ",".join(sorted(map(str, pool.taints))))
    return flags


def _ubuntu(pool: Pool, image: NodeImage, joining: Joining) -> str:
    shebang, script = files(__package__).joinpath("join_ubuntu.sh").read_text().split("\n", 1)
    runtime = "nvidia" if pool.gpu and image.driver == "host" else "default"
    commands = ["\n".join(each) for each in (image.boot_commands, image.post_boot_commands)]
    arguments = [*joining, " ".join(kubelet_flags(pool)), runtime, *commands]
    return f"{shebang}\nset -- {shlex.join(arguments)}\n{script}"


def _al2023(pool: Pool, image: NodeImage, joining: Joining | None) -> str:
    parts = {}
    if joining:
        cluster = dict(
            zip(("name", "apiServerEndpoint", "certificateAuthority", "cidr"), joining, strict=True)
        )
        spec = {"cluster": cluster, "kubelet": {"flags": kubelet_flags(pool)}}
        config = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}
        parts["application/node.eks.aws"] = yaml.safe_dump(config)
    if image.boot_commands:
        script = "\n".join(["#!/bin/bash", "set -euo pipefail", *image.boot_commands, ""])
        parts['text/x-shellscript; charset="utf-8"'] = script
    return _multipart(parts) if parts else ""


def _multipart(parts: dict[str, str]) -> str:
    """The boundary comes from the content: a random one would recycle every node at each `up`."""
    boundary = hashlib.sha256("".join(parts.values()).encode()).hexdigest()[:32]
    body = "".join(f"--{boundary}\nContent-Type: {kind}\n\n{text}\n" for kind, text in parts.items())
    return (
        f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{boundary}"\n\n{body}--{boundary}--\n'
    )
