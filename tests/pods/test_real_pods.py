"""From `pulumi up` to a finished Ray job on real kubelets. Each test goes on from the one before."""

import os
import re
import shlex
import signal
import subprocess
import time
from base64 import b64decode
from contextlib import contextmanager

import pytest

from gpuyard.components.addons.ray.access import client_env
from gpuyard.components.kube import wait_for
from gpuyard.config.addons.ray import RaySettings
from gpuyard.config.pins.images import BUSYBOX_TAG
from support.command_line import checks
from support.hosts import Kubectl
from support.live.published import missing_images
from support.paths import ROOT
from support.pods import images
from support.pods.cluster import CARDS, PATIENCE, RESEARCH
from support.pods.registry import ADDRESS
from support.ray_env import ray_env
from support.ray_processes import reported

pytestmark = [pytest.mark.pods, pytest.mark.upstream]

GPU = "nvidia.com/gpu"
# Like every CUDA image, this one asks for all cards by a variable.
CUDA = {"image": images.RAY_WITH_CUDA}
ONE_GPU = CUDA | {"resources": {"limits": {GPU: 1}}}
LIST_CARDS = ("sh", "-c", "ls /dev | grep -x 'nvidia[0-9]' || true")
GPU_TASK = """
import glob, socket, ray
ray.init()
task = ray.remote(num_gpus=1)(lambda: (socket.gethostname(), *sorted(glob.glob("/dev/nvidia[0-9]"))))
print("ran on", *ray.get(task.remote()))
"""


def advertised(cluster):
    return int(cluster.kubectl.nodes()["worker"]["status"]["allocatable"].get(GPU, 0))


def workers(cluster):
    return cluster.items("pods", "-n", "ray", "-l", "ray.io/node-type=worker")


def token(cluster):
    secret = cluster.kubectl.get("/api/v1/namespaces/ray/secrets/ray")
    return b64decode(secret["data"]["auth_token"]).decode()


@contextmanager
def ray_client(cluster, namespace=RESEARCH):
    """A pod with the variables that a notebook gets."""
    env = [{"name": key, "value": value} for key, value in client_env(RaySettings(), token(cluster)).items()]
    with cluster.pod("client", namespace, {"image": images.RAY, "env": env}) as run:
        yield run


def test_the_plugin_advertises_the_cards_and_the_check_ran_on_one(cluster):
    assert advertised(cluster) == CARDS
    assert "passed on Stand-in" in cluster.project.outputs()["gpuCheck"]["a100"]

    def labels():
        return cluster.kubectl.nodes()["worker"]["metadata"]["labels"]

    assert wait_for(lambda: labels().get("nvidia.com/gpu.product") == "Stand-in", PATIENCE, 3), labels()


def test_the_live_tests_tell_a_published_image_from_a_missing_one(cluster):
    here, gone = (f"{ADDRESS}/library/busybox:{tag}" for tag in (BUSYBOX_TAG, "0.0.1"))
    (missing,) = missing_images([here, gone], cluster.lab.network.enter)
    assert missing.startswith(gone) and "MANIFEST_UNKNOWN" in missing


def test_each_pod_gets_just_its_own_card(cluster):
    with cluster.pod("one", container=ONE_GPU) as one, cluster.pod("other", container=ONE_GPU) as other:
        assert sorted(run(*LIST_CARDS) for run in (one, other)) == ["nvidia0\n", "nvidia1\n"]


def test_a_pod_that_asks_for_no_card_gets_none(cluster):
    with cluster.pod("none", container=CUDA, nodeName="worker") as run:
        assert run("printenv", "NVIDIA_VISIBLE_DEVICES") == "all\n"
        assert "nvidia" not in run("ls", "/dev")
        assert "libcuda" not in run("ldconfig", "--print-cache")


def test_a_volume_outlasts_its_pod_on_the_tainted_node(cluster):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    cluster.kubectl.create(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "local"}, "spec": spec}
    )
    container = ONE_GPU | {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "local"}}]
    with cluster.pod("writer", container=container, volumes=volumes) as run:
        run("sh", "-c", "echo kept >/data/file")
    with cluster.pod("reader", container=container, volumes=volumes) as run:
        assert run("cat", "/data/file") == "kept\n"


