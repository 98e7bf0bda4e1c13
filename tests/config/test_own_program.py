"""`plan` runs a project's own program, and `load_file` never deploys a placeholder."""

import json

import pytest
from typer.testing import CliRunner

from gpuyard.cli.main import application
from gpuyard.components.stack_plan import plan_file
from gpuyard.config import StackError

STACK = "config:\n  team: ml\n  gpuyard:cluster: {target: sandbox}\n  gpuyard:pools: {cpu: {count: 1}}\n"
ADDS_A_CLAIM = """
import pulumi
import pulumi_kubernetes as k8s
from gpuyard.components import Platform
from gpuyard.config import load_file
from naming import CLAIM

print("noise")
lab = Platform("lab", load_file(f"Pulumi.{pulumi.get_stack()}.yaml"))
k8s.core.v1.PersistentVolumeClaim(
    "data",
    metadata={"name": CLAIM, "namespace": pulumi.Config().require("team")},
    opts=pulumi.ResourceOptions(provider=lab.cluster.provider),
)
"""


def make(folder, program=ADDS_A_CLAIM, stack=STACK, claim="data"):
    folder.mkdir(exist_ok=True)
    files = {"Pulumi.yaml": "name: lab\nruntime: python\n", "__main__.py": program, "Pulumi.dev.yaml": stack}
    for name, text in (files | {"naming.py": f"CLAIM = {claim!r}\n"}).items():
        (folder / name).write_text(text)
    return folder / "Pulumi.dev.yaml"


def plan(*args):
    return CliRunner().invoke(application(), ["plan", *map(str, args)])


def claims(resources):
    return [each["inputs"]["metadata"] for each in resources if each["name"] == "data"]


def test_the_plan_has_what_the_program_adds(tmp_path):
    result = plan(make(tmp_path), "--json")
    assert claims(json.loads(result.stdout)["resources"]) == [{"name": "data", "namespace": "ml"}]


def test_the_program_also_runs_on_the_old_file(tmp_path):
    (old := tmp_path / "old.yaml").write_text(STACK.replace("ml", "vision").replace("count: 1", "count: 2"))
    new = make(tmp_path / "project")
    assert plan_file(old, version_of=new).stack.layout[0].min == 2
    result = plan(new, "--against", old)
    assert result.exit_code == 3 and "an edit to that is not seen" in result.stdout


def test_an_old_checkout_brings_its_own_modules(tmp_path):
    new, old = make(tmp_path / "new", claim="renamed"), make(tmp_path / "old")
    assert plan(new, "--against", old).exit_code == 3


def test_a_program_may_hold_its_stack_itself(tmp_path):
    program = (
        "from gpuyard.components import Platform\n"
        "Platform('a', {'cluster': {'target': 'sandbox'}, 'pools': {'own': {}}})\n"
    )
    assert list(plan_file(make(tmp_path, program, "{}")).stack.pools) == ["own"]


def test_an_invalid_stack_is_refused_through_the_program(tmp_path):
    program = "from gpuyard.components.program import main\nmain()\nprint('more')\n"
    with pytest.raises(StackError, match=r"pools\.cpu\.cont"):
        plan_file(make(tmp_path, program, STACK.replace("count", "cont")))


@pytest.mark.parametrize("program", ["import os\nos.environ['NO_SUCH']", "(", "raise SystemExit(1)"])
def test_a_program_that_cannot_run_offline_is_told_first(tmp_path, program):
    result = plan(make(tmp_path, program), "--json")
    assert result.stderr.startswith("__main__.py was not run")
    assert json.loads(result.stdout)["warnings"][0] == result.stderr.strip()


LOADS = """
import os, pathlib
from gpuyard.components import Platform
from gpuyard.config import load_file

stack = load_file(os.environ["FILE"])
pathlib.Path("seen").write_text(str(stack.gpu.values["key"]))
if stack.encrypted:
    Platform("lab", stack)
"""


@pytest.mark.engine
def test_load_file_gives_the_real_secret_or_is_refused(new_project):
    project = new_project(program=LOADS).configure({"cluster": {"target": "sandbox"}, "pools": {"cpu": {}}})
    project.set_secret("gpuyard:gpu.values.key", "hunter2")
    for name in ("Pulumi.dev.yaml", "Pulumi.other.yaml"):
        (project.folder / name).write_text(project.local.config_file.read_text())
    project.env["FILE"] = "Pulumi.dev.yaml"
    project.run("preview")
    assert (project.folder / "seen").read_text() == "hunter2"
    project.env["FILE"] = "Pulumi.other.yaml"
    assert "gpuyard:gpu.values.key: Pulumi decrypts only" in project.up(check=False).output
