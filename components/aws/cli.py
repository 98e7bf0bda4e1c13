"""The aws CLI, signed in as the stack's provider is. For what runs with no Pulumi engine."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from ...config.aws.account import Account
from ...config.base import SECRET_PLACEHOLDER
from ...config.problems import Failure

TIMEOUT_SECONDS = 120
NOT_INSTALLED = "The aws CLI is not on PATH. Install it: https://aws.amazon.com/cli/"


def installed() -> bool:
    return shutil.which("aws") is not None


def has_locked_keys(account: Account) -> bool:
    """Whether the stack holds keys that only Pulumi can decrypt."""
    return SECRET_PLACEHOLDER in account.key_env.values()


def call(account: Account, *args: str) -> Any:
    keys = account.key_env
    for role in account.roles:
        external_id = ["--external-id", str(role["externalId"])] if role.get("externalId") else []
        session = ["--role-arn", role["roleArn"], "--role-session-name", role.get("sessionName", "gpuyard")]
        granted = _run(account, keys, "sts", "assume-role", *session, *external_id)["Credentials"]
        keys = {
            "AWS_ACCESS_KEY_ID": granted["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": granted["SecretAccessKey"],
            "AWS_SESSION_TOKEN": granted["SessionToken"],
        }
    return _run(account, keys, *args)


def _run(account: Account, keys: Mapping[str, str], *args: str) -> Any:
    if not installed():
        raise Failure(NOT_INSTALLED)
    profile = ["--profile", account.profile] if account.profile and not keys else []
    command = ["aws", *args, *profile, "--region", account.region, "--output", "json"]
    try:
        result = subprocess.run(
            command,
            env={**os.environ, **account.file_env, **keys},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"`aws {' '.join(args[:2])}` gave no answer in {TIMEOUT_SECONDS} seconds.") from None
    if result.returncode:
        raise Failure(f"`aws {' '.join(args[:2])}` failed: {result.stderr.strip()}")
    return json.loads(result.stdout or "null")
