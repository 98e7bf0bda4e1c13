"""What Pulumi's engine would do, worked out from two plans."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Any

from ...config import Stack
from ...config.problems import KeyPath, key_name
from ..planning import SECRET, UNKNOWN, Plan, Planned, make_urn
from . import paths, providers
from .diff import RELEASE, Change, Diff, Op, revealed
from .edits import Edit, edits_between
from .forcing import forcing_paths, ignored_paths, provider_rules
from .owners import Owners
from .words import listed

# Types with an output that moves on at every update: a revision, a template's version.
_VERSIONED = (RELEASE, "aws:ec2/launchTemplate:LaunchTemplate")


_ALWAYS_UNKNOWN = (
    "It compares two stack files, not what is deployed: it misses changes made by hand, an `up` that failed "
    "or never ran, and changes to gpuyard or to the project's program.",
    "`[unknown]` stands for a value that only a deployment can tell.",
)


def offline_diff(old: tuple[Stack, Plan], new: tuple[Stack, Plan], edits: Iterable[Edit] = ()) -> Diff:
    """The change from one planned stack to another, with what such a comparison cannot know.

    `edits` are those between the two stack files, which tell of secrets that have another ciphertext.
    """
    (old_stack, old_plan), (stack, plan) = old, new
    owners = Owners(stack, old_stack)

    def replaced_for(resource: Planned) -> Iterable[str]:
        declared = owners.of(resource).replaced_for
        return declared(resource, old_stack, stack) if declared else ()

    moved = frozenset(providers.moved(old_stack, stack))
    diff = compare(old_plan.resources, plan.resources, moved, replaced_for, _rotated_values(edits))
    assumed = {sentence for resource in plan.resources for sentence in owners.of(resource).assumes}
    diff.caveats[:0] = [*_ALWAYS_UNKNOWN, *sorted(assumed)]
    if encrypted := old_stack.secret_sections | stack.secret_sections:
        sections = listed(key_name((section,)) for section in encrypted)
        diff.caveats.append(f"It cannot decrypt the secrets in {sections}, so it misses what they change.")
    if any(resource.type.startswith("aws:") for resource in plan.resources):
        diff.caveats.append("It cannot ask AWS for zones and images, and assumes zones a, b and c.")
    return diff


def _rotated_values(edits: Iterable[Edit]) -> frozenset[KeyPath]:
    """The encrypted Helm values that have changed, as paths in a release's inputs."""
    changed = [edit.path for edit in edits if edit.old == edit.new == SECRET and "values" in edit.path]
    return frozenset(path[path.index("values") :] for path in changed)


def compare(
    old: list[Planned],
    new: list[Planned],
    moved: frozenset[str] = frozenset(),
    replaced_for: Callable[[Planned], Iterable[str]] = lambda _: (),
    rotated: frozenset[KeyPath] = frozenset(),
) -> Diff:
    """What the engine would do to each resource.

    `moved` are the packages, such as `aws`, whose provider now points somewhere else. `replaced_for` gives
    the inputs that replace a resource although the plans cannot show that they change. `rotated` are the
    inputs that have changed, in any resource where they are an encrypted value.
    """
    engine = _Engine(predecessors(old, new), moved, replaced_for, rotated)
    by_urn = {resource.urn: resource for resource in _actors(new)}
    for urn in TopologicalSorter({urn: each.depends_on for urn, each in by_urn.items()}).static_order():
        if urn in by_urn:
            engine.changes[urn] = engine.step(by_urn[urn])
    kept = {resource.urn for resource in engine.before.values()}
    deleted = [Change(Op.DELETE, each, None) for each in _actors(old) if each.urn not in kept]
    return Diff([*engine.changes.values(), *deleted], real=False)


def _actors(resources: list[Planned]) -> list[Planned]:
    """All but the components that only group others. A provider's own, such as a `Chart`, hides its parts."""
    parents = {resource.parent for resource in resources}
    return [
        resource
        for resource in resources
        if resource.custom
        or (resource.inputs and resource.urn not in parents and not resource.type.startswith("gpuyard:"))
    ]


def predecessors(old: list[Planned], new: list[Planned]) -> dict[str, Planned]:
    """For each new URN, the old resource that it continues: by that URN, or through an alias."""
    unclaimed = {resource.urn: resource for resource in old}
    found: dict[str, Planned] = {}
    # A parent's URN is the shorter, and its children inherit its alias.
    for resource in sorted(new, key=lambda resource: resource.urn.count("$")):
        parent = found.get(resource.parent or "")
        for urn in (resource.urn, *_aliases(resource, parent)):
            if urn in unclaimed:
                found[resource.urn] = unclaimed.pop(urn)
                break
    return found


