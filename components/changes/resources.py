"""The generic rules for resources outside Kubernetes: a cloud's, a command, and a user's own."""

from collections.abc import Iterator

from . import stateless, values
from .access import address_access
from .diff import Change, Op, revealed, short_type
from .forcing import provider_rules
from .hazards import Context, Hazard, Kind

_INGRESS_RULE = "aws:vpc/securityGroupIngressRule:SecurityGroupIngressRule"
_DESCRIPTIVE = ("tags", "tagsAll", "labels", "description")


def rule(change: Change, context: Context) -> Iterator[Hazard]:
    old, declared = change.previous, context.declared(change.previous)
    if old.type == _INGRESS_RULE:
        sides = [side.inputs if side else {} for side in (change.old, change.new)]
        before, after = ([side["cidrIpv4"]] if "cidrIpv4" in side else [] for side in sides)
        yield from address_access(before, after, f"port {change.resource.inputs.get('fromPort', 'any')}")
    is_known = (
        stateless.is_stateless(old.type) or declared.is_stateless(old.type) or old.type in declared.rules
    )
    # A command does nothing when it goes, unless it has a script for that.
    if is_known or (old.type.startswith("command:") and change.ends and not old.inputs.get("delete")):
        return
    name, what = (old.name,), stateless.HOLDS_DATA.get(old.type)
    if change.ends and what:
        yield Hazard(Kind.DATA, f"Deletes {what}{{s}} {{}}, with all data.", name)
    elif change.ends:
        sentence = f"Deletes {short_type(old)} {{}}. Nothing declares that `{old.type}` holds no data."
        yield Hazard(Kind.UNKNOWN, sentence, name)
    elif change.op == Op.UPDATE and any(edit.path[0] not in _DESCRIPTIVE for edit in change.edits):
        yield from _updated(change, context)


def _updated(change: Change, context: Context) -> Iterator[Hazard]:
    old, kind = change.previous, short_type(change.previous)
    yield from values.retention(revealed(old), revealed(change.resource), old.name, "data", has_data=True)
    if context.diff.real or provider_rules(old) is not None:
        sentence = f"Changes {kind} {{}} in place. What that does to any data in it is not known."
        yield Hazard(Kind.NOTICE, sentence, (old.name,), unseen=True)
    else:
        sentence = f"Changes {kind} {{}}, which may replace it. Only `gpuyard report` can tell."
        yield Hazard(Kind.UNKNOWN, sentence, (old.name,))
