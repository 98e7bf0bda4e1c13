"""`verify` and `open` on a cluster that is not known to be a sandbox, with a stack in the user's own backend.

Real: Pulumi, the API server, the scheduler, KubeRay's operator and kubectl. Stand-ins: the kubelet, the far
end of a forwarded port, Ray's Jobs API and Kubeflow's pages.
"""

import re
import signal
import socket
import subprocess
from base64 import b64decode
from contextlib import ExitStack
from types import SimpleNamespace

import psutil
import pytest
import requests

from gpuyard.components.kube import is_true, wait_for
from gpuyard.config import parse
from gpuyard.config.pools import GPU_RESOURCE
from support.clusters import make_namespace, place, set_pools
from support.command_line import checks, contents, ended, gpuyard, set_status, stand_in_kubelet, started
from support.stand_ins.pod_servers import StandInPortForwarder, StandInRay, serving, stand_in_kubeflow, web
from support.tools import kuberay_operator

pytestmark = pytest.mark.engine

NODE, VERDICT = "l4.1.sandbox", "passed on NVIDIA L4, CUDA 13.0"
POOLS = {
    "cpu": {"count": 1},
    "l4": {"count": 1, "gpu": {"count": 1}},
    "spare": {"min": 0, "max": 1, "gpu": {"count": 1}},
}
# Kubeflow's manifests are not at hand, so the program only claims its endpoint.
PROGRAM = """
import pulumi
from gpuyard.components.addon import Endpoint
from gpuyard.components.platform import Platform
from gpuyard.components.program import configured_stack

outputs = Platform("main", configured_stack()).outputs
outputs["open"]["kubeflow"] = Endpoint("istio-system", "gateway", 80, 8080, "Ask.").describe()
outputs["addons"].append("kubeflow")
for key, value in outputs.items():
    pulumi.export(key, value)
"""


@pytest.fixture(scope="module")
def world(plane, new_project, data_mirror, tmp_path_factory):
    folder, kube = tmp_path_factory.mktemp("world"), plane.kube()
    set_pools(plane, parse({"cluster": {"target": "sandbox"}, "pools": POOLS}).layout)
    with ExitStack() as stack:
        front = stack.enter_context(serving(StandInPortForwarder(plane)))
        project = deploy(new_project(program=PROGRAM), front, folder, data_mirror)
        start_head(plane, folder)
        start_gateway(kube)
        token = b64decode(kube.get("/api/v1/namespaces/ray/secrets/ray")["data"]["auth_token"]).decode()
        ray = StandInRay(token)
        front.backends["ray"] = stack.enter_context(web(ray)).port
        front.backends["istio-system"] = stack.enter_context(web(stand_in_kubeflow())).port
        (folder / "tmp").mkdir()
        env = project.env | {"GPUYARD_STATE": str(folder / "no-sandboxes"), "TMPDIR": str(folder / "tmp")}
        where = {"cwd": project.folder, "env": env}
        yield SimpleNamespace(kube=kube, front=front, ray=ray, token=token, where=where, tmp=folder / "tmp")


def deploy(project, front, folder, mirror):
    (folder / "kubeconfig").write_text(front.kubeconfig)
    off = {"enabled": False}
    project.configure(
        {
            "cluster": {"target": "existing", "kubeconfig": str(folder / "kubeconfig"), "context": "sandbox"},
            "pools": POOLS,
            "gpu": {"stack": "none", "check": off},
            "ray": {"enabled": True, "wait": False, "pools": ["cpu", "l4"]},
            "storage": off,
            "metricsServer": off,
            "mirror": str(mirror),
        }
    ).up()
    return project


def start_head(plane, folder):
    flags = ["--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"]
    command = [kuberay_operator(), f"--kubeconfig={plane.kubeconfig_path}", *flags]
    kube = plane.kube()
    with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as operator:
        ready = wait_for(
            lambda: any(is_true(p, "Ready") for p in kube.items("/api/v1/namespaces/ray/pods")), 180
        )
        operator.kill()
    assert ready, (folder / "log").read_text()[-3000:]


def start_gateway(kube):
    make_namespace(kube, "istio-system")
    base, labels = "/api/v1/namespaces/istio-system", {"app": "gateway"}
    spec = {"containers": [{"name": "proxy", "image": "x"}]}
    kube.create(f"{base}/pods", {"metadata": {"name": "gateway", "labels": labels}, "spec": spec})
    spec = {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}
    kube.create(f"{base}/services", {"metadata": {"name": "gateway"}, "spec": spec})


def verify(world, *args, probe=(0, VERDICT)):
    with stand_in_kubelet(world.kube, NODE, lambda pod: set_status(world.kube, pod, ended(*probe))):
        return gpuyard("verify", "--json", *args, **world.where)


def assert_clean(world):
    def leftovers():
        names = [each["metadata"]["name"] for each in world.kube.items("/api/v1/namespaces")]
        return [name for name in names if name.startswith("gpuyard-verify")]

    assert wait_for(lambda: not leftovers(), 180)
    assert world.ray.jobs == {}
    assert list(world.tmp.iterdir()) == []


