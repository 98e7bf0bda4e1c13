"""Every component says what its resources hold, and the report needs nothing else."""

import pulumi
import pytest
from pulumi_kubernetes.core.v1 import ConfigMap

from gpuyard.cli.report.markdown import markdown
from gpuyard.cli.report.report import Report
from gpuyard.components.addon import Addon
from gpuyard.components.changes.diff import Diff, step_type
from gpuyard.components.changes.hazards import Context, Hazard, Hazards, Kind
from gpuyard.components.changes.offline import offline_diff
from gpuyard.components.changes.verdict import is_declared, title
from gpuyard.components.planning import record
from gpuyard.components.platform import Platform
from gpuyard.config import parse
from gpuyard.config.credentials import hide
from support.paths import ROOT, STACKS
from support.report import assert_verdict, config_of, planned_once
from support.stacks import sandbox

FILES = sorted([*STACKS.glob("*.yaml"), *(ROOT / "examples/stacks").glob("*.yaml")])
BUCKET, INDEX = "acme:index:Bucket", "acme:index:Index"


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_type_of_our_own_stacks_is_declared(file):
    stack, plan = planned_once(config_of(file))
    context, made = Context(Diff([], real=False), stack, None), [r for r in plan.resources if r.custom]
    undeclared = {r.urn.split("::")[2] for r in made if not is_declared(r.type, context.declared(r))}
    assert not undeclared, "List each in its component's `hazards`, as `stateless` or with a rule."
    steps = [resource for resource in made if resource.type.startswith(step_type(""))]
    untitled = {step.type for step in steps if step.type == step_type(title(step, context))}
    assert not untitled, "Say what users call each, in the `titles` of its component's `hazards`."
    # What `plan --json` hides is the user's own text, and never part of our values.
    assert [r.name for r in made if "values" in r.inputs and hide(r.inputs) != r.inputs] == []


class Undeclared(Addon):
    key = "outside"

    def build(self):
        for kind in (BUCKET, INDEX):
            pulumi.CustomResource(kind, self.prefix, {}, self.step_opts())
        return [ConfigMap(self.prefix, opts=self.opts())]


def _bucket(change, context):
    if change.ends:
        yield Hazard(Kind.DATA, "Deletes the models in {}.", (change.previous.name,))


class Declared(Undeclared):
    hazards = Hazards(stateless=(INDEX,), rules={BUCKET: _bucket}, titles={BUCKET: "model store"})


def removal_of(addon):
    stack = parse(sandbox())
    old, new = (
        record(lambda extra=extra: Platform("main", stack, extra_addons=extra)) for extra in ([addon], [])
    )
    return Report("test", offline_diff((stack, old), (stack, new)), stack, stack, [])


def test_an_outside_addon_gets_its_hazards_into_the_report():
    report = removal_of(Declared)
    assert_verdict(report, {"data": "Deletes the models in `main-outside`."})
    assert "- delete model store main-outside" in markdown(report)


def test_what_an_addon_does_not_declare_is_unknown():
    report = removal_of(Undeclared)
    assert_verdict(report, {"unknown": f"Nothing declares that `{BUCKET}` holds no data."})
    assert len(report.hazards) == 2 and report.destroys
