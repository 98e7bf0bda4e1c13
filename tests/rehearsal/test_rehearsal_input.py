"""What a rehearsal makes of a stack file and of users' manifests, before anything is started."""

import json

import pytest
import yaml

from gpuyard.cli.rehearsal.inputs import Inputs
from gpuyard.cli.rehearsal.manifests import BadManifest, read_manifests
from gpuyard.config import StackError
from gpuyard.config.aws import catalogue
from support.command_line import gpuyard, write_stack
from support.paths import STACKS
from support.stacks import sandbox


def named(kind, name="x", **more):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **more}


def test_a_folder_s_lists_are_opened_and_the_later_of_two_alike_counts(tmp_path):
    (tmp_path / "a.yaml").write_text("---\n" + yaml.safe_dump(named("Secret", type="old")) + "---\n")
    pods = {"apiVersion": "v1", "kind": "PodList", "items": [{"metadata": {"generateName": "p-"}}] * 2}
    (tmp_path / "b.yml").write_text(yaml.safe_dump(named("List", items=[named("Secret", type="new"), pods])))
    (tmp_path / "c.yaml").write_text("# A template that rendered to nothing.")
    (tmp_path / "README.md").write_text("Not a manifest.")
    secret, *pods = read_manifests([tmp_path], "team")
    assert (secret["type"], secret["metadata"]["namespace"]) == ("new", "team")
    assert [(pod["kind"], pod["metadata"]["name"]) for pod in pods] == [
        ("Pod", "p-00001"),
        ("Pod", "p-00002"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x, uid: a, resourceVersion: '7', labels: }\n"
        b"data:\n  at: 2026-01-02T03:04:05Z\n  time: 12:30\n  sign: =\n  8080: web\n",
        json.dumps(
            named(
                "ConfigMap", data={"at": "2026-01-02T03:04:05Z", "time": "12:30", "sign": "=", "8080": "web"}
            ),
            indent="\t",
        ).encode("utf-16"),
    ],
    ids=["exported YAML", "JSON with tabs in UTF-16"],
)
def test_a_file_means_what_it_means_to_kubectl(tmp_path, content):
    (tmp_path / "map").write_bytes(content)
    (found,) = read_manifests([tmp_path / "map"])
    assert found["metadata"] == {"name": "x", "namespace": "default"}
    assert found["data"] == {"at": "2026-01-02T03:04:05Z", "time": "12:30", "sign": "=", "8080": "web"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "No such file"),
        (b"# nothing yet\n", "is empty"),
        (b"kind: Secret\ndata: {key: 'hunter2\n", "is not valid YAML"),
        (b"- a\n- list\n", "Document 1 of .* needs apiVersion, kind and metadata.name"),
        (b"a: &a [*a]\n", "not plain YAML"),
        (b"caf\xe9: 1\n", "UTF-8"),
        (b"#" * (5 << 20), "The limit is 4 MiB"),
        (b"[" * 200 + b"]" * 200, "100 deep"),
        (b"- &a [" + b"1," * 999 + b"]\n- [" + b"*a," * 1001 + b"]", "1,000,000 values"),
    ],
    ids=range(9),
)
def test_a_bad_manifest_is_named_and_never_quoted(tmp_path, content, expected):
    if content:
        (tmp_path / "job.yaml").write_bytes(content)
    with pytest.raises(BadManifest, match=expected) as raised:
        read_manifests([tmp_path / "job.yaml"])
    assert "job.yaml" in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_bad_input_exits_2_before_anything_starts(tmp_path):
    env = {"GPUYARD_STATE": str(tmp_path / "state")}
    good = write_stack(tmp_path / "Pulumi.dev.yaml", sandbox())
    bad = write_stack(tmp_path / "Pulumi.bad.yaml", sandbox(rey={}))
    for args, expected in (([bad], "Did you mean `ray`?"), ([good, "-f", "nowhere.yaml"], "No such file")):
        result = gpuyard("rehearse", *args, env=env)
        assert (result.returncode, expected in result.stderr) == (2, True)
    assert not (tmp_path / "state").exists()


def test_a_relative_mirror_starts_at_the_project_and_the_option_s_here(tmp_path, monkeypatch):
    for folder in ("charts", "stacks", "elsewhere/mine"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "Pulumi.yaml").touch()
    file = write_stack(tmp_path / "stacks/Pulumi.dev.yaml", sandbox(mirror="charts"))
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert Inputs.of(file, None).stack.mirror == str(tmp_path / "charts")
    assert Inputs.of(file, "mine").stack.mirror == str(tmp_path / "elsewhere/mine")
    with pytest.raises(StackError, match="There is no folder"):
        Inputs.of(file, "charts")


def test_an_instance_type_that_only_the_project_s_catalogue_has(tmp_path):
    types = json.loads((catalogue.BUNDLED / catalogue.TYPES_FILE).read_text())
    types["types"] = {"m99.xlarge": types["types"]["m6i.xlarge"]}
    (tmp_path / catalogue.PROJECT_FOLDER).mkdir()
    (tmp_path / catalogue.PROJECT_FOLDER / catalogue.TYPES_FILE).write_text(json.dumps(types))
    pools = {"system": {"instanceTypes": ["m99.xlarge"]}}
    config = {"aws:region": "us-east-1", "cluster": {"target": "eks"}, "pools": pools}
    inputs = Inputs.of(write_stack(tmp_path / "Pulumi.dev.yaml", config), None)
    assert [pool.cpus for pool in inputs.stack.layout] == [4]


def test_it_takes_the_real_target_s_supplies_without_its_key_or_hosts():
    inputs = Inputs.of(STACKS / "k3s-ray-kubeflow.yaml", None)
    assert inputs.bundled.metrics_server
    assert inputs.bundled.storage_class == "local-path"
    assert "k3s" in inputs.cni.bin_dir
    assert Inputs.loads(inputs.dumps()) == inputs