def test_metrics_server_reports_both_nodes(cluster):
    def measured():
        return set(cluster.kubectl("top", "nodes", "--no-headers", check=False).split())

    assert wait_for(lambda: {"server", "worker"} <= measured() and "<unknown>" not in measured(), PATIENCE, 5)


@pytest.mark.parametrize(
    "command", [("ray", "job", "submit", "--", "python"), ("python",)], ids=["Jobs API", "ray://"]
)
def test_a_task_starts_a_worker_on_the_gpu_pool_which_then_goes(cluster, command):
    assert workers(cluster) == []
    with ray_client(cluster) as run:
        output = run(*command, "-c", GPU_TASK)
    assert re.search(r"^ran on ray-a100-worker-\w+ /dev/nvidia0 /dev/nvidia1$", output, re.MULTILINE), output
    assert wait_for(lambda: not workers(cluster), PATIENCE, 3)


def test_every_one_of_many_ray_clients_connects(cluster):
    """With gRPC's fork handlers on the head, some are dropped."""
    with ray_client(cluster) as run:
        script = "import ray\nfor _ in range(12): ray.init(); print('connected'); ray.shutdown()"
        assert run("python", "-c", script).split() == ["connected"] * 12


def test_ray_refuses_a_wrong_token(cluster):
    with ray_client(cluster) as run:

        def refusal(command):
            return run("sh", "-c", f"! RAY_AUTH_TOKEN=wrong {command} 2>&1")

        assert re.search("(?i)invalid.*token", refusal("ray job list"))
        assert "connection timeout" in refusal("python -c 'import ray; ray.init()'")


def test_only_an_allowed_namespace_reaches_ray_and_only_its_client_ports(cluster):
    def open_ports(namespace):
        knock = 'timeout 10 bash -c "exec 3</dev/tcp/$head/$port" && echo $port &'
        with cluster.pod("visitor", namespace) as run:
            head = run("getent", "hosts", "ray-head-svc.ray.svc").split()[0]
            return set(
                run("sh", "-c", f"head={head}; for port in 6379 8265 10001; do {knock} done; wait").split()
            )

    assert open_ports("ray") == {"6379", "8265", "10001"}
    assert open_ports(RESEARCH) == {"8265", "10001"}
    assert open_ports("default") == set()


def test_the_training_example_learns_through_gpuyard_open(cluster):
    """On the GPU pool's worker, and on its CPU: the stand-in cards compute nothing."""
    readme = (ROOT / "examples/README.md").read_text().replace("\\\n", "")
    command = re.search(r"^ray job submit .*$", readme, re.MULTILINE)[0]
    with cluster.opened("ray") as shown:
        kubectl = f'kubectl() {{ {shlex.join(map(str, cluster.kubectl.line))} "$@"; }}'
        sign_in = re.search(r"To sign in:\n +(.*)", shown)[1]
        env = {
            "PATH": f"{ray_env()}:/usr/bin:/bin",
            "HOME": str(cluster.lab.folder),
            "RAY_API_SERVER_ADDRESS": re.search(r"Open (\S+)", shown)[1],
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": cluster.lab.run("bash", "-c", f"{kubectl}; {sign_in}").stdout.strip(),
        }
        options = "--cpu --pool a100 --epochs 3 --samples 2048"
        log = cluster.lab.run(*shlex.split(f"{command} {options}"), cwd=ROOT, env=env).stdout
    first, *_, last = reported(log)
    assert last["loss"] < first["loss"] / 2


def test_verify_passes_every_check(cluster):
    assert wait_for(lambda: not workers(cluster), PATIENCE, 3), "an idle worker holds the cards"
    result = cluster.gpuyard("verify", "--json")
    found = checks(result)
    assert {status for status, _ in found.values()} == {"passed"}, result.stdout
    assert all("passed on Stand-in" in found[name][1] for name in ("CUDA on a100", "Ray job"))
    assert all(node in found["volume data"][1] for node in cluster.lab.hosts)
    assert result.returncode == 0
    assert wait_for(lambda: not workers(cluster), PATIENCE, 3)


def test_a_second_up_changes_nothing(cluster):
    cluster.save().up("--expect-no-changes")


