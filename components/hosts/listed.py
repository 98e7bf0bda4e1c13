"""The hosts that a stack lists, with the keys that reach them."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...config import Problem, Stack
from ...config.base import SECRET_PLACEHOLDER
from ...config.hosts.access import Addressed, KeySettings, SshSettings
from ...config.hosts.cluster import HostCluster
from ...config.problems import Failure, KeyPath
from .machine import Login, Machine

USE_AGENT = "Give an OpenSSH or PEM private key, or add the key to your SSH agent and remove this setting."


def machines(stack: Stack, *, offline: bool = False) -> Iterator[Machine]:
    """The listed hosts. `offline`, no key file is read, and each key is a placeholder."""
    settings = stack.cluster_as(HostCluster)
    for entry in settings.listed(stack):
        host = entry.host
        yield replace(
            reach(settings.ssh, host, host.port, offline=offline),
            id=host.identity,
            pool=entry.pool,
            private_address=host.private_address,
            node_name=host.node_name,
            excluded_gpus=tuple(sorted(set(host.exclude_gpus))),
            dead=host.dead,
        )


def reach(ssh: SshSettings, host: Addressed, port: int | None = None, *, offline: bool = False) -> Machine:
    """A machine that is in no pool."""
    key, bastion = _key(ssh, offline), None
    if jump := ssh.bastion:
        its_key = _key(jump, offline) if jump.has_key else key
        login = Login(jump.user or ssh.user, jump.port, its_key, jump.host_key)
        bastion = Machine("bastion", "", jump.address, login)
    login = Login(host.user or ssh.user, port or ssh.port, key, host.host_key)
    return Machine(host.address, "", host.address, login, bastion=bastion)


def key_problems(stack: Stack) -> Iterator[Problem]:
    settings = stack.cluster_as(HostCluster)
    yield from ssh_problems(settings.ssh if any(settings.listed(stack)) else None)


def ssh_problems(ssh: SshSettings | None, here: KeyPath = ("cluster", "ssh")) -> Iterator[Problem]:
    """What would stop a login. With no settings the stack brings its own key, and only the agent counts."""
    agent = os.environ.get("SSH_AUTH_SOCK")
    if agent and os.name == "posix" and not Path(agent).is_socket():
        cure = "SSH_AUTH_SOCK names an agent that is gone, which stops every login. Start one, or unset it."
        yield Problem(here, cure)
    if ssh is None:
        return
    if not (ssh.has_key or agent):
        yield Problem(here, "There is no key to log in with. Set `privateKeyPath`, or start an SSH agent.")
    for path, keys in ((here, ssh), ((*here, "bastion"), ssh.bastion)):
        try:
            if keys and (key := _key(keys)) and not is_encrypted(keys):
                unlocked(key, None)
        except Failure as failure:
            name = "privateKey" if keys and keys.private_key else "privateKeyPath"
            yield Problem((*path, name), str(failure))


def is_encrypted(keys: KeySettings) -> bool:
    """Whether the stack was read without the key that decrypts its secrets."""
    secrets = (keys.private_key, keys.passphrase)
    return any(secret and secret.get_secret_value() == SECRET_PLACEHOLDER for secret in secrets)


@cache
def unlocked(text: str, passphrase: str | None, *, openssh: bool = False) -> bytes:
    """The key with no passphrase: as PKCS#8, which is the same text each time, or in OpenSSH's format."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as keys

    if "PRIVATE KEY-----" not in text:
        raise Failure(f"This is not a private key: is it the .pub file? {USE_AGENT}")
    load = keys.load_ssh_private_key if "BEGIN OPENSSH" in text else keys.load_pem_private_key
    try:
        key = load(text.encode(), passphrase.encode() if passphrase else None)
        # This also refuses a kind of key that SSH has no use for.
        for_openssh = key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.OpenSSH, keys.NoEncryption())
    except TypeError:
        raise Failure(
            "This key has no passphrase. Remove `passphrase`."
            if passphrase
            else "This key has a passphrase. Set `passphrase` as a secret, or use your SSH agent and no key."
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        cause = "The passphrase is wrong, or the key" if passphrase else "The key"
        raise Failure(f"{cause} is damaged or kept in hardware. {USE_AGENT}") from None
    if openssh:
        return for_openssh
    return key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())


def _key(keys: KeySettings, offline: bool = False) -> str | None:
    """The key's text, with no passphrase on it."""
    if not keys.has_key:
        return None
    if offline:
        return SECRET_PLACEHOLDER
    text = keys.private_key.get_secret_value() if keys.private_key else _read(keys.private_key_path or "")
    passphrase = keys.passphrase.get_secret_value() if keys.passphrase else None
    # Line ends differ between the machines that hold one key, and a difference would reach every host.
    text = "".join(f"{line.strip()}\n" for line in text.strip().splitlines())
    # The provider cannot decrypt every format, PKCS#8 for one.
    return unlocked(text, passphrase).decode() if passphrase and not is_encrypted(keys) else text


def _read(name: str) -> str:
    try:
        return Path(name).expanduser().read_text("utf-8-sig", errors="replace")
    except OSError as error:
        if "PRIVATE KEY" in name:
            raise Failure("This is the key itself. Set it as the secret `privateKey`.") from None
        raise Failure(f"{name}: {error.strerror}. Give the path of your private key.") from None