def _aliases(resource: Planned, old_parent: Planned | None) -> Iterator[str]:
    prefix = "::".join(resource.urn.split("::")[:2])
    own = [_alias_urn(prefix, resource, alias) for alias in resource.options.get("aliases", ())]
    yield from own
    if resource.parent and old_parent and old_parent.urn != resource.parent:
        parent_name = resource.parent.split("::", 3)[3]
        for urn in (resource.urn, *own):
            _, _, lineage, name = urn.split("::", 3)
            if name.startswith(parent_name):
                name = old_parent.name + name.removeprefix(parent_name)
            yield make_urn(prefix, old_parent.urn, lineage.rpartition("$")[2], name)


def _alias_urn(prefix: str, resource: Planned, alias: dict[str, Any]) -> str:
    if "urn" in alias:
        return str(alias["urn"])
    spec = alias["spec"]
    parent = None if spec.get("noParent") else spec.get("parentUrn") or resource.parent
    return make_urn(prefix, parent, spec.get("type") or resource.type, spec.get("name") or resource.name)


@dataclass
class _Engine:
    before: dict[str, Planned]
    moved: frozenset[str]
    replaced_for: Callable[[Planned], Iterable[str]]
    rotated: frozenset[KeyPath]
    changes: dict[str, Change] = field(default_factory=dict)

    def step(self, new: Planned) -> Change:
        """What happens to one resource. Call it after the steps of all that `new` depends on."""
        old = self.before.get(new.urn)
        if old is None:
            return Change(Op.CREATE, None, new)
        ignored = ignored_paths(new)
        inputs = new.inputs
        for pattern in ignored:
            inputs = paths.keeping(old.inputs, inputs, pattern)

        def heeded(found: Iterator[KeyPath]) -> list[KeyPath]:
            return [path for path in found if not any(path[: len(skip)] == skip for skip in ignored)]

        renewed, revised = heeded(self._renewed(old, new)), heeded(self._revised(new))
        edits = tuple(edits_between(old.inputs, inputs, [*renewed, *revised]))
        reasons = tuple(path for path in forcing_paths(new) if _differs(path, old.inputs, inputs, renewed))
        reasons = tuple(dict.fromkeys([*reasons, *self.replaced_for(new)]))
        if self._provider_replaced(old, new):
            reasons = ("provider", *reasons)
        op = Op.REPLACE if reasons else Op.UPDATE if edits else Op.SAME
        return Change(op, old, new, edits, reasons)

    def _renewed(self, old: Planned, new: Planned) -> Iterator[KeyPath]:
        """Secrets with another value, and unknown values that now come from something else."""
        yield from (path for path, value in new.secrets.items() if old.secrets.get(path, value) != value)
        for path in self.rotated if new.secrets else ():
            if paths.select(revealed(new), path) == {path: SECRET}:
                yield path
        for key, sources in new.sources.items():
            unknowns = list(_unknowns(new, key))
            replaced = any(urn in self.before and self._identity(urn) is None for urn in sources)
            others = {self._identity(urn) for urn in sources} != set(old.sources.get(key, ()))
            # Where entries came or went, those account for the other sources.
            if replaced or (others and unknowns == list(_unknowns(old, key))):
                yield from unknowns

    def _revised(self, new: Planned) -> Iterator[KeyPath]:
        """Unknown values that follow an update. Those that would force a replacement are ids, and stay."""
        fixed = set(map(paths.parse, provider_rules(new) or ()))
        for key, sources in new.sources.items():
            steps = [self.changes[urn] for urn in sources if urn in self.changes]
            if any(step.op == Op.UPDATE and step.resource.type in _VERSIONED for step in steps):
                yield from (path for path in _unknowns(new, key) if path not in fixed)

    def _identity(self, urn: str) -> str | None:
        """The old URN of a resource that lives on."""
        replaced = urn in self.changes and self.changes[urn].op == Op.REPLACE
        return self.before[urn].urn if urn in self.before and not replaced else None

    def _provider_replaced(self, old: Planned, new: Planned) -> bool:
        if new.type.removeprefix("pulumi:providers:").partition(":")[0] in self.moved:
            return True
        provider = new.options.get("provider")
        return provider is not None and self._identity(provider) != old.options.get("provider")


def _unknowns(resource: Planned, key: str) -> Iterator[KeyPath]:
    return (path for path, value in paths.leaves(resource.inputs.get(key), (key,)) if value == UNKNOWN)


def _differs(path: str, old: dict[str, Any], new: dict[str, Any], renewed: list[KeyPath]) -> bool:
    pattern = paths.parse(path)
    changed = paths.select(old, pattern) != paths.select(new, pattern)
    return changed or any(paths.overlap(pattern, hidden) for hidden in renewed)
