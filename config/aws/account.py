"""The stack's `aws:*` keys. They configure Pulumi's provider, and gpuyard follows them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..problems import Problem

if TYPE_CHECKING:
    from ..stack import Stack

REGION = r"[a-z]{2,4}(-[a-z]+)+-\d+"

_KEY_VARIABLES = {
    "aws:accessKey": "AWS_ACCESS_KEY_ID",
    "aws:secretKey": "AWS_SECRET_ACCESS_KEY",
    "aws:token": "AWS_SESSION_TOKEN",
}
_FILE_VARIABLES = {
    "aws:sharedConfigFiles": "AWS_CONFIG_FILE",
    "aws:sharedCredentialsFiles": "AWS_SHARED_CREDENTIALS_FILE",
}


def partition_of(region: str) -> str:
    if region.startswith("cn-"):
        return "aws-cn"
    return "aws-us-gov" if region.startswith("us-gov-") else "aws"


@dataclass(frozen=True)
class Account:
    config: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, stack: Stack) -> Account:
        return cls(stack.providers)

    @property
    def region(self) -> str:
        return str(self.config.get("aws:region") or "")

    @property
    def partition(self) -> str:
        return partition_of(self.region)

    @property
    def profile(self) -> str | None:
        profile = self.config.get("aws:profile")
        return str(profile) if profile else None

    @property
    def roles(self) -> list[Mapping[str, Any]]:
        """The roles that the provider assumes, one after the other."""
        given = self.config.get("aws:assumeRoles") or self.config.get("aws:assumeRole")
        roles = given if isinstance(given, list) else [given]
        return [role for role in roles if isinstance(role, Mapping) and role.get("roleArn")]

    @property
    def key_env(self) -> dict[str, str]:
        """Keys that the stack holds, as the aws CLI takes them. They are secrets."""
        if not self.config.get("aws:accessKey"):
            return {}
        return {variable: str(self.config.get(key) or "") for key, variable in _KEY_VARIABLES.items()}

    @property
    def file_env(self) -> dict[str, str]:
        files = {variable: self.config.get(key) for key, variable in _FILE_VARIABLES.items()}
        return {name: str(paths[-1]) for name, paths in files.items() if paths and isinstance(paths, list)}

    @property
    def default_tags(self) -> dict[str, str]:
        given = self.config.get("aws:defaultTags")
        tags = given.get("tags") if isinstance(given, Mapping) else None
        if not isinstance(tags, Mapping):
            return {}
        return {
            key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in tags.items()
        }

    def problems(self) -> Iterator[Problem]:
        # Taken from the environment, the region would differ from one person's shell to the next.
        if not self.region:
            yield Problem(("aws:region",), "This key is required: `pulumi config set aws:region us-east-1`.")
        elif not re.fullmatch(REGION, self.region):
            yield Problem(("aws:region",), "Not a region. Write it like us-east-1, with no zone letter.")

    def token_problems(self) -> Iterator[Problem]:
        """Ways to sign in that `aws eks get-token` has no flags for. kubectl would be someone else."""
        cure = "kubectl cannot sign in this way. Put it in a profile in ~/.aws/config, and set aws:profile."
        if len(self.roles) > 1 or any(role.get("externalId") for role in self.roles):
            yield Problem(("aws:assumeRoles",), f"This is a chain of roles, or has an external id. {cure}")
        if self.config.get("aws:assumeRoleWithWebIdentity"):
            yield Problem(("aws:assumeRoleWithWebIdentity",), cure)