def test_the_plugin_follows_each_change_of_slices(cluster):
    for slices in (2, 3):
        cluster.pools["a100"]["gpu"]["timeSlicing"] = slices
        cluster.up()
        assert advertised(cluster) == CARDS * slices
    with cluster.pod("slice", container=ONE_GPU) as run:
        assert len(run(*LIST_CARDS).split()) == 1
    del cluster.pools["a100"]["gpu"]["timeSlicing"]
    cluster.up()
    assert advertised(cluster) == CARDS


class TunnelledKubectl(Kubectl):
    def __call__(self, *arguments, check=True, **options):
        """Asks again if it met the moment in which the tunnel reopens."""
        for _ in range(20):
            result = self.lab.run(*self.line, *arguments, check=False, **options)
            if not (result.returncode and re.search("refused|connection reset|EOF", result.stderr)):
                break
            time.sleep(1)
        assert not check or result.returncode == 0, result.stderr
        return result.stdout


@contextmanager
def tenant_kubectl(cluster, name):
    """By the stack's `connect` output, whose tunnel uses none of the host's credentials."""
    connect, folder = cluster.project.outputs()["tenants"][name]["connect"], cluster.project.folder
    line = [*cluster.lab.network.enter, "bash", "-c", f"{connect} && echo connected && exec cat"]
    where = {"cwd": folder, "env": cluster.project.env, "start_new_session": True}
    cluster.project.local.pulumi("stack", "select")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **where) as shell:
        try:
            assert shell.stdout.readline() == b"connected\n"
            yield TunnelledKubectl(cluster.lab, folder / f"{name}.kubeconfig")
        finally:
            os.killpg(shell.pid, signal.SIGTERM)


def test_a_tenant_runs_a_pod_on_one_card_and_is_held_to_its_quota(cluster):
    cluster.serve(images.vcluster())
    cluster.stack["tenants"] = {"vision": {"gpus": 1}}
    cluster.up()
    assert "passed on Stand-in" in cluster.project.outputs()["tenants"]["vision"]["gpuCheck"]
    with (
        tenant_kubectl(cluster, "vision") as kubectl,
        cluster.pod("cuda", container=ONE_GPU, kubectl=kubectl) as run,
    ):
        assert len(run(*LIST_CARDS).split()) == 1
        assert wait_for(lambda: run("getent", "hosts", "kubernetes.default", check=False), PATIENCE, 3)
        spec = {"containers": [{"name": "main", **ONE_GPU}]}
        kubectl.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "second"}, "spec": spec})
        assert wait_for(lambda: "exceeded quota" in kubectl("get", "events"), PATIENCE, 3)
        kubectl("delete", "pod", "second")


def test_no_image_was_asked_for_that_gpuyard_images_does_not_list(cluster):
    listed = cluster.gpuyard("images", cluster.project.local.file)
    assert listed.returncode == 0, listed.output
    requested = cluster.registry.requested()
    assert {images.RAY_WITH_CUDA, images.BUSYBOX} <= requested
    assert requested - set(listed.stdout.split()) == set()


def test_a_shared_volume_is_on_both_hosts_and_keeps_its_files_when_it_is_removed(cluster):
    def in_head(*command):
        (head,) = cluster.items("pods", "-n", "ray", "-l", "ray.io/node-type=head")
        assert head["spec"]["nodeName"] == "server"
        return cluster.kubectl(
            "exec", "-n", "ray", head["metadata"]["name"], "-c", "ray-head", "--", *command
        )

    in_head("sh", "-c", "echo weights >/data/model")
    task = "import ray; print(ray.get(ray.remote(num_gpus=1)(lambda: open('/data/model').read()).remote()))"
    assert "weights" in in_head("python", "-c", task)
    del cluster.stack["volumes"]
    cluster.up()
    assert "data" not in in_head("ls", "/").split()
    assert (cluster.lab.shared / "model").read_text() == "weights\n"


def test_destroy_leaves_nothing_running(cluster):
    (cluster.lab.shared / "theirs").touch()
    cluster.project.destroy()
    assert (cluster.lab.shared / "theirs").exists(), "it was mounted below the kubelet's folder"
    assert cluster.project.resources() == []
    for host in cluster.lab.hosts.values():
        assert host.run("pgrep --list-name 'kube|etcd|shim|ray|nvidia|coredns'", check=False) == ""
        assert not host.has("/var/lib/kubelet") and not host.has("/etc/gpuyard")
        assert "KUBE-" not in host.run("iptables-save")
