"""A user's password, with the hash that Dex checks it against."""

import pulumi
from pulumi import dynamic

from ...dynamic import Props
from ...generated import SecretStep

LENGTH = 24
# The least that Dex accepts. It is the length of the password that makes it hard to guess.
BCRYPT_COST = 10


class PasswordStep(SecretStep):
    """Makes a password and its hash, which is kept since every hash has a new salt."""

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        import bcrypt

        value = super().apply(inputs, previous)["value"]
        return {"value": value, "hash": bcrypt.hashpw(value.encode(), bcrypt.gensalt(BCRYPT_COST)).decode()}


class Password(dynamic.Resource, module="gpuyard", name="Password"):
    """A user's generated password. `pulumi up --replace <urn>` rotates it."""

    value: pulumi.Output[str]
    hash: pulumi.Output[str]

    def __init__(self, name: str, opts: pulumi.ResourceOptions) -> None:
        opts = opts.merge(pulumi.ResourceOptions(additional_secret_outputs=["value", "hash"]))
        super().__init__(PasswordStep(), name, {"length": LENGTH, "value": None, "hash": None}, opts)
        self.value, self.hash = pulumi.Output.secret(self.value), pulumi.Output.secret(self.hash)
