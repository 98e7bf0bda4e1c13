"""One machine that becomes a node, whether the user listed it or the stack made it."""

from __future__ import annotations

from dataclasses import dataclass

import pulumi

# A node registers with this taint and nothing else, so no pod lands on it before it has its pool's own.
JOINING_TAINT = "gpuyard.io/joining"


@dataclass(frozen=True)
class Login:
    user: str
    port: int = 22
    # With no passphrase on it. None where an SSH agent has the key.
    private_key: pulumi.Input[str] | None = None
    # In authorized_keys form. Without it the machine is not verified.
    host_key: pulumi.Input[str] | None = None


@dataclass(frozen=True)
class Machine:
    # Unique in the stack and part of resource names, so it never changes.
    id: str
    pool: str
    # Where SSH, and on a server the Kubernetes API, is reached from the user's machine.
    address: pulumi.Input[str]
    login: Login
    # Where the other nodes reach it.
    private_address: pulumi.Input[str] | None = None
    # The resource that is the machine. Its replacement is a new install, and its deletion needs no uninstall.
    vm: pulumi.CustomResource | None = None
    # What else must exist before the machine can be reached and can download, such as routes.
    after: tuple[pulumi.Resource, ...] = ()
    bastion: Machine | None = None
    node_name: str | None = None
    # The PCI addresses of the cards that Kubernetes does not get.
    excluded_gpus: tuple[str, ...] = ()
    dead: bool = False
