import json
import re
import sys

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from gpuyard.cli.commands.init import TEMPLATES
from gpuyard.cli.main import application
from gpuyard.config import load_file, targets
from gpuyard.config.pins.kubernetes import DEFAULT_MINOR
from gpuyard.config.problems import Failure
from support.command_line import contents, gpuyard
from support.paths import ROOT
from support.stacks import planned


def init(*args):
    return CliRunner().invoke(application(), ["init", *map(str, args)])


@pytest.mark.parametrize("target", targets.NAMES)
def test_every_target_has_a_short_commented_stack_that_plans(target, tmp_path):
    assert init(tmp_path, "--target", target).exit_code == 0
    file = tmp_path / "Pulumi.dev.yaml"
    lines = file.read_text().splitlines()
    assert len(lines) <= 30
    assert any("# " in line for line in lines[1:])
    stack = load_file(file)
    assert stack.cluster.target == target
    assert f'version: "{DEFAULT_MINOR}"' in file.read_text()
    assert planned(stack).releases
    schema = json.loads((tmp_path / "stack.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(file.read_text()), schema)


def test_every_template_has_a_target():
    assert sorted(file.stem for file in TEMPLATES.iterdir()) == list(targets.NAMES)


def test_a_second_stack_joins_the_project_and_changes_nothing_else(tmp_path):
    init(tmp_path)
    before = contents(tmp_path)
    result = gpuyard("init", "--target", " Existing", "--stack", "prod", cwd=tmp_path)
    assert "pulumi up -s prod" in result.stdout
    added = {tmp_path / "Pulumi.prod.yaml": (TEMPLATES / "existing.yaml").read_bytes()}
    assert contents(tmp_path) == before | added


def test_a_project_names_no_path_of_this_machine(tmp_path):
    init(tmp_path)
    assert (tmp_path / (tmp_path / "requirements.txt").read_text().strip()).is_file()
    for file in ("Pulumi.yaml", "Pulumi.dev.yaml", "requirements.txt"):
        assert not any(str(path) in (tmp_path / file).read_text() for path in (sys.prefix, ROOT, tmp_path))
    assert not (tmp_path / ".github").exists()


def test_the_workflows_can_be_added_later_with_all_that_they_run(tmp_path):
    init(tmp_path, "--stack", "prod")
    assert init(tmp_path, "--workflows").exit_code == 0
    assert [file.name for file in tmp_path.glob("Pulumi.*.yaml")] == ["Pulumi.prod.yaml"]
    workflows = {file.name: file.read_text() for file in (tmp_path / ".github/workflows").iterdir()}
    assert workflows.keys() == {"preview.yml", "up.yml", "comment.yml"}
    used = re.findall(r"\.github/[\w/.]+", "".join(workflows.values()))
    assert used and all((tmp_path / path).exists() for path in used)
    assert "--requirement requirements.txt" in (tmp_path / ".github/actions/setup/action.yml").read_text()


def test_git_is_told_to_ignore_kubeconfigs_and_keeps_its_own_rules(tmp_path):
    (tmp_path / ".gitignore").write_bytes(b".venv/\r\ndata")
    init(tmp_path)
    rules = (tmp_path / ".gitignore").read_text().splitlines()
    assert rules == [".venv/", "data", "kubeconfig", "*.kubeconfig", ".gpuyard/", "__pycache__/"]


def test_it_overwrites_no_stack(tmp_path):
    init(tmp_path)
    before = contents(tmp_path)
    result = gpuyard("init", "--target", "existing", cwd=tmp_path)
    assert (result.returncode, contents(tmp_path)) == (1, before)
    assert "already has Pulumi.dev.yaml. Name a new stack: `--stack NAME`" in result.stderr


def test_it_leaves_another_program_s_project_alone(tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: web\nruntime: nodejs\n")
    error = init(tmp_path).exception
    assert isinstance(error, Failure)
    assert "already has Pulumi.yaml" in str(error)
    assert len(contents(tmp_path)) == 1


@pytest.mark.parametrize(
    ("option", "value", "cure"),
    [("--target", "sandbx", "Did you mean `sandbox`?"), ("--stack", "../prod", "Use up to 100 letters")],
)
def test_bad_options_write_nothing(option, value, cure, tmp_path):
    result = init(tmp_path / "new", option, value)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert cure in result.output


@pytest.mark.parametrize("command", [each.name for each in application().registered_commands])
def test_every_command_has_help_and_is_in_the_manual(command):
    result = CliRunner().invoke(application(), [command, "--help"])
    assert result.exit_code == 0
    assert "Usage:" in result.output
    assert f"`gpuyard {command}" in (ROOT / "docs/commands.md").read_text()
