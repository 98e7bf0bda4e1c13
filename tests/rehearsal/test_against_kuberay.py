"""Our picture of KubeRay's pods, beside the pods that the real operator makes of the same objects."""

import json
import subprocess
from collections import Counter

import pytest

from gpuyard.cli.rehearsal.api import Api
from gpuyard.components.addons.ray.operator_pods import operators
from gpuyard.components.health.placement import requested
from gpuyard.components.kube import wait_for
from gpuyard.components.workloads import workload_of
from gpuyard.config import parse
from gpuyard.config.problems import Failure
from support import upstream
from support.clusters import set_pools
from support.go_programs import KUBERAY, go_program
from support.stacks import sandbox

pytestmark = [pytest.mark.engine, pytest.mark.upstream]


def group(name=None, **more):
    container = {"name": "ray", "image": "ray", "resources": {"limits": {"cpu": "100m"}}}
    return {
        "template": {"spec": {"containers": [container]}},
        **({"groupName": name} if name else {}),
        **more,
    }


def cluster(*workers, **more):
    return {"headGroupSpec": group(), "workerGroupSpecs": list(workers), **more}


def job(**more):
    return {"entrypoint": "true", "rayClusterSpec": cluster(group("w", replicas=1)), **more}


SIZES = cluster(
    group("raised", replicas=1, minReplicas=2),
    group("capped", replicas=5, maxReplicas=1),
    group("empty"),
    group("paused", replicas=2, suspend=True),
    group("hosts", replicas=1, numOfHosts=2),
)
OBJECTS = {
    "sizes": ("RayCluster", SIZES),
    "autoscaled": ("RayCluster", cluster(group("idle", maxReplicas=4), enableInTreeAutoscaling=True)),
    "submitted": ("RayJob", job()),
    "sidecar": ("RayJob", job(submissionMode="SidecarMode")),
    "http": ("RayJob", job(submissionMode="HTTPMode")),
    "served": ("RayService", {"rayClusterConfig": cluster(group("w", replicas=2))}),
    "suspended": ("RayCluster", cluster(suspend=True)),
    "upside-down": ("RayCluster", cluster(group("w", minReplicas=2, maxReplicas=1))),
    "held": ("RayCluster", cluster(group("w", suspend=True), enableInTreeAutoscaling=True)),
    "never-ends": ("RayJob", job(suspend=True)),
    "n" * 48: ("RayJob", job()),
}


def summary(spec):
    """What decides where a pod fits."""
    starting = [requested({"containers": [each]}) for each in spec.get("initContainers", [])]
    amounts = [
        {name: float(amount) for name, amount in each.items()} for each in (requested(spec), *starting)
    ]
    return json.dumps([amounts, spec.get("nodeSelector") or {}], sort_keys=True)


def expected_pods(obj, lookup):
    try:
        workload = workload_of(obj, operators(), lookup)
    except Failure:
        return Counter()
    sets = [] if workload.suspended else workload.pod_sets
    return Counter(summary(pods.template["spec"]) for pods in sets for _ in range(pods.count))


def real_pods(kube, namespace):
    return Counter(summary(pod["spec"]) for pod in kube.items(f"/api/v1/namespaces/{namespace}/pods"))


@pytest.fixture(scope="module")
def api(plane, tmp_path_factory):
    set_pools(plane, parse(sandbox(pools={"cpu": {"cpus": 4096, "memoryGiB": 65536}})).layout)
    upstream.install_crds(plane.kube(), "kuberay-operator", "*.yaml")
    # Through the API server, which dials nothing, the operator looks up no dashboard's name.
    flags = ["--use-kubernetes-proxy", "--enable-leader-election=false", "--metrics-addr=0"]
    command = [go_program(KUBERAY), f"--kubeconfig={plane.kubeconfig_path}", *flags]
    with (tmp_path_factory.mktemp("kuberay") / "log").open("w") as log:
        operator = subprocess.Popen([*command, "--health-probe-bind-address=0"], stdout=log, stderr=log)
        yield Api(plane.kube())
        operator.kill()
        operator.wait()


def test_the_operator_makes_the_pods_that_a_rehearsal_counts_and_no_other(api):
    expected = {}
    for name, (kind, spec) in OBJECTS.items():
        metadata = {"name": name, "namespace": name}
        obj = {"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec}
        api.apply(obj)
        expected[name] = expected_pods(obj, api.get)
    assert [each.total() for each in expected.values()] == [6, 1, 3, 2, 2, 3, 0, 0, 0, 0, 0]

    def real():
        return {name: real_pods(api.kube, name) for name in OBJECTS}

    def has_judged(name):
        """It has written the object's status, or an event on why it will not."""
        status = api.get("ray.io/v1", OBJECTS[name][0], name, name).get("status")
        return status or api.kube.items(f"/api/v1/namespaces/{name}/events")

    assert wait_for(lambda: all(map(has_judged, OBJECTS)), 300)
    wait_for(lambda: real() == expected, 300, 1)
    assert real() == expected
