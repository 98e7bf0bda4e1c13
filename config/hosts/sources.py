"""Where hosts get their software and images."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr, model_validator

from ..base import SECRET_PLACEHOLDER, AnyCase, Int, Model, Secret, Text, matching, valid_url
from ..pins import hosts as pins
from ..versions import numbers
from .values import Url


def _safe_toolkit(version: str) -> str:
    if numbers(version) < numbers(pins.OLDEST_SAFE_TOOLKIT):
        raise ValueError(f"This release lets containers escape. Use {pins.OLDEST_SAFE_TOOLKIT} or later.")
    return version


def _proxy_url(url: SecretStr) -> SecretStr:
    text = url.get_secret_value().strip()
    if text != SECRET_PLACEHOLDER and not re.fullmatch(r"""https?://[^\s"'\\]+""", text):
        raise ValueError("Write it like http://proxy.example.com:3128, with a password percent-encoded.")
    return SecretStr(valid_url(text))


RegistryName = Annotated[
    str,
    matching(
        r"\*|[a-z0-9.-]+(:\d+)?", "Give the registry as image names spell it, such as docker.io, or `*`."
    ),
]
Sha256 = Annotated[str, AnyCase, matching(r"[0-9a-f]{64}", "Give the 64 hexadecimal digits of a SHA-256.")]


class Registry(Model):
    mirrors: tuple[Url, ...] = ()
    """Registries to try first, in order. A mirror's own login goes under its own name."""
    username: Text | None = None
    """The login that nodes pull with."""
    password: Secret | None = None
    """Its password or token, as a secret."""
    ca: (
        Annotated[str, matching(r"(?s).*-BEGIN CERTIFICATE-.*", "Give the certificate's text, in PEM form.")]
        | None
    ) = None
    """The certificate of a private authority that signed the registry's."""
    fallback: bool = True
    """Under `*`: false keeps nodes from trying any registry itself when its mirrors lack an image."""

    @model_validator(mode="after")
    def _whole_login(self) -> "Registry":
        if bool(self.username) != bool(self.password):
            raise ValueError("Give both `username` and `password`, or neither.")
        return self


class Proxy(Model):
    url: Annotated[Secret, AfterValidator(_proxy_url)]
    """The HTTP proxy for downloads and image pulls. Set it as a secret if it holds a password."""
    no_proxy: tuple[Annotated[str, matching(r"[\w.*:/-]+", "Give one name, address or range.")], ...] = ()
    """Names, addresses and ranges that are reached directly."""


class Downloads(Model):
    """A mirror has the same layout below its address as the original."""

    toolkit: Url = pins.TOOLKIT_URL
    """NVIDIA's container toolkit repository."""
    driver: Url = pins.DRIVER_URL
    """NVIDIA's driver repositories, for Debian. Ubuntu's drivers come from its own archive."""


class NvidiaSettings(Model):
    driver_branch: Annotated[Int, Field(ge=535, le=999)] = pins.DRIVER_BRANCH
    """The driver for hosts that have none, or the nearest that knows their cards. One that works is kept."""
    toolkit_version: Annotated[
        str,
        matching(r"\d+\.\d+\.\d+", 'Give one exact version, such as "1.20.2".'),
        AfterValidator(_safe_toolkit),
    ] = pins.TOOLKIT
    """NVIDIA's container toolkit."""

    @property
    def toolkit_revision(self) -> str:
        """The toolkit in a host's revision. A newly pinned patch release is installed with no drain."""
        if "toolkit_version" in self.model_fields_set:
            return self.toolkit_version
        return f"{self.toolkit_version.rpartition('.')[0]}.0"
