"""`rehearse` from end to end, with the real engine, Helm and scheduler, and stand-in charts."""

import json
import shutil
import signal
import socket
from types import SimpleNamespace

import psutil
import pytest
import yaml

from gpuyard.components.kube import wait_for
from gpuyard.config.pins import charts
from gpuyard.config.pools import GPU_RESOURCE, POOL_LABEL
from support.command_line import contents, gpuyard, started, write_stack
from support.processes import naming
from support.stacks import sandbox

pytestmark = pytest.mark.engine

OFF = {"enabled": False}
SEALED = {"secure": "v1:only-the-real-backend-reads-this"}


def pod(limits, **more):
    return {"containers": [{"name": "main", "image": "x", "resources": {"limits": limits}}], **more}


def workload(kind, name, spec, annotations=None, **counts):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": spec}
    if kind == "Job":
        version, template["spec"] = "batch/v1", spec | {"restartPolicy": "Never"}
    else:
        version, counts["selector"] = "apps/v1", {"matchLabels": labels}
    metadata = {"name": name, "annotations": annotations or {}}
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": metadata,
        "spec": {"template": template, **counts},
    }


def mirror_with(data_mirror, folder, templates):
    """Stand-in charts, whose only templates are the given objects."""
    for chart, objects in templates.items():
        copy = shutil.copytree(data_mirror / f"{chart.name}-{chart.version}", folder / chart.name)
        (copy / "templates").mkdir()
        (copy / "templates/all.yaml").write_text(yaml.safe_dump_all(objects))


def own_objects():
    on = {name: {"nodeSelector": {POOL_LABEL: name}} for name in ("a10g", "t4")}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    misspelt = workload("Job", "misspelt", pod({}), paralelism=2)
    return [
        workload("Job", "three", pod({GPU_RESOURCE: 1}, **on["a10g"]), parallelism=3),
        workload("Deployment", "wide", pod({GPU_RESOURCE: 2}, **on["t4"])),
        workload("Deployment", "intolerant", pod({}, **on["t4"])),
        workload("Deployment", "no-runtime", pod({}, runtimeClassName="gvisor")),
        workload("StatefulSet", "stored", pod({}, volumes=volumes)),
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim},
        {"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "gadget"}},
        misspelt,
    ]


@pytest.fixture(scope="module")
def eks(data_mirror, tmp_path_factory):
    """A stack for AWS, whose endpoint is a socket that must see no connection."""
    project, state = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("state")
    hook = workload("Job", "hook", pod({"cpu": 64}), {"helm.sh/hook": "pre-install"})
    templates = {
        charts.DEVICE_PLUGIN: [
            workload("DaemonSet", "plugin", pod({}, tolerations=[{"operator": "Exists"}]))
        ],
        charts.KUBERAY_OPERATOR: [workload("Deployment", "operator", pod({"cpu": "100m"})), hook],
        charts.HEADLAMP: [workload("Deployment", "hungry", pod({"memory": "100Gi"}))],
    }
    mirror_with(data_mirror, project / "charts", templates)
    pools = {
        "system": {"instanceTypes": ["m6i.xlarge"], "count": 1},
        "a10g": {"instanceTypes": ["g5.xlarge"], "min": 0, "max": 2},
        "t4": {"instanceTypes": ["g4dn.xlarge"], "min": 0, "max": 3},
    }
    config = {"aws:region": "us-east-1", "cluster": {"target": "eks"}, "pools": pools, "mirror": "charts"}
    config |= {"ray": {"enabled": True, "env": {"HF_TOKEN": SEALED}}, "dashboard": {"enabled": True}}
    file = write_stack(project / "Pulumi.prod.yaml", config | {"metricsServer": OFF})
    (project / "mine.yaml").write_text(
        yaml.safe_dump_all(own_objects()), encoding="utf-8-sig", newline="\r\n"
    )
    before = contents(project)
    with socket.create_server(("127.0.0.1", 0)) as aws:
        env = {"GPUYARD_STATE": str(state), "AWS_ENDPOINT_URL": f"http://127.0.0.1:{aws.getsockname()[1]}"}
        result = gpuyard(
            "rehearse", file, "-f", project / "mine.yaml", "-n", "team", "--json", cwd=state, env=env
        )
        aws.setblocking(False)
        with pytest.raises(BlockingIOError):
            aws.accept()
    assert result.stdout.startswith("{"), result.output
    assert contents(project) == before
    report = json.loads(result.stdout)

    def pods(prefix):
        found = [each for each in report["pods"] if f"{each['namespace']}/{each['name']}".startswith(prefix)]
        assert found, report
        return found

    return SimpleNamespace(result=result, report=report, pods=pods, state=state)


