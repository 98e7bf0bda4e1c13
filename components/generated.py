"""Values that are chosen at the first `up`, and then kept in the stack's state."""

import secrets
import string

import pulumi
from pulumi import dynamic

from .dynamic import Props, Step


class GeneratingStep(Step):
    """A step whose outputs are made once. Changed inputs count only when the user replaces it."""

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(_olds)


class SecretStep(GeneratingStep):
    def apply(self, inputs: Props, previous: Props | None) -> Props:
        # Letters and digits only: some consumers splice their secret into a command or a URL.
        alphabet = string.ascii_letters + string.digits
        return {"value": "".join(secrets.choice(alphabet) for _ in range(inputs["length"]))}


class GeneratedSecret(dynamic.Resource, module="gpuyard", name="GeneratedSecret"):
    """Random letters and digits. `pulumi up --replace <urn>` rotates it."""

    value: pulumi.Output[str]

    def __init__(self, name: str, opts: pulumi.ResourceOptions, length: int = 32) -> None:
        opts = opts.merge(pulumi.ResourceOptions(additional_secret_outputs=["value"]))
        super().__init__(SecretStep(), name, {"length": length, "value": None}, opts)
        # Without this it would not be secret while it is still unknown.
        self.value = pulumi.Output.secret(self.value)


class RememberStep(Step):
    """Its outputs are its inputs."""


class Remembered(dynamic.Resource, module="gpuyard", name="Remembered"):
    """The first value that it was given."""

    value: pulumi.Output[str]

    def __init__(self, name: str, value: pulumi.Input[str], opts: pulumi.ResourceOptions) -> None:
        opts = opts.merge(pulumi.ResourceOptions(ignore_changes=["value"]))
        super().__init__(RememberStep(), name, {"value": value}, opts)
