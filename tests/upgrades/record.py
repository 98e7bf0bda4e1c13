"""Record what each example stack leaves in a user's state, for the next release to be held to."""

import argparse
import hashlib
import json
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from pkgutil import resolve_name

import yaml
from upgrades import steps

from gpuyard.components import planning
from gpuyard.components.changes import paths
from gpuyard.components.changes.forcing import forcing_paths, ignored_paths, step_of
from gpuyard.components.changes.offline import predecessors
from gpuyard.components.dynamic import Step
from gpuyard.components.program import deploy
from gpuyard.config import parse
from gpuyard.config.files import read_file

ROOT = Path(__file__).parents[2]
EXAMPLES = sorted((ROOT / "examples/stacks").glob("*.yaml"))
# The first release's records are in this folder, and each later one's in a folder below it.
RECORDS = Path(__file__).parent / "records"
INTENDED = yaml.safe_load(Path(__file__).with_name("intended.yaml").read_bytes())
MANUAL = ROOT / "docs/upgrading.md"
COMMAND = "PYTHONPATH=tests .venv/bin/python -m upgrades.record"
CURE = (
    "Give a renamed resource an alias, and a step with new keys a higher `state_version` and a `migrate`. "
    "If a step is meant to run again, say why in tests/upgrades/intended.yaml. "
    "A replacement or a deletion needs a migration in docs/upgrading.md."
)
PREFIX = "urn:pulumi:plan::gpuyard"


def resources_of(config):
    stack = parse(config)
    return steps.plan(lambda: deploy(stack))


def forcing_inputs(resource):
    """The inputs that force a replacement, but for a ConfigMap's content and a script's triggers."""
    inputs = resource.inputs
    for pattern in ignored_paths(resource):
        inputs = paths.keeping({}, inputs, pattern)
    stateless = resource.type.endswith(":ConfigMap") or "delete" not in inputs
    return {
        paths.spell(path): _short(value)
        for pattern in map(paths.parse, forcing_paths(resource))
        for path, value in paths.select(inputs, pattern).items()
        if not (stateless and path[0] in ("data", "triggers"))
    }


def _short(value):
    text = json.dumps(value, sort_keys=True)
    if len(text) > steps.LONGEST_SHOWN:
        return f"sha256:{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return text if isinstance(value, dict | list) else value


def _facts(resource, old_urns):
    facts = forcing_inputs(resource)
    if provider := resource.options.get("provider"):
        facts["provider"] = old_urns.get(provider, provider).split("::", 3)[3]
    return facts


def make_record(config, resources, manual):
    """A stack's record. It holds the stack too, so that an edit to the example hides no breakage."""
    tree = {}
    for resource in resources:
        lineage = resource.urn.split("::")[2].rpartition("$")[0]
        facts = _facts(resource, {}) if resource.custom else "component"
        tree.setdefault(lineage, {})[f"{resource.type}::{resource.name}"] = facts
    classes = {type(step) for step in map(step_of, resources) if step}
    return {
        "stack": config,
        "migrations": sorted(migrations(manual)),
        "classes": sorted(f"{step.__module__}:{step.__qualname__}" for step in classes),
        "resources": tree,
        "steps": {f"{each.type}::{each.name}": steps.describe(each) for each in resources if step_of(each)},
    }


def migrations(manual):
    """The manual's migrations by title, each with the patterns on its `Affects:` line."""
    found = re.findall(r"(?m)^### (.+)\n+Affects: (.+)\n+[^#\n]", manual.partition("\n## Migrations\n")[2])
    return {title: re.findall(r"`([^`]+)`", affected) for title, affected in found}


def breakages(record, resources, manual):
    """What upgrading would do to the recorded resources, unless a migration new since then covers it."""
    fresh = [patterns for title, patterns in migrations(manual).items() if title not in record["migrations"]]
    return [
        f"{subject} {fate}"
        for subject, fate in (*_lost_resources(record, resources), *_lost_classes(record))
        if not any(fnmatchcase(subject, pattern) for patterns in fresh for pattern in patterns)
    ]


def _lost_resources(record, resources):
    old = []
    for lineage, entries in record["resources"].items():
        for key, facts in entries.items():
            urn = f"{PREFIX}::{lineage}{'$' if lineage else ''}{key}"
            old.append(planning.Planned(urn, *key.split("::", 1), facts != "component", None, facts, (), {}))
    old_urns = {urn: before.urn for urn, before in predecessors(old, resources).items()}
    successors = {old_urns[resource.urn]: resource for resource in resources if resource.urn in old_urns}
    for before in [resource for resource in old if resource.custom]:
        subject = f"{before.type}::{before.name}"
        if before.urn not in successors:
            yield subject, "would be deleted"
        elif keys := _forced(before.inputs, successors[before.urn], old_urns):
            yield subject, f"would be replaced for its {', '.join(keys)}"
        elif subject in record["steps"]:
            for key, fate in steps.differences(record["steps"][subject], successors[before.urn]):
                if f"{before.type.rpartition(':')[2]}.{key}" not in INTENDED:
                    yield subject, fate


def _forced(recorded, resource, old_urns):
    facts, ignored = _facts(resource, old_urns), ignored_paths(resource)
    heeded = [key for key in recorded if not any(paths.parse(key)[: len(skip)] == skip for skip in ignored)]
    return sorted(key for key in {*facts, *heeded} if facts.get(key) != recorded.get(key))


def _lost_classes(record):
    for path in record["classes"]:
        try:
            assert issubclass(resolve_name(path), Step)
        except (ImportError, AttributeError, AssertionError):
            yield path, "is in users' state, and is no longer a Step that can be imported"


def load(file):
    return yaml.load(file.read_bytes(), yaml.CSafeLoader)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unreleased", action="store_true", help="no user has what records/latest holds")
    unreleased, manual = parser.parse_args().unreleased, MANUAL.read_text()
    folder = RECORDS / "latest"
    old = [load(file) for file in RECORDS.rglob("*.yaml") if not (unreleased and file.parent == folder)]
    if broken := [line for each in old for line in breakages(each, resources_of(each["stack"]), manual)]:
        sys.exit("\n".join([*dict.fromkeys(broken), CURE]))
    configs = {example.name: read_file(example).config for example in EXAMPLES}
    records = {name: make_record(config, resources_of(config), manual) for name, config in configs.items()}
    folder.mkdir(exist_ok=True)
    for file in folder.glob("*.yaml"):
        file.unlink()
    for name, record in records.items():
        text = yaml.safe_dump(record, default_flow_style=None, sort_keys=False, width=1000)
        (folder / name).write_text(f"# Written by {COMMAND}\n{text}")
    print(f"Recorded {len(records)} stacks in {folder}. On a release, rename that to its version.")


if __name__ == "__main__":
    main()
