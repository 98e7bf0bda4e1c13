"""Stacks as dictionaries, and the resources that the real program makes of them under mocks."""

from dataclasses import dataclass
from functools import cached_property

import pytest

from gpuyard.components.planning import Plan, record
from gpuyard.components.program import deploy
from gpuyard.config import Stack, StackError, parse

RELEASE = "kubernetes:helm.sh/v3:Release"


def sandbox(**sections):
    return {
        "cluster": {"target": "sandbox"},
        "pools": {"cpu": {"count": 1}, "l4": {"count": 1, "gpu": {"count": 1}}},
        **sections,
    }


def problems(config, **arguments):
    """What is wrong with a stack, by key."""
    with pytest.raises(StackError) as raised:
        parse(config, **arguments)
    return dict(str(problem).split(": ", 1) for problem in raised.value.problems)


def planned(stack, **arguments):
    checked = stack if isinstance(stack, Stack) else parse(stack)
    return Graph(record(lambda: deploy(checked), **arguments))


@dataclass
class Graph:
    plan: Plan

    def all(self, kind):
        """Resources whose type ends with `kind`."""
        return [resource for resource in self.plan.resources if resource.type.endswith(kind)]

    def one(self, kind, name=None):
        (found,) = [resource for resource in self.all(kind) if name in (None, resource.name)]
        return found

    @property
    def releases(self):
        return {release.inputs["name"]: release for release in self.all(RELEASE)}

    def waits_for(self, later, earlier):
        """Whether one comes after the other, directly or through others."""
        seen, queue = set(), list(later.depends_on)
        while queue:
            if (urn := queue.pop()) not in seen:
                seen.add(urn)
                queue += self._by_urn[urn].depends_on
        return earlier.urn in seen

    @cached_property
    def _by_urn(self):
        return {resource.urn: resource for resource in self.plan.resources}
