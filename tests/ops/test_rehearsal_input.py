"""What a rehearsal makes of a stack file and of users' manifests, before anything is started."""

import json

import pytest
import yaml

from gpuyard.cli.rehearsal.manifests import BadManifest, read_manifests
from gpuyard.cli.rehearsal.script import Script
from gpuyard.cli.rehearsal.workloads import crews
from gpuyard.config import StackError
from gpuyard.config.aws import catalogue
from support.command_line import gpuyard, write_stack
from support.paths import ROOT, STACKS
from support.stacks import sandbox

TEMPLATE = {"spec": {"containers": [{"name": "main", "image": "x"}]}}
RAY = {
    "headGroupSpec": {"template": TEMPLATE},
    "workerGroupSpecs": [
        {"groupName": "l4", "replicas": 2, "minReplicas": 3, "template": TEMPLATE},
        {"groupName": "idle", "replicas": 0, "template": TEMPLATE},
    ],
}
JOB = {"spec": {"parallelism": 4, "template": TEMPLATE}}


@pytest.mark.parametrize(
    ("kind", "spec", "expected"),
    [
        ("Job", {"parallelism": 8, "completions": 3, "template": TEMPLATE}, {"": 3}),
        ("Job", {"completions": 30, "template": TEMPLATE}, {"": 1}),
        ("CronJob", {"jobTemplate": JOB}, {"": 4}),
        ("JobSet", {"replicatedJobs": [{"name": "w", "replicas": 2, "template": JOB}]}, {"w": 8}),
        ("RayJob", {"rayClusterSpec": RAY}, {"head": 1, "l4": 3, "idle": 1}),
        (
            "PyTorchJob",
            {"pytorchReplicaSpecs": {"Worker": {"replicas": 5, "template": TEMPLATE}}},
            {"Worker": 5},
        ),
        ("Notebook", {"template": TEMPLATE}, {"": 1}),
        ("Deployment", {"replicas": 2, "template": TEMPLATE}, {}),
        ("TrainingRuntime", {"template": JOB}, {}),
    ],
)
def test_the_pods_that_an_object_has_at_one_time(kind, spec, expected):
    assert {crew.role: crew.count for crew in crews({"kind": kind, "spec": spec}, None)} == expected


def test_an_autoscaling_ray_head_has_its_sidecar():
    spec = {"enableInTreeAutoscaling": True, "headGroupSpec": {"template": TEMPLATE}}
    (head,) = crews({"kind": "RayCluster", "spec": spec}, None)
    assert [container["name"] for container in head.template["spec"]["containers"]] == ["main", "autoscaler"]


def test_a_train_job_is_its_runtime_s_pod_at_its_own_size():
    job = yaml.safe_load((ROOT / "examples/trainjob/trainjob.yaml").read_text())
    job["spec"]["trainer"]["numNodes"] = 3
    pod = {"spec": {"nodeSelector": {"pool": "l4"}, "containers": [{"name": "node", "image": "x"}]}}
    jobs = [
        {"name": name, "groupName": "default", "template": {"spec": {"template": pod}}}
        for name in ("dataset-initializer", "node")
    ]
    (crew,) = crews(job, lambda _: {"spec": {"template": {"spec": {"replicatedJobs": jobs}}}})
    assert (crew.count, crew.template["spec"]["nodeSelector"]) == (3, {"pool": "l4"})
    assert crew.template["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": 1}


def test_a_folder_is_read_in_the_order_that_pods_need(tmp_path):
    def named(kind, **more):
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}, **more}

    (tmp_path / "a.yaml").write_text("---\n" + yaml.safe_dump(named("Pod", **TEMPLATE)) + "---\n")
    (tmp_path / "b.yml").write_text(
        yaml.safe_dump(named("List", items=[named("Secret"), named("Namespace")]))
    )
    (tmp_path / "README.md").write_text("Not a manifest.")
    assert [obj["kind"] for obj in read_manifests([tmp_path])] == ["Namespace", "Secret", "Pod"]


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
    ],
    ids=range(7),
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
    assert Script.of(file, None).stack.mirror == str(tmp_path / "charts")
    assert Script.of(file, "mine").stack.mirror == str(tmp_path / "elsewhere/mine")
    with pytest.raises(StackError, match="There is no folder"):
        Script.of(file, "charts")


def test_an_instance_type_that_only_the_project_s_catalogue_has(tmp_path):
    types = json.loads((catalogue.BUNDLED / catalogue.TYPES_FILE).read_text())
    types["types"] = {"m99.xlarge": types["types"]["m6i.xlarge"]}
    (tmp_path / catalogue.PROJECT_FOLDER).mkdir()
    (tmp_path / catalogue.PROJECT_FOLDER / catalogue.TYPES_FILE).write_text(json.dumps(types))
    pools = {"system": {"instanceTypes": ["m99.xlarge"]}}
    config = {"aws:region": "us-east-1", "cluster": {"target": "eks"}, "pools": pools}
    script = Script.of(write_stack(tmp_path / "Pulumi.dev.yaml", config), None)
    assert [pool.cpus for pool in script.stack.layout] == [4]


def test_it_takes_the_real_target_s_supplies_without_its_key_or_hosts():
    script = Script.of(STACKS / "k3s-ray-kubeflow.yaml", None)
    assert script.bundled.metrics_server
    assert script.bundled.storage_class == "local-path"
    assert "k3s" in script.cni.bin_dir
    assert Script.loads(script.dumps()) == script
