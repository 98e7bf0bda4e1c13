"""Values from examples and from AWS's documentation, which look right and belong to nobody."""

from __future__ import annotations

import re
from collections.abc import Iterator
from ipaddress import IPv4Network
from typing import TYPE_CHECKING, Any

from ..problems import KeyPath, Problem

if TYPE_CHECKING:
    from ..stack import Stack

RANGES = tuple(map(IPv4Network, ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")))
_ACCOUNT = r"arn:[\w-]+:iam::(111122223333|444455556666|777788889999|123456789012):.*"
_ID = r"(ami|cr|subnet)-0123456789abcdef0"


def placeholders(stack: Stack) -> Iterator[Problem]:
    """The stack's example values. `plan` only warns of them, and `up` and `doctor` refuse them."""
    for cidr in getattr(stack.cluster, "allowed_cidrs", ()):
        if any(map(IPv4Network(cidr).subnet_of, RANGES)):
            cure = "Give your own address, which `curl https://checkip.amazonaws.com` prints."
            yield Problem(("cluster", "allowedCidrs"), f"{cidr} is a range for documentation. {cure}")
    dumped = stack.model_dump(by_alias=True, serialize_as_any=True, include={"cluster", "pools", "teams"})
    for path, text in _texts(dumped, ()):
        if found := re.fullmatch(_ACCOUNT, text):
            cure = "Give your own, which `aws sts get-caller-identity` prints."
            yield Problem(path, f"{found[1]} is an example's account. {cure}")
        elif re.fullmatch(_ID, text):
            yield Problem(path, f"{text} is an example's id. Give your own.")


def placeholder_warnings(stack: Stack) -> Iterator[str]:
    return (f"{problem} `up` refuses this one." for problem in placeholders(stack))


def _texts(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            # Helm values may be secret, and are not AWS's to refuse.
            if key != "values":
                yield from _texts(item, (*path, key))
