"""What a node runs at its first boot. Anyone who can describe the node can read it, so it has no secret."""

import hashlib
import shlex
from base64 import b64encode
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from ....config import Stack
from ....config.aws.eks_pools import EksPool, NodeImage
from ....config.efa import NODE_PAGES
from ....config.pools import Pool

# CUDA images ask for every card through a variable. Only the device plugin's mounts may grant one.
RESTRICT_TOOLKIT = (
    "nvidia-ctk config --in-place --set accept-nvidia-visible-devices-envvar-when-unprivileged=false "
    "--set accept-nvidia-visible-devices-as-volume-mounts=true"
)
# The autoscaler is told this number, so it is not left to the image.
RESERVE_HUGEPAGES = [
    f"echo vm.nr_hugepages={NODE_PAGES} > /etc/sysctl.d/90-gpuyard-efa.conf",
    "sysctl --load /etc/sysctl.d/90-gpuyard-efa.conf",
]
SCRIPT = 'text/x-shellscript; charset="utf-8"'


class Joining(NamedTuple):
    cluster: str
    endpoint: str
    authority: str
    service_cidr: str


def restricts_gpus(stack: Stack) -> bool:
    """Whether the nodes' toolkit ignores that variable. A plugin that the user installs may rely on it."""
    return stack.gpu.stack != "none"


def user_data(pool: Pool, settings: EksPool, joining: Joining | None, *, restrict_gpus: bool) -> str | None:
    """A node's user data, in base64. `joining` is None for EKS's own image, where EKS adds it."""
    image = settings.image
    ours = [RESTRICT_TOOLKIT] if restrict_gpus and pool.gpu and image.driver == "host" else []
    if joining and image.family == "ubuntu":
        ours = [f"if command -v nvidia-ctk; then {command}; fi" for command in ours]
    ours += RESERVE_HUGEPAGES if settings.efa else []
    text = (
        _ubuntu(pool, image, joining, ours)
        if joining and image.family == "ubuntu"
        else _al2023(pool, settings, joining, ours)
    )
    return b64encode(text.encode()).decode() if text else None


def kubelet_flags(pool: Pool) -> list[str]:
    """Labels and taints for a custom image, which EKS would add only once pods have landed there."""
    flags = ["--node-labels=" + ",".join(f"{key}={value}" for key, value in sorted(pool.labels.items()))]
    if pool.taints:
        flags.append("--register-with-taints=" + ",".join(sorted(map(str, pool.taints))))
    return flags


def _ubuntu(pool: Pool, image: NodeImage, joining: Joining, ours: list[str]) -> str:
    shebang, script = files(__package__).joinpath("join_ubuntu.sh").read_text().split("\n", 1)
    runtime = "nvidia" if pool.gpu and image.driver == "host" else "default"
    # The user's last commands may be what installs the toolkit.
    again = [command for command in ours if RESTRICT_TOOLKIT in command and image.post_boot_commands]
    before, after = [*image.boot_commands, *ours], [*image.post_boot_commands, *again]
    commands = ["\n".join(before), "\n".join(after)]
    arguments = [*joining, " ".join(kubelet_flags(pool)), runtime, *commands]
    return f"{shebang}\nset -- {shlex.join(arguments)}\n{script}"


def _al2023(pool: Pool, settings: EksPool, joining: Joining | None, ours: list[str]) -> str:
    parts, spec = [], dict[str, Any]()
    if joining:
        cluster = dict(
            zip(("name", "apiServerEndpoint", "certificateAuthority", "cidr"), joining, strict=True)
        )
        spec = {"cluster": cluster, "kubelet": {"flags": kubelet_flags(pool)}}
    if settings.local_disks:
        spec["instance"] = {"localStorage": {"strategy": "RAID0"}}
    if settings.pulls_in_parallel:
        spec["featureGates"] = {"FastImagePull": True}
    if spec:
        config = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec}
        parts.append(("application/node.eks.aws", yaml.safe_dump(config)))
    # Two scripts, since the node joins even when one of the user's commands fails.
    for commands in filter(None, (settings.image.boot_commands, ours)):
        parts.append((SCRIPT, "\n".join(["#!/bin/bash", "set -euo pipefail", *commands, ""])))
    return _multipart(parts) if parts else ""


def _multipart(parts: list[tuple[str, str]]) -> str:
    """The boundary comes from the content: a random one would recycle every node at each `up`."""
    boundary = hashlib.sha256("".join(text for _, text in parts).encode()).hexdigest()[:32]
    body = "".join(f"--{boundary}\nContent-Type: {kind}\n\n{text}\n" for kind, text in parts)
    return (
        f'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="{boundary}"\n\n{body}--{boundary}--\n'
    )
