"""The manual and the schema say what the product does."""

import json
import re

import jsonschema
import pytest
import yaml

from gpuyard.cli.commands.schema import schema_text
from gpuyard.config import load_file, targets
from gpuyard.config.reference import reference
from support.paths import ROOT, STACKS
from support.stacks import planned

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
ACCEPTANCE = sorted(file.stem for file in STACKS.glob("*.yaml"))
SCHEMA = jsonschema.Draft202012Validator(json.loads(schema_text()))


def shown_stacks():
    """A block that shows only some sections is tried on its page's last whole stack, or the dev stack."""
    for page in PAGES:
        whole = yaml.safe_load((ROOT / "Pulumi.dev.yaml").read_text())["config"]
        for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL), 1):
            if re.search(r"^\s*gpuyard:\w+:", block, re.MULTILINE):
                shown = yaml.safe_load(block)
                config = shown.get("config", shown)
                if {"gpuyard:cluster", "gpuyard:pools"} <= config.keys():
                    whole = config
                yield pytest.param(whole | config, id=f"{page.relative_to(ROOT)}:{number}")


@pytest.mark.parametrize("config", list(shown_stacks()))
def test_every_stack_in_the_manual_plans(config, tmp_path):
    (tmp_path / "stack.yaml").write_text(yaml.safe_dump({"config": config}))
    assert planned(load_file(tmp_path / "stack.yaml")).plan.outputs["kubeconfig"] == "[secret]"
    SCHEMA.validate({"config": config})


@pytest.mark.parametrize("name", ACCEPTANCE)
def test_an_acceptance_stack_plans_unchanged(name):
    file = STACKS / f"{name}.yaml"
    assert planned(load_file(file)).releases
    SCHEMA.validate(yaml.safe_load(file.read_text()))


@pytest.mark.parametrize(
    "change",
    [
        {"gpuyard:rey": {}},
        {"gpuyard:ray": {"enable": True}},
        {"gpuyard:pools": {"cpu": {"instanceTypes": ["m6i.large"]}}},
        {"gpuyard:cluster": {"target": "sandbox", "version": "1.33"}},
    ],
)
def test_the_schema_refuses_what_the_program_does(change):
    dev = yaml.safe_load((ROOT / "Pulumi.dev.yaml").read_text())
    assert SCHEMA.is_valid(dev)
    assert not SCHEMA.is_valid({"config": dev["config"] | change})


def test_the_generated_files_are_current():
    assert (ROOT / "stack.schema.json").read_text() == schema_text(), "run `make generated`"
    assert (ROOT / "docs/reference.md").read_text() == reference(), "run `make generated`"


def anchors(page):
    """As GitHub makes them of a page's headings."""
    text = re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())
    titles = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_in_the_manual_leads_somewhere():
    pages = [*PAGES, ROOT / "CONTRIBUTING.md"]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!\w+:)([^)]+)", page.read_text())]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


@pytest.mark.parametrize("name", targets.NAMES)
def test_the_reference_leads_to_just_the_keys_of_a_target(name):
    sections = {part.partition("\n")[0]: part for part in reference().split("\n## ")}
    own = sections[f"Target `{name}`"]
    shared = [part for title, part in sections.items() if title.startswith("Shared") and name in title]
    assert own.count("](#shared-by-") == len(shared)
    shown = "".join([sections["Every target"], own, *shared])
    model = targets.settings_model(name)
    for prefix, fields in (("cluster", model.model_fields), ("pools.<name>", model.pool_model.model_fields)):
        keys = set(re.findall(rf"(?m)^\| `{prefix}\.(\w+)", shown))
        assert keys == {field.alias or key for key, field in fields.items()}


def test_renovate_finds_every_chart_and_hinted_pin():
    from gpuyard.config.pins import charts

    managers = json.loads((ROOT / "renovate.json").read_text())["customManagers"]
    patterns = [pattern.replace("(?<", "(?P<") for manager in managers for pattern in manager["matchStrings"]]
    pins = "".join(file.read_text() for file in ROOT.glob("config/pins/*.py"))
    found = [match.groupdict() for pattern in patterns for match in re.finditer(pattern, pins)]
    assert {(chart.name, chart.version) for chart in charts.ALL} <= {
        (m["depName"], m["currentValue"]) for m in found
    }
    assert sum("datasource" in match for match in found) == pins.count("# renovate:")
