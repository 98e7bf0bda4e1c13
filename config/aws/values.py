"""The value types of AWS settings."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Interface, IPv4Network
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from ..base import AnyCase, Text, matching
from .account import REGION

T = TypeVar("T")

MAX_TAGS = 30
PRIVATE_RANGES = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")))

# What every service that gpuyard tags accepts.
_TAG_TEXT = r"[\w .:/=+@-]"


def _once_each(items: Sequence[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))


def _cidr(text: str) -> str:
    try:
        given = IPv4Interface(text.strip())
    except ValueError:
        raise ValueError("Not an IPv4 range. Write it like 203.0.113.0/24.") from None
    if given.ip != given.network.network_address:
        raise ValueError(f"Write {given.network} for the whole range, or {given.ip}/32 for the one address.")
    return str(given.network)


def is_private(cidr: str) -> bool:
    return any(IPv4Network(cidr).subnet_of(private) for private in PRIVATE_RANGES)


def _own_tag(key: str) -> str:
    if re.match(r"(?i)(aws:|eks:|gpuyard\.io/|k8s\.io/|kubernetes\.io/)|(?-i:Name)$", key):
        raise ValueError("AWS, Kubernetes or gpuyard sets this tag. Choose another key.")
    return key


def resource_id(prefix: str) -> AfterValidator:
    return matching(
        rf"{prefix}-([0-9a-f]{{8}}|[0-9a-f]{{17}})", f"Not an id. Write it like {prefix}-0123456789abcdef0."
    )


# On a list: one value needs no brackets, and a repeat counts once.
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
OnceEach = AfterValidator(_once_each)

Cidr = Annotated[str, AfterValidator(_cidr)]
Cidrs = Annotated[tuple[Cidr, ...], Field(max_length=40), OneOrMore, OnceEach]
Zone = Annotated[
    str, AnyCase, matching(rf"{REGION}[a-h]", "Not an availability zone. Write it like us-east-1a.")
]
TypeName = Annotated[
    str,
    AnyCase,
    matching(
        r"[a-z][a-z0-9-]*\.(nano|micro|small|medium|large|\d*xlarge|metal(-\d+xl)?)",
        "Not an instance type. Write it like g5.xlarge.",
    ),
]
AmiId = Annotated[str, AnyCase, resource_id("ami")]
TagKey = Annotated[
    str,
    matching(f"{_TAG_TEXT}{{1,128}}", "Use up to 128 letters, digits, spaces and . : / = + @ _ -"),
    AfterValidator(_own_tag),
]
TagValue = Annotated[
    Text, matching(f"{_TAG_TEXT}{{0,256}}", "Use up to 256 letters, digits, spaces and . : / = + @ _ -")
]
Tags = Annotated[dict[TagKey, TagValue], Field(max_length=MAX_TAGS)]
Principal = Annotated[
    str,
    matching(
        r"(?s)(?!arn:[\w-]+:sts:).*",
        "This is a session's ARN. Give its role's, which `aws iam get-role --role-name NAME` prints.",
    ),
    matching(
        r"(?a)arn:aws[\w-]*:iam::\d{12}:(role|user)/[\w+=,.@/-]+",
        "Not an IAM role or user. Write it like arn:aws:iam::111122223333:role/admin.",
    ),
]
Policy = Annotated[
    str,
    matching(
        r"(?a)arn:aws[\w-]*:iam::(aws|\d{12}):policy/[\w+=,.@/-]+",
        "Not a policy's ARN. Write it like arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess.",
    ),
]
Policies = Annotated[tuple[Policy, ...], Field(max_length=8), OneOrMore, OnceEach]
