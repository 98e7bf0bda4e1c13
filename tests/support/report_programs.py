"""Two versions of a program that uses every resource option, for the real engine and for its model."""

import pulumi
from pulumi import Alias, ResourceOptions, dynamic

from gpuyard.components.dynamic import Step


class StandInStep(Step):
    inputs = ("fixed", "free", "nested")
    replaced_by = ("fixed",)

    def apply(self, inputs, previous):
        return {"made": f"from {inputs.get('fixed')}"}


class Undecided(dynamic.ResourceProvider):
    """It has no diff, and so leaves the comparison to the engine."""

    def create(self, props):
        return dynamic.CreateResult("id", props)


class StandIn(dynamic.Resource, module="test", name="StandIn"):
    def __init__(self, name, props=(), kind=StandInStep, **options):
        super().__init__(kind(), name, {**dict(props), "made": None}, ResourceOptions(**options))


def program(second):
    value = "two" if second else "one"
    StandIn("same", {"free": "one"})
    StandIn("updated", {"free": value})
    StandIn("unlisted", {"other": value})
    StandIn("secret", {"fixed": pulumi.Output.secret(value)})
    StandIn("same-secret", {"fixed": pulumi.Output.secret("one")})
    StandIn("ignored", {"fixed": value}, ignore_changes=["fixed"])
    StandIn("ignored-inside", {"nested": {"a": [{"b": value}]}}, ignore_changes=["nested.a[*].b"])
    StandIn("half-ignored", {"nested": {"a": value, "b": value}}, ignore_changes=["nested.a"])
    StandIn("on-changes", {"free": value}, Undecided, replace_on_changes=["free"])
    StandIn("on-any-change", {"free": value}, Undecided, replace_on_changes=["*"])
    StandIn("on-other-changes", {"free": value}, Undecided, replace_on_changes=["nested"])
    StandIn("step-on-changes", {"free": value}, replace_on_changes=["free"])
    replaced = StandIn("replaced", {"fixed": value})
    follower = StandIn("follows-by-replacement", {"fixed": replaced.made})
    StandIn("follows-the-follower", {"free": follower.made})
    StandIn("only-waits", depends_on=[replaced])
    StandIn("retained", {"fixed": value}, retain_on_delete=True)
    StandIn("unprotected", {"fixed": value}, protect=not second)
    StandIn(f"renamed-{value}")
    aliased = StandIn(f"aliased-{value}", aliases=[Alias(name="aliased-one")] if second else [])
    StandIn("follows-the-aliased", {"fixed": aliased.made})
    former = ResourceOptions(aliases=[Alias(name="group-one", type_="test:index:Groupone")] if second else [])
    group = pulumi.ComponentResource(f"test:index:Group{value}", f"group-{value}", None, former)
    StandIn(f"group-{value}-child", parent=group)
    StandIn("adopted", parent=group if second else None, aliases=[Alias(parent=None)] if second else [])
    StandIn("moved", parent=group if second else None)