def test_it_says_where_the_add_ons_and_ray_land_on_pools_that_were_empty(eks):
    assert [each["pool"] for each in eks.pods("kuberay/operator")] == ["system"]
    assert {each["name"]: each["pool"] for each in eks.pods("ray/")} == {
        "ray-head-0": "system",
        "ray-a10g-0": "a10g",
        "ray-system-0": "system",
        "ray-t4-0": "t4",
    }
    assert {each["pool"] for each in eks.pods("nvidia-device-plugin/")} == {"system", "a10g", "t4"}


def test_a_release_or_hook_that_cannot_fit_gets_the_scheduler_s_reason_and_holds_up_nothing(eks):
    (hungry,), (hook,) = eks.pods("headlamp/hungry"), eks.pods("kuberay/hook")
    assert "Insufficient memory" in hungry["reason"]
    assert hungry["cause"].startswith("It asks for 100.0 GiB of memory")
    assert "Insufficient cpu" in hook["reason"]
    assert (eks.result.returncode, eks.report["fits"], eks.report["leftOut"]) == (1, False, [])


def test_a_job_s_pods_must_fit_at_one_time(eks):
    three = eks.pods("team/three")
    assert sorted(each["pool"] or "" for each in three) == ["", "a10g", "a10g"]
    assert any("Pool a10g is at its maximum of 2 nodes" in (each["cause"] or "") for each in three)
    assert eks.report["pools"]["a10g"] == {"min": 0, "max": 2, "nodesUsed": 2}


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        ("wide", "reason", "Insufficient nvidia.com/gpu"),
        ("wide", "cause", "It asks for 2 nvidia.com/gpu, and the largest node that it may use has 1"),
        ("intolerant", "cause", "To use pool t4, give the pod a toleration"),
        ("no-runtime", "reason", 'RuntimeClass "gvisor" not found'),
        ("misspelt", "reason", "paralelism"),
        ("gadget", "reason", "has the kind Gadget"),
    ],
)
def test_why_a_user_s_object_gets_no_place(eks, name, field, expected):
    (found,) = eks.pods(f"team/{name}")
    assert found["node"] is None
    assert expected in found[field]


def test_it_has_the_storage_that_the_real_target_brings(eks):
    assert [each["pool"] for each in eks.pods("team/stored")] == ["system"]
    assert "installed storage" not in eks.result.stderr
    assert "installed gpu" in eks.result.stderr


def test_it_says_which_secrets_it_did_without(eks):
    assert "A placeholder stood for each secret: gpuyard:ray.env.HF_TOKEN." in eks.report["notes"]


def test_it_leaves_nothing(eks):
    assert_gone(eks.state)


def assert_gone(state):
    assert naming(state) == []
    assert {path.name for path in state.rglob("*")} <= {"rehearsals", "rehearsals.lock"}


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_ctrl_c_leaves_no_process_and_the_next_run_clears_up_after_a_kill(tmp_path):
    state = tmp_path / "state"
    file, env = write_stack(tmp_path / "Pulumi.dev.yaml", sandbox()), {"GPUYARD_STATE": str(state)}
    with started("rehearse", file, log=tmp_path / "first", env=env) as killed:
        killed.said("Deploying the add-ons.")
        assert wait_for(lambda: any("up" in process.info["cmdline"] for process in naming(state)), 60, 0.01)
        orphans = psutil.Process(killed.pid).children(recursive=True)
        killed.kill()
    assert any(map(is_alive, orphans))
    with started("rehearse", file, log=tmp_path / "second", env=env) as interrupted:
        interrupted.said("Deploying the add-ons.")
        assert not any(map(is_alive, orphans))
        family = psutil.Process(interrupted.pid)
        assert wait_for(lambda: any("language" in name_of(c) for c in family.children(recursive=True)), 300)
        children = family.children(recursive=True)
        interrupted.send_signal(signal.SIGINT)
        assert interrupted.wait(120) == 130
    assert wait_for(lambda: not any(map(is_alive, children)), 30)
    assert_gone(state)


def name_of(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return ""


def test_without_its_charts_it_does_not_claim_that_all_fits(tmp_path):
    result = gpuyard("rehearse", write_stack(tmp_path / "Pulumi.dev.yaml", sandbox(ray={"enabled": True})))
    assert result.returncode == 4, result.output
    assert "Ray workers  1 on cpu, 1 on l4" in result.stdout
    assert "Placed: 3 of 3. That is not all: kuberay-operator" in result.stdout
    assert "The size of the nodes of cpu, l4 is a guess" in result.stdout
