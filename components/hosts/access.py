"""The admin's credentials, as they are read from a server."""

from base64 import b64decode
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import Any

import yaml

API_PORT = 6443
WARN_BEFORE = timedelta(days=90)


def api_url(address: str) -> str:
    return f"https://{address}:{API_PORT}"


@dataclass(frozen=True)
class Access:
    # The start of a k3s token that pins the cluster's CA: `K10` and a hash.
    k3s_prefix: str
    cluster: dict[str, Any]
    user: dict[str, Any] = field(repr=False)

    @classmethod
    def read(cls, output: str) -> "Access":
        """The access in the script's output, after any lines that a login script printed."""
        before, start, rest = output.partition("apiVersion:")
        config = yaml.safe_load(start + rest)
        return cls(before.splitlines()[-1], config["clusters"][0]["cluster"], config["users"][0]["user"])

    def kubeconfig(self, name: str, address: str) -> str:
        """The kubeconfig, named for the stack so that it can be merged with other clusters'."""
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "clusters": [{"name": name, "cluster": self.cluster | {"server": api_url(address)}}],
                "users": [{"name": name, "user": self.user}],
                "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
                "current-context": name,
            }
        )

    @cached_property
    def authority(self) -> str:
        """The CA's public key, hashed as kubeadm pins it."""
        from cryptography import x509
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        certificate = x509.load_pem_x509_certificate(b64decode(self.cluster["certificate-authority-data"]))
        key = certificate.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return f"sha256:{sha256(key).hexdigest()}"

    @property
    def expires(self) -> datetime:
        from cryptography import x509

        return x509.load_pem_x509_certificate(
            b64decode(self.user["client-certificate-data"])
        ).not_valid_after_utc

    def expiry_warning(self, renewals: int) -> str | None:
        if self.expires - datetime.now(UTC) > WARN_BEFORE:
            return None
        return (
            f"The kubeconfig expires on {self.expires:%Y-%m-%d}. "
            f"Set gpuyard:cluster.renewCertificates to {renewals + 1}, and run `pulumi up`."
        )
