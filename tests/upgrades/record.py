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
RECORDS = Path(__file__).parent / "records"
MANUAL = ROOT / "docs/upgrading.md"
COMMAND = ".venv/bin/python tests/upgrades/record.py"
PREFIX = "urn:pulumi:plan::gpuyard"
LONGEST_SHOWN = 60


def resources_of(config):
    stack = parse(config)
    return planning.record(lambda: deploy(stack)).resources


def forcing_inputs(resource):
    """Those that hold no state are left out: a ConfigMap's content, and what makes a script run again."""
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
    if len(text) > LONGEST_SHOWN:
        return f"sha256:{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    return text if isinstance(value, dict | list) else value


def _facts(resource, old_urns):
    facts = forcing_inputs(resource)
    if provider := resource.options.get("provider"):
        facts["provider"] = old_urns.get(provider, provider).split("::", 3)[3]
    return facts


def make_record(config, resources, manual):
    """It keeps the stack too, so that an edit to an example cannot hide what a change does to the old one."""
    tree = {}
    for resource in resources:
        lineage = resource.urn.split("::")[2].rpartition("$")[0]
        facts = _facts(resource, {}) if resource.custom else "component"
        tree.setdefault(lineage, {})[f"{resource.type}::{resource.name}"] = facts
    steps = {type(step) for step in map(step_of, resources) if step}
    return {
        "stack": config,
        "migrations": sorted(migrations(manual)),
        "classes": sorted(f"{step.__module__}:{step.__qualname__}" for step in steps),
        "resources": tree,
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
        elif (facts := _facts(successors[before.urn], old_urns)) != before.inputs:
            keys = sorted(key for key in facts | before.inputs if facts.get(key) != before.inputs.get(key))
            yield subject, f"would be replaced for its {', '.join(keys)}"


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
    parser.add_argument("--unreleased", action="store_true", help="no user has what the records hold")
    unreleased, manual = parser.parse_args().unreleased, MANUAL.read_text()
    files = sorted(RECORDS.glob("*.yaml"))
    old = [] if unreleased else list(map(load, files))
    if broken := [line for each in old for line in breakages(each, resources_of(each["stack"]), manual)]:
        sys.exit("\n".join([*dict.fromkeys(broken), f"Add an alias, or a migration to {MANUAL.name}."]))
    configs = {example.name: read_file(example).config for example in EXAMPLES}
    records = {name: make_record(config, resources_of(config), manual) for name, config in configs.items()}
    RECORDS.mkdir(exist_ok=True)
    for file in files:
        file.unlink()
    for name, record in records.items():
        text = yaml.safe_dump(record, default_flow_style=None, sort_keys=False, width=1000)
        (RECORDS / name).write_text(f"# Written by {COMMAND}\n{text}")
    print(f"Recorded {len(records)} stacks in {RECORDS}.")


if __name__ == "__main__":
    main()
