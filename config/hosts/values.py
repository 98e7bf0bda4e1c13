"""Addresses and keys, as people paste them."""

import re
from base64 import b64decode
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ..base import AnyCase, Int, matching

_DNS_NAME = r"(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*"
_HOST_KEY = re.compile(r"(ssh-ed25519|ecdsa-sha2-nistp\d+) +([A-Za-z0-9+/]+=*)")
_PRIVATE = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")))


def as_ip(address: str) -> IPv4Address | None:
    try:
        return IPv4Address(address)
    except ValueError:
        return None


def is_private(address: str) -> bool:
    ip = as_ip(address)
    return ip is not None and any(ip in network for network in _PRIVATE)


def _address(address: str) -> str:
    if "@" in address:
        raise ValueError("Give the address alone. The login name goes in `user`.")
    if address.count(":") > 1 and "/" not in address:
        raise ValueError("IPv6 is not supported. Give an IPv4 address or a DNS name.")
    if ":" in address or "/" in address:
        raise ValueError(
            "Give the address alone, with no scheme, prefix or port. The SSH port goes in `port`."
        )
    if not (as_ip(address) if re.fullmatch(r"[\d.]+", address) else re.fullmatch(_DNS_NAME, address)):
        raise ValueError("Not an IPv4 address or a DNS name. Write one like 192.0.2.10 or gpu1.example.com.")
    return address


def _ip(address: str) -> str:
    if not as_ip(address):
        raise ValueError("Give the IPv4 address that `ip address` shows on the host, with no prefix length.")
    return address


def _range(text: str) -> str:
    try:
        network = IPv4Network(text.strip())
    except ValueError:
        raise ValueError("Not an IPv4 range. Write its first address and its length: 10.42.0.0/16.") from None
    if not 12 <= network.prefixlen <= 23:
        raise ValueError("Give a range from /12 to /23.")
    return str(network)


def _host_key(text: str) -> str:
    """Takes a .pub file, a line of known_hosts, or the whole output of ssh-keyscan."""
    keys = sorted(_HOST_KEY.findall(text), reverse=True)
    if keys and len(keys[0][1]) % 4 == 0:
        kind, blob = keys[0]
        if (data := b64decode(blob))[4:].startswith(kind.encode()) and len(data) >= 51:
            return f"{kind} {blob}"
    raise ValueError(
        "Give the whole Ed25519 or ECDSA key, not an RSA key or a fingerprint. "
        "On the host, it is in /etc/ssh/ssh_host_ed25519_key.pub."
    )


def _pci_address(value: Any) -> str:
    """The address as the kernel spells it, from what `lspci` or `nvidia-smi` shows."""
    found = re.fullmatch(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", str(value).strip().lower())
    if not found:
        raise ValueError('Give the PCI address that `lspci` or `nvidia-smi` shows, in quotes: "01:00.0".')
    return f"{int(found[1] or '0', 16):04x}:{found[2]}"


def _trimmed(value: Any) -> Any:
    return value.strip().rstrip("/") if isinstance(value, str) else value


Address = Annotated[str, AnyCase, AfterValidator(_address)]
Ip = Annotated[str, AnyCase, AfterValidator(_ip)]
Range = Annotated[str, AfterValidator(_range)]
PciAddress = Annotated[str, BeforeValidator(_pci_address)]
Port = Annotated[Int, Field(ge=1, le=65535)]
HostKey = Annotated[str, AfterValidator(_host_key)]
User = Annotated[str, matching(r"[\w][\w.@-]{0,63}", "Not a login name. Write one like `ubuntu`.")]
NodeName = Annotated[
    str,
    AnyCase,
    matching(f"(?=.{{1,63}}$){_DNS_NAME}", "Use at most 63 letters, digits, hyphens and dots."),
]
Url = Annotated[
    str,
    BeforeValidator(_trimmed),
    matching(r"(?s)(?!\w+://[^/]*@).*", "Keep credentials out of the address: it is stored in plain text."),
    matching(
        r"https?://[\w.-]+(:\d+)?(/[\w./:%+~-]*)?", "Give an address that starts with https:// or http://."
    ),
]