def test_a_healthy_cluster_passes_and_nothing_is_left_or_woken(world):
    world.ray.outcome = ("SUCCEEDED", f"Connected to Ray cluster.\ngpuyard-verify: {VERDICT}\n")
    before = contents(world.where["cwd"])
    result = verify(world)
    found = checks(result)
    assert found.pop("API server")[0] == "passed"
    assert found == {
        "nodes": ("passed", "2 Ready (cpu 1, l4 1, spare 0)"),
        "GPUs of l4": ("passed", "1 allocatable on its node"),
        "GPUs of spare": ("skipped", "the pool has no node"),
        "pods": ("passed", "every pod of the platform is ready"),
        "CUDA on l4": ("passed", VERDICT),
        "CUDA on spare": ("skipped", "the pool has no node; --scale wakes it"),
        "Ray job": ("passed", VERDICT),
        "Kubeflow login": ("passed", "/dex/auth/local/login asks for a password"),
    }
    assert result.returncode == 0
    assert "cuLaunchKernel" in world.ray.submitted[-1]["entrypoint"]
    assert world.token not in result.output
    assert contents(world.where["cwd"]) == before
    assert_clean(world)


def test_each_failure_names_its_cause_and_the_rest_still_run(world):
    world.ray.outcome = ("FAILED", "gpuyard-verify: libcuda.so.1 is not in the container\n")
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    spec = {"containers": [{"name": "main", "image": "x"}], "volumes": [volume]}
    stuck = place(world.kube, spec, "ray", seconds=0)["metadata"]["name"]
    result = verify(
        world, "--timeout", "20", probe=(1, "cuInit gave CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)")
    )
    world.kube.delete(f"/api/v1/namespaces/ray/pods/{stuck}")
    failed = {name: detail for name, (status, detail) in checks(result).items() if status == "failed"}
    assert (result.returncode, sorted(failed)) == (1, ["CUDA on l4", "Ray job", "pods"])
    assert failed["CUDA on l4"].endswith("Reboot the node.")
    assert "did not run under NVIDIA's runtime" in failed["Ray job"]
    assert failed["pods"].startswith(f"ray/{stuck}: Its claim data does not exist.")


def test_a_full_pool_is_no_failure_and_its_queue_is_explained(world):
    resources = {"limits": {GPU_RESOURCE: 1}}
    spec = {"containers": [{"name": "main", "image": "x", "resources": resources}]}
    spec["nodeSelector"] = {"gpuyard.io/pool": "l4"}
    place(world.kube, spec)
    place(world.kube, spec, seconds=0)
    result = gpuyard("verify", "--json", "--pool", "l4", **world.where)
    world.kube.delete("/api/v1/namespaces/default/pods", gracePeriodSeconds="0")
    found = checks(result)
    assert result.returncode == 0
    assert found["CUDA on l4"] == ("skipped", "every GPU is in use, and the pool is at its maximum of 1")
    assert found["Ray job"] == ("skipped", "pool l4 has no free GPU for a worker")
    assert found["pods"][0] == "warning"
    assert "Pool l4 is at its maximum of 1 node." in found["pods"][1]
    assert "CUDA on spare" not in found


def test_ctrl_c_stops_the_ray_job_and_cleans_up(world, tmp_path):
    world.ray.outcome = ("RUNNING", "")
    with started("verify", log=tmp_path / "log", **world.where) as process:
        assert wait_for(lambda: world.ray.jobs, 300), (tmp_path / "log").read_text()
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    assert children
    assert not any(child.is_running() for child in children)
    assert_clean(world)


def test_open_serves_the_page_on_loopback_and_comes_back_after_a_drop(world, tmp_path):
    with started("open", "Ray", "--port", "0", log=tmp_path / "log", **world.where) as process:
        said = process.said("Ctrl-C closes it.")
        port = int(re.search(r"Open http://localhost:(\d+)", said)[1])
        assert "kubectl -n ray get secret ray" in said
        assert "pulumi stack output -s dev kubeconfig" in said
        assert world.token not in said
        (kubectl,) = psutil.Process(process.pid).children()
        assert {c.laddr.ip for c in kubectl.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
        assert list(world.tmp.rglob("kubeconfig")) == []
        assert requests.get(f"http://127.0.0.1:{port}/api/jobs/", timeout=60).text == "Forbidden"
        world.front.drop_tunnels()
        process.said("Connected again.")
        assert requests.get(f"http://127.0.0.1:{port}/api/jobs/", timeout=60).text == "Forbidden"
        (kubectl,) = psutil.Process(process.pid).children()
        process.terminate()
        assert process.wait(60) == 0
    assert not kubectl.is_running()


def test_open_says_what_is_in_the_way(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = gpuyard("open", "ray", "--port", taken.getsockname()[1], **world.where)
    assert (result.returncode, "already in use. Choose another with --port" in result.stderr) == (1, True)
    result = gpuyard("open", "grafana", **world.where)
    assert (result.returncode, "Set gpuyard:monitoring.enabled to true" in result.stderr) == (1, True)
    crashed = ended(137, "") | {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
    crashed["containerStatuses"][0] |= {"name": "proxy"}
    crashed["containerStatuses"][0]["state"]["terminated"]["reason"] = "OOMKilled"
    set_status(world.kube, world.kube.get("/api/v1/namespaces/istio-system/pods/gateway"), crashed)
    result = gpuyard("open", "kubeflow", "--port", "0", **world.where)
    assert result.returncode == 1
    assert "Pod istio-system/gateway is not ready" in result.stderr
    assert "It used more memory than its limit" in result.stderr


def test_a_stack_that_the_backend_lacks(world):
    result = gpuyard("verify", "--stack", "prod", **world.where)
    assert result.returncode == 1
    assert (
        "Cannot read stack prod. Has it been deployed?\nPulumi says: no stack named 'prod'" in result.stderr
    )
