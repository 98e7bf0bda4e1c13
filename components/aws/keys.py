"""SSH keys that are made at the first `up`, and then kept in the stack's state."""

import pulumi
from pulumi import dynamic

from ..dynamic import Props
from ..generated import GeneratingStep


class SshKeyStep(GeneratingStep):
    def apply(self, inputs: Props, previous: Props | None) -> Props:
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import (
            Encoding,
            NoEncryption,
            PrivateFormat,
            PublicFormat,
        )

        key = Ed25519PrivateKey.generate()
        return {
            "private": key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode(),
            "public": key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode(),
        }


class SshKey(dynamic.Resource, module="gpuyard", name="SshKey"):
    private: pulumi.Output[str]
    public: pulumi.Output[str]

    def __init__(self, name: str, opts: pulumi.ResourceOptions) -> None:
        opts = opts.merge(pulumi.ResourceOptions(additional_secret_outputs=["private"]))
        super().__init__(SshKeyStep(), name, {"private": None, "public": None}, opts)
        # Without this it would not be secret while it is still unknown.
        self.private = pulumi.Output.secret(self.private)
