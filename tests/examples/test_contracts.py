"""What the examples rely on, against the real CRDs on a real API server, and Ray's own autoscaler."""

import base64
import json
import re
import subprocess
from urllib.parse import urlsplit

import pytest
import yaml

from gpuyard.config import load_file
from gpuyard.config.pins import images
from support import upstream
from support.clusters import make_namespace
from support.paths import ROOT, STACKS
from support.ray_env import KFP, TRAINING, ray_env
from support.stacks import planned

pytestmark = pytest.mark.engine

RAY_CLUSTER = "/apis/ray.io/v1/namespaces/ray/rayclusters/ray"
GPU = {"GPU": 1}


@pytest.fixture(scope="module")
def graph():
    return planned(load_file(STACKS / "eks-platform.yaml"))


@pytest.fixture(scope="module")
def kube(plane):
    return plane.kube()


@pytest.fixture(scope="module")
def autoscaler(plane, kube, graph, tmp_path_factory):
    upstream.install_crds(kube, "kuberay-operator", "*rayclusters.yaml")
    make_namespace(kube, "ray")
    kube.apply(RAY_CLUSTER, graph.one("RayCluster").inputs)
    binding = {
        "metadata": {"name": "autoscaler"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "ray"}],
    }
    kube.create("/apis/rbac.authorization.k8s.io/v1/namespaces/ray/rolebindings", binding)
    token = kube.create("/api/v1/namespaces/ray/serviceaccounts/default/token", {})["status"]["token"]
    cluster = yaml.safe_load(plane.kubeconfig_path.read_text())["clusters"][0]["cluster"]
    ca = tmp_path_factory.mktemp("autoscaler") / "ca.crt"
    ca.write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    server = urlsplit(cluster["server"])
    env = {
        "KUBERAY_CRD_VER": "v1",
        "KUBERNETES_SERVICE_HOST": server.hostname,
        "KUBERNETES_SERVICE_PORT_HTTPS": str(server.port),
    }

    def ask(**request):
        result = subprocess.run(
            [ray_env() / "python", "-P", ROOT / "tests/support/ray_autoscaler.py"],
            input=json.dumps({"token": token, "ca": str(ca), **request}),
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        answer = json.loads(result.stdout)
        assert answer["errors"] == []
        return answer

    return ask


def test_ray_wakes_the_right_pool_for_the_example(autoscaler):
    demands = {
        "one GPU": [GPU],
        "six of a pool": [GPU | {"pool-train": 1}] * 6,
        "three slices": [GPU | {"pool-notebooks": 1}] * 3,
        "more than the pool may have": [GPU | {"pool-train": 1}] * 9,
        "no GPU": [{"CPU": 1}],
    }
    answer = autoscaler(demands=demands)
    gpus = {name: resources.get("GPU", 0) for name, resources in answer["groups"].items()}
    assert gpus == {"headgroup": 0, "system": 0, "notebooks": 1, "train": 4, "train-spot": 4}
    assert answer["groups"]["headgroup"]["CPU"] == 0
    assert answer["idleSeconds"] == 60
    assert answer["plans"] == {
        "one GPU": {"notebooks": 1},
        "six of a pool": {"train": 2},
        "three slices": {"notebooks": 3},
        "more than the pool may have": {},
        "no GPU": {"system": 1},
    }


def test_ray_scales_a_group_from_zero_and_back(autoscaler, kube):
    def group():
        return next(
            one for one in kube.get(RAY_CLUSTER)["spec"]["workerGroupSpecs"] if one["groupName"] == "train"
        )

    assert group()["replicas"] == 0
    autoscaler(launch={"train": 1})
    assert group()["replicas"] == 1

    labels = {"ray.io/cluster": "ray", "ray.io/node-type": "worker", "ray.io/group": "train"}
    stand_in = {"metadata": {"name": "worker", "labels": labels}, "spec": group()["template"]["spec"]}
    kube.create("/api/v1/namespaces/ray/pods", stand_in)
    autoscaler(terminate=["worker"])
    assert (group()["replicas"], group()["scaleStrategy"]) == (0, {"workersToDelete": ["worker"]})

    # The list is no longer ours alone, so a later change to it must be forced.
    owners = [
        one for one in kube.get(RAY_CLUSTER)["metadata"]["managedFields"] if "f:workerGroupSpecs" in str(one)
    ]
    assert [owner["operation"] for owner in owners] == ["Update"]
    assert kube.get(RAY_CLUSTER)["metadata"]["annotations"]["pulumi.com/patchForce"] == "true"


def test_the_trainjob_fits_the_real_crd_and_names_a_runtime_of_ours(kube, graph):
    upstream.install_crds(kube, "kubeflow", "trainjobs.*")
    job = yaml.safe_load((ROOT / "examples/trainjob/trainjob.yaml").read_bytes())
    path = "/apis/trainer.kubeflow.org/v1alpha1/namespaces/default/trainjobs"
    made = kube.create(path, job, fieldValidation="Strict")
    (release,) = [one for name, one in graph.releases.items() if name.endswith("trainer-runtimes")]
    ours = {(one["kind"], one["metadata"]["name"]) for one in release.inputs["values"]["objects"].values()}
    assert (made["spec"]["runtimeRef"]["kind"], made["spec"]["runtimeRef"]["name"]) in ours


def test_the_readme_gives_the_versions_that_are_tested():
    readme = (ROOT / "examples/README.md").read_text()
    (torch,) = yaml.safe_load((TRAINING / "runtime-env.yaml").read_bytes())["pip"]
    pins = {torch, KFP, f"ray[default]=={images.RAY_VERSION}"}
    assert set(re.findall(r"[\w\[\]]+==[\d.]+", readme)) == pins
    assert f"FROM {images.RAY_REPOSITORY}:{images.RAY_VERSION}-{images.RAY_PYTHON}\n" in readme
