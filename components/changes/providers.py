"""Settings that reach a provider without passing through any resource's inputs."""

import re
from collections.abc import Iterator

from ...config import Stack
from .diff import KUBERNETES_PROVIDER, Op
from .hazards import Context, Hazard, Kind

PROVIDER = "pulumi:providers:"
# These change how a provider works, and never which account or cluster it works on.
_HARMLESS = re.compile(
    r"version|pluginDownloadURL|(default|ignore)Tags|maxRetries|retryMode|skip\w+|\w+AccountIds|\w*[pP]roxy"
    r"|secretKey|token|customCaBundle|use\w+Endpoint|enable\w+|suppress\w+|\w+Settings"
)
_ANOTHER = "That may be another account or cluster, where `up` would start anew and leave this one behind."


def moved(old: Stack, new: Stack) -> Iterator[str]:
    """The packages whose default provider is now in another region."""
    if old.providers.get("aws:region") != new.providers.get("aws:region"):
        yield "aws"


def hazards(context: Context) -> Iterator[Hazard]:
    """Edits that may point a provider at another account, where Pulumi takes resources to be the same."""
    existing = [change.old for change in context.diff.changes if change.old and not change.ends]
    packages = {resource.type.partition(":")[0] for resource in existing}
    by_default = {
        resource.type.partition(":")[0]
        for resource in existing
        if resource.options.get("provider", "::default").rpartition("::")[2].startswith("default")
    }
    by_default -= {"pulumi", "pulumi-python", "command"}
    keys = {key for key in _edited_keys(context) if key.partition(":")[0] in by_default}
    for change in (*context.diff.changes, *context.diff.default_providers):
        type_ = change.resource.type
        if type_.startswith(PROVIDER) and type_ != KUBERNETES_PROVIDER and change.op == Op.UPDATE:
            package = type_.removeprefix(PROVIDER)
            keys |= {f"{package}:{edit.path[0]}" for edit in change.edits if package in packages}
    if not _is_held_to_one_account(context):
        keys = {key for key in keys if not _HARMLESS.fullmatch(key.partition(":")[2])}
    else:
        keys = {key for key in keys if not re.fullmatch(rf"aws:(?!region).*|\w+:({_HARMLESS.pattern})", key)}
    if keys:
        yield Hazard(Kind.UNKNOWN, f"Changes {{}}. {_ANOTHER}", tuple(keys))
    # A real preview has read the environment's settings, but not where its credentials lead.
    unseen = existing and (not context.diff.real or by_default)
    if unseen and any(edit.path[0] == "environment" for edit in context.edits):
        yield Hazard(Kind.UNKNOWN, f"Changes the stack's ESC `environment`, which it cannot read. {_ANOTHER}")


def _edited_keys(context: Context) -> set[str]:
    old, new = (context.old_stack or context.stack).providers, context.stack.providers
    in_file = {str(edit.path[0]) for edit in context.edits}
    return {key for key in old | new if old.get(key) != new.get(key) or key in in_file}


def _is_held_to_one_account(context: Context) -> bool:
    """With `aws:allowedAccountIds` the provider itself refuses any other."""
    old, new = (
        stack.providers.get("aws:allowedAccountIds") if stack else None
        for stack in (context.old_stack, context.stack)
    )
    return isinstance(old, list) and len(old) == 1 and old == new
