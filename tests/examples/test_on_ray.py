"""The examples, run on real Ray with token sign-in, and with the real kfp SDK, Jupyter and torchrun."""

import json
import re
import shlex
import shutil
import signal

import psutil
import pytest
import yaml

from gpuyard.components.addons.ray.access import client_env
from gpuyard.components.kube import wait_for
from gpuyard.config.addons.ray import RaySettings
from gpuyard.config.pins import images
from support.paths import ROOT
from support.ray_env import TRAINING
from support.ray_processes import DASHBOARD, PATIENCE, StandInKubeRay, island, reported
from support.stacks import planned, sandbox

pytestmark = pytest.mark.contract

EXAMPLES = ROOT / "examples"
SMALL = "--cpu --samples 2048"


@pytest.fixture(scope="module")
def place():
    with island() as made:
        yield made


@pytest.fixture(scope="module")
def graph():
    return planned(sandbox(ray={"enabled": True}, monitoring={"enabled": True}))


@pytest.fixture(scope="module")
def ray(place, graph):
    """A head with no worker, as after `up`."""
    cluster = StandInKubeRay(place, graph.one("RayCluster").inputs["spec"])
    cluster.start_head()
    return cluster


@pytest.fixture(scope="module")
def pod_env(ray):
    """What a notebook or a pipeline step is given."""
    given = client_env(RaySettings(), ray.token)
    return {name: re.sub(r"//.*:", "//127.0.0.1:", value) for name, value in given.items()}


@pytest.fixture(scope="module")
def first_job(place, ray):
    """The README's command. A worker starts only once Ray has asked for it, and then stays."""
    readme = (EXAMPLES / "README.md").read_text().replace("\\\n", "")
    command = re.search(r"^ray job submit .*$", readme, re.MULTILINE)[0]
    options = f"--workers 2 --pool cpu --epochs 4 {SMALL} --storage {place.folder}/runs --name first"
    env = ray.env | {"RAY_API_SERVER_ADDRESS": DASHBOARD}
    job = place.start("job", *shlex.split(f"{command} {options}"), cwd=ROOT, env=env)

    def waiting():
        groups = ray.api("/api/v0/placement_groups?detail=1")
        return groups and groups["data"]["result"]["result"]

    assert wait_for(lambda: job.poll() is not None or waiting(), PATIENCE, 2)
    assert job.poll() is None, job.log.read_text() + (place.folder / "head.log").read_text()
    (job.asked,) = waiting()
    ray.start_worker("cpu")
    assert job.wait(PATIENCE) == 0, job.log.read_text()
    return job


def test_the_loss_falls_on_workers_that_start_from_zero(first_job):
    assert first_job.asked["state"] == "PENDING"
    assert [bundle["unit_resources"] for bundle in first_job.asked["bundles"]] == [
        {"CPU": 1, "pool-cpu": 1}
    ] * 2
    epochs = reported(first_job.log.read_text())
    assert [epoch["epoch"] for epoch in epochs] == [1, 2, 3, 4]
    assert epochs[-1]["loss"] < epochs[0]["loss"] / 2
    assert epochs[-1]["accuracy"] > 0.8
    # Two workers share the data: each sample is seen once.
    assert {epoch["samples"] for epoch in epochs} == {2048}


def test_a_run_resumes_from_its_checkpoint_after_losing_its_worker(place, ray, first_job):
    def printed(pattern):
        wait_for(lambda: job.poll() is not None or re.search(pattern, job.log.read_text(), re.S), PATIENCE)
        found = re.search(pattern, job.log.read_text(), re.S)
        assert found, job.log.read_text()
        return found

    env = ray.env | {"RAY_API_SERVER_ADDRESS": DASHBOARD}
    train = f"{EXAMPLES}/ray-train/train.py --pool cpu --epochs 99999 {SMALL} --storage {place.folder}/shared"
    job = place.start("lost", *shlex.split(f"ray job submit --submission-id lost -- python {train}"), env=env)
    try:
        # By its third epoch, the first one's checkpoint is whole and Ray knows of it.
        worker = printed(r'pid=(\d+)[^\n]*metrics: \{"epoch": 3,')[1]
        place.run("sh", "-c", f"kill -9 {worker}")
        resumed, following = map(int, printed(r'resuming after epoch (\d+)\b.*?"epoch": (\d+),').groups())
        assert resumed >= 1 and following == resumed + 1
    finally:
        place.run("ray", "job", "stop", "lost", env=env)


def test_jobs_need_the_token_and_kuberays_probe_does_not(place, ray):
    assert place.get(f"{DASHBOARD}/api/jobs/")[0] == 401
    assert place.get(f"{DASHBOARD}/api/jobs/", ray.token)[0] == 200
    assert wait_for(lambda: place.get("http://127.0.0.1:52365/api/healthz")[0] == 200, PATIENCE, 1)


def test_a_worker_serves_the_series_that_the_dashboard_reads(place, graph, first_job):
    (dashboard,) = graph.one("ConfigMap", "main-monitoring-dashboard").inputs["data"].values()
    metric = re.search(r"sum by \(State\) \((\w+)\{Name=", dashboard)[1]
    series = re.compile(rf'^{metric}\{{.*Name="CPU".*State="AVAILABLE"', re.MULTILINE)
    assert wait_for(lambda: series.search(place.get("http://127.0.0.1:8081/metrics")[1]), PATIENCE, 2)


@pytest.fixture(scope="module")
def compiled(place):
    place.run("python", EXAMPLES / "pipeline/pipeline.py")
    return yaml.safe_load((place.folder / "pipeline.yaml").read_text())


