"""The real CLI hands the program the same stack that `gpuyard plan` reads from the file."""

import json
import re

import pytest

from gpuyard.config import load_file
from gpuyard.config.documents import MAX_DEPTH
from support.spellings import CLEAN, REFUSED, SAME
from support.stacks import RELEASE, sandbox

pytestmark = pytest.mark.engine

# The program's own reading of its config, without the seconds that making resources would take.
PROGRAM = """
from pathlib import Path
from gpuyard.components import program
program.deploy = lambda stack: Path("read.json").write_text(stack.model_dump_json(serialize_as_any=True))
program.main()
"""


@pytest.fixture(scope="module")
def preview(new_project):
    project = new_project(program=PROGRAM).configure({})

    def run(content):
        (project.folder / "read.json").unlink(missing_ok=True)
        for file in (project.local.file, project.local.config_file):
            file.write_bytes(content)
        return project.run("preview", check=False), project.folder / "read.json"

    return run


@pytest.mark.parametrize("spelling", SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(preview, spelling, tmp_path):
    result, read = preview(SAME[spelling])
    assert result.returncode == 0, result.output
    (tmp_path / "clean.yaml").write_text(CLEAN)
    clean = load_file(tmp_path / "clean.yaml").model_dump(mode="json", serialize_as_any=True)
    assert json.loads(read.read_text()) == clean


@pytest.mark.parametrize("spelling", REFUSED)
def test_a_file_that_would_be_misread_is_refused_with_the_cause(preview, spelling):
    content, cause = REFUSED[spelling]
    result, read = preview(content)
    assert result.returncode != 0
    assert re.search(cause, result.output), result.output
    assert "Traceback" not in result.output
    assert not read.exists()


def test_values_set_from_the_command_line(project):
    project.configure({"cluster": {"target": "sandbox"}})
    for key, value in (
        ("pools.cpu.count", "2"),
        ('pools.cpu.labels["a.io/b"]', "true"),
        ("cluster.version", "1.35"),
    ):
        project.run("config", "set", "--path", f"gpuyard:{key}", value)
    project.set_secret("gpuyard:storage.values.podAnnotations.key", "hunter2")
    project.local.file.write_text(project.local.config_file.read_text())
    steps = project.preview()["steps"]
    (nodes,) = [step["newState"]["inputs"]["nodes"] for step in steps if "SimulatedNodes" in step["urn"]]
    assert (nodes["pools"]["cpu"]["min"], nodes["pools"]["cpu"]["labels"]["a.io/b"]) == (2, "true")

    project.set_secret("gpuyard:ray.image", "hunter2")
    project.local.file.write_text(project.local.config_file.read_text())
    refused = project.run("preview", check=False).output
    assert "gpuyard:ray.image: This setting is stored in plain text" in refused
    assert "hunter2" not in refused


def test_values_and_the_projects_config_reach_the_program_as_plan_reads_them(new_project):
    project = new_project(program=PROGRAM).configure({})
    with (project.folder / "Pulumi.yaml").open("a") as file:
        file.write("config:\n  gpuyard:dashboard: {value: {enabled: true, values: {a: off}}}\n")
    values = "{a: no, b: 'no', c: null, d: [on, 1.5], e: {secure: true}, 1: x, f: {enabled: off}}"
    for file in (project.local.file, project.local.config_file):
        file.write_text(f"{CLEAN}  gpuyard:gpu: {{values: {values}}}\n")
    # This has Pulumi write the file again, in its own spelling.
    project.run("config", "set", "--path", "gpuyard:gpu.values.g", "1")
    project.local.file.write_text(project.local.config_file.read_text())
    project.run("preview")
    read = json.loads((project.folder / "read.json").read_text())
    assert read == load_file(project.local.file).model_dump(mode="json", serialize_as_any=True)
    assert read["dashboard"]["values"] == {"a": False}
    assert [read["gpu"]["values"][key] for key in "abf"] == [False, "no", {"enabled": False}]


def test_values_as_deep_as_the_limit_allows_are_previewed(project, data_mirror):
    values = json.loads('{"a":' * (MAX_DEPTH - 4) + "1" + "}" * (MAX_DEPTH - 4))
    project.configure(sandbox(mirror=str(data_mirror), metricsServer={"values": values}))
    assert ("create", RELEASE, "main-metrics-server") in project.changes()
