"""What Pulumi's engine says that it will do, read from `pulumi preview --json`."""

import json
from dataclasses import replace
from typing import Any

from pulumi.runtime import rpc

from ...config.problems import Failure
from ..planning import SECRET, UNKNOWN, Plan, Planned
from . import paths
from .diff import Change, Diff, Op, revealed
from .edits import edits_between

Step = dict[str, Any]

# Without the unchanged resources, the order of releases could not be drawn.
FLAGS = ("--json", "--show-sames", "--non-interactive")

# The two halves of a replacement, which are listed beside it if asked for, are left out.
_OPS = {op.value: op for op in Op} | {"import": Op.CREATE, "import-replacement": Op.REPLACE}
_BOOKKEEPING = ("__defaults", "__internal", "__provider")
_OPTIONS = ("deletedWith", "protect", "retainOnDelete")


def read_preview(text: str | bytes) -> Diff:
    try:
        digest = json.loads(text)
        if _errors(digest):
            raise failure(digest)
        # Only a preview that ran to its end has this.
        unchanged = digest["changeSummary"].get("same", 0)
        steps = {
            step["urn"]: step for step in digest["steps"] if step["op"] in _OPS and not _is_leftover(step)
        }
        leftovers = [step for step in digest["steps"] if _is_leftover(step)]
        changes = [_change(step) for step in (*steps.values(), *leftovers)]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Failure(f"This is not the whole output of `pulumi preview {' '.join(FLAGS)}`.") from None
    diff = Diff([change for change in changes if _is_shown(change.resource)], real=True)
    diff.default_providers = [change for change in changes if _is_default_provider(change.resource)]
    if unchanged > sum(change.op == Op.SAME for change in changes):
        diff.caveats.append(
            "The preview was made without `--show-sames`, so unchanged resources are not drawn."
        )
    return diff


def failure(digest: dict[str, Any], stderr: str = "") -> Failure:
    """A preview that stopped early has not reached its deletions, so a report of it would look harmless."""
    return Failure(f"The preview failed, so there is no report.\n{_errors(digest)}{stderr}".strip())


def _errors(digest: dict[str, Any]) -> str:
    return "".join(
        note["message"] for note in digest.get("diagnostics", ()) if note.get("severity") == "error"
    )


def _is_leftover(step: Step) -> bool:
    """The old half of a replacement that an interrupted `up` did not get to delete."""
    return step["op"] == "delete" and bool(step["oldState"].get("delete"))


def _is_shown(resource: Planned) -> bool:
    return resource.custom and not _is_default_provider(resource)


def _is_default_provider(resource: Planned) -> bool:
    return resource.type.startswith("pulumi:providers:") and resource.name.startswith("default")


def with_secrets(diff: Diff, plan: Plan) -> Diff:
    """The preview, with what an offline plan of the same stack knows of the new values that it hides.

    Beside one secret, all of a section's Helm values are hidden, though most are plain in the stack file.
    """
    planned = {resource.urn.split("::", 2)[2]: revealed(resource) for resource in plan.resources}

    def known(change: Change) -> Change:
        if change.new is None or (inputs := planned.get(change.new.urn.split("::", 2)[2])) is None:
            return change
        hidden = [path for path, value in paths.leaves(change.new.inputs) if value == SECRET]
        found = {
            path: value for path in hidden if (value := paths.select(inputs, path).get(path)) is not None
        }
        return replace(change, new=replace(change.new, secrets=found))

    return replace(diff, changes=list(map(known, diff.changes)))


def _change(step: Step) -> Change:
    op = _OPS[step["op"]]
    old, new = (_resource(step[side]) if side in step else None for side in ("oldState", "newState"))
    if op == Op.CREATE:
        return Change(op, None, new)
    if op == Op.SAME or not old or not new:
        return Change(op, old, new)
    reasons = step.get("replaceReasons") or ()
    hidden = [*(step.get("detailedDiff") or step.get("diffReasons") or ()), *reasons]
    edits = edits_between(old.inputs, new.inputs, map(paths.parse, hidden))
    return Change(op, old, new, tuple(edits), tuple(sorted(set(reasons))))


def _resource(state: dict[str, Any]) -> Planned:
    inputs = _shown(state.get("inputs", {}))
    options = {key: state[key] for key in _OPTIONS if state.get(key)}
    waits = set(state.get("dependencies", ()))
    if state.get("provider"):
        options["provider"] = state["provider"].rpartition("::")[0]
        waits.add(options["provider"])
    name = state["urn"].split("::", 3)[3]
    return Planned(
        state["urn"], state["type"], name, state["custom"], state.get("parent"), inputs, tuple(waits), options
    )


def _shown(value: Any) -> Any:
    """A secret arrives as `[secret]`. Should some release of Pulumi send it wrapped, it is hidden here."""
    if rpc.is_rpc_secret(value):
        return SECRET
    if isinstance(value, dict):
        return {key: _shown(item) for key, item in value.items() if key not in _BOOKKEEPING}
    if isinstance(value, list):
        return [_shown(item) for item in value]
    return UNKNOWN if value == rpc.UNKNOWN else value
