"""Hosts, and how SSH reaches them."""

from typing import Any

from pydantic import model_validator

from ..base import Model, Secret, Text
from .values import Address, HostKey, Ip, NodeName, PciAddress, Port, User


class KeySettings(Model):
    """With no key given, the SSH agent's are used."""

    private_key_path: Text | None = None
    """The private key's file."""
    private_key: Secret | None = None
    """The private key's text, as a secret."""
    passphrase: Secret | None = None
    """The private key's passphrase, as a secret."""

    @model_validator(mode="after")
    def _one_key(self) -> "KeySettings":
        if self.private_key_path and self.private_key:
            raise ValueError("Give either `privateKeyPath` or `privateKey`.")
        return self

    @property
    def has_key(self) -> bool:
        return bool(self.private_key_path or self.private_key)


class Addressed(Model):
    """Also written as the address alone."""

    _also_written_as = "string"
    address: Address
    """An IPv4 address or DNS name that SSH reaches."""
    user: User | None = None
    """In place of `cluster.ssh.user`."""
    host_key: HostKey | None = None
    """Its public SSH host key. Without it, whoever answers at the address is trusted."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"address": str(data)} if isinstance(data, str | int | float) and data != "" else data


class Bastion(Addressed, KeySettings):
    """A jump host. It takes the hosts' key unless it has its own."""

    port: Port = 22
    """Its SSH port."""


class SshSettings(KeySettings):
    user: User = "root"
    """Root, or a user whose sudo asks for no password."""
    port: Port = 22
    """The hosts' SSH port."""
    bastion: Bastion | None = None
    """A jump host that every SSH connection goes through."""


class Host(Addressed):
    port: Port | None = None
    """In place of `cluster.ssh.port`."""
    private_address: Ip | None = None
    """Its address on the network that the nodes share."""
    node_name: NodeName | None = None
    """Its name in Kubernetes. Its hostname unless given. Fixed once it has joined."""
    id: NodeName | None = None
    """What tells this machine from others; its address unless given. Set it to keep a host that moves."""
    exclude_gpus: tuple[PciAddress, ...] = ()
    """Cards to keep out of Kubernetes, such as a display's, by PCI address. A change reboots the host."""
    dead: bool = False
    """Drops the host from the cluster without reaching it."""

    @property
    def identity(self) -> str:
        return self.id or self.address