def step(compiled, folder, name, **parameters):
    """A step's own command, filled in as Pipelines' launcher would."""
    container = compiled["deploymentSpec"]["executors"][f"exec-{name}"]["container"]
    scores = {"name": "scores", "type": {"schemaTitle": "system.Metrics"}, "uri": str(folder / "scores")}
    outputs = {
        "parameters": {"Output": {"outputFile": str(folder / "Output")}},
        "artifacts": {"scores": {"artifacts": [scores]}},
        "outputFile": str(folder / "result.json"),
    }
    given = json.dumps({"inputs": {"parameterValues": parameters}, "outputs": outputs})
    return [*container["command"], *(given if word == "{{$}}" else word for word in container["args"])]


def test_the_pipeline_compiles(compiled):
    tasks = compiled["root"]["dag"]["tasks"]
    assert tasks["check-accuracy"]["dependentTasks"] == ["train-on-ray"]
    assert not tasks["train-on-ray"]["cachingOptions"].get("enableCache")
    stock = f"{images.RAY_REPOSITORY}:{images.RAY_VERSION}-{images.RAY_PYTHON}"
    assert {one["container"]["image"] for one in compiled["deploymentSpec"]["executors"].values()} == {stock}


def test_the_pipelines_step_resumes_the_run_on_one_worker(place, compiled, pod_env, first_job, tmp_path):
    options = f"{SMALL} --storage {place.folder}/runs --name first"
    command = step(compiled, tmp_path, "train-on-ray", workers=1, epochs=5, options=options)
    (fifth,) = reported(place.run(*command, env=pod_env).stdout)
    assert fifth["epoch"] == 5
    assert fifth["loss"] < reported(first_job.log.read_text())[0]["loss"] / 2
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["parameterValues"]["Output"] == fifth["accuracy"]
    assert result["artifacts"]["scores"]["artifacts"][0]["metadata"] == fifth


def test_a_failed_job_fails_the_step(place, compiled, pod_env, tmp_path):
    command = step(compiled, tmp_path, "train-on-ray", workers=1, epochs=1, options="--name 'my run'")
    result = place.run(*command, env=pod_env, check=False)
    assert result.returncode
    assert "--name needs --storage" in result.stdout
    assert "ended as FAILED" in result.stdout


def test_a_stopped_step_stops_its_job(place, ray, compiled, pod_env, tmp_path):
    command = step(compiled, tmp_path, "train-on-ray", workers=7, epochs=1, options="")
    running = place.start("stopped", *command, env=pod_env)

    def status():
        return next((job["status"] for job in ray.api("/api/jobs/") if "=7" in job["entrypoint"]), None)

    assert wait_for(lambda: status() == "RUNNING", PATIENCE, 1), running.log.read_text()
    psutil.Process(running.pid).children(recursive=True)[-1].send_signal(signal.SIGTERM)
    assert running.wait(PATIENCE)
    assert wait_for(lambda: status() == "STOPPED", PATIENCE, 1)


@pytest.mark.parametrize(("accuracy", "passes"), [(0.9, True), (0.7, False)])
def test_the_accuracy_check(place, compiled, tmp_path, accuracy, passes):
    result = place.run(*step(compiled, tmp_path, "check-accuracy", accuracy=accuracy, least=0.8), check=False)
    assert (result.returncode == 0, "The accuracy is 0.700" in result.stdout) == (passes, not passes)


def test_the_notebook_trains_and_starts_the_pipeline(place, pod_env, first_job, tmp_path):
    for name in ("notebook", "pipeline", TRAINING.name):
        shutil.copytree(EXAMPLES / name, tmp_path / name)
    page = tmp_path / "notebook/start.ipynb"
    notebook = json.loads(page.read_text())
    (settings,) = [cell for cell in notebook["cells"] if cell["id"] == "settings"]
    settings["source"].append(f"\nEPOCHS, OPTIONS = 2, {SMALL!r}")
    page.write_text(json.dumps(notebook))
    sent = tmp_path / "run.json"
    place.start("pipelines", "python", ROOT / "tests/support/stand_ins/pipelines_api.py", 8888, sent)

    env = pod_env | {"KF_PIPELINES_ENDPOINT": "http://127.0.0.1:8888"}
    place.run("jupyter-execute", "--inplace", page.name, cwd=page.parent, env=env)

    shown = {
        cell["id"]: "".join("".join(output.get("text", "")) for output in cell.get("outputs", []))
        for cell in json.loads(page.read_text())["cells"]
    }
    assert shown["gpu"] == "PyTorch sees no GPU here.\n"
    assert "ERROR" not in shown["install"]
    first, second = reported(shown["follow"])
    assert second["loss"] < first["loss"]
    assert "SUCCEEDED" in shown["follow"]
    run = json.loads(sent.read_text())
    assert run["runtime_config"]["parameters"] == {"workers": 1, "epochs": 2, "options": SMALL}
    assert run["pipeline_spec"]["pipelineInfo"]["name"] == "ray-train"


def test_the_trainjobs_loss_falls_on_two_processes(place):
    trainer = yaml.safe_load((EXAMPLES / "trainjob/trainjob.yaml").read_text())["spec"]["trainer"]
    from_trainer = {"NNODES": "1", "NPROC_PER_NODE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "29500"}
    log = place.run(
        *trainer["command"], env={f"PET_{key}": value for key, value in from_trainer.items()}
    ).stdout
    assert "worker 2 of 2" in log
    steps = reported(log)
    assert steps[-1]["loss"] < steps[0]["loss"] / 10
