"""The policy that gives users' GPU pods their RuntimeClass.

The API server at hand has it as a beta behind a gate, with the same fields as the `v1` that gpuyard writes.
"""

import pytest

from gpuyard.components.addons.kubeflow.gpu_pods import runtime_class_policy
from gpuyard.components.addons.ray.access import PROFILE_LABEL
from gpuyard.components.kube import wait_for
from gpuyard.components.sandbox import commands
from support.clusters import make_namespace, running_sandbox

pytestmark = pytest.mark.engine

BETA = "admissionregistration.k8s.io/v1beta1"
FLAGS = ["--feature-gates=MutatingAdmissionPolicy=true", f"--runtime-config={BETA}=true"]
GPU = {"resources": {"limits": {"nvidia.com/gpu": "1"}}}


@pytest.fixture
def kube(tmp_path, monkeypatch):
    monkeypatch.setitem(
        commands.STORAGE, "kube-apiserver", lambda *args: [*commands.api_server(*args), *FLAGS]
    )
    with running_sandbox(tmp_path) as plane:
        yield plane.kube()


def test_only_users_gpu_pods_get_the_class(kube):
    def runtime_class(namespace, *containers, **spec):
        boxes = [{"name": f"c{index}", "image": "x", **box} for index, box in enumerate(containers)]
        pod = {"metadata": {"name": "pod"}, "spec": {"containers": boxes, **spec}}
        return kube.create(f"/api/v1/namespaces/{namespace}/pods", pod, dryRun="All")["spec"].get(
            "runtimeClassName"
        )

    for name in ("nvidia", "own"):
        kube.create("/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": name}, "handler": name})
    for name in ("user", "other"):
        make_namespace(kube, name)
    kube.patch("/api/v1/namespaces/user", {"metadata": {"labels": PROFILE_LABEL}})
    plurals = ("mutatingadmissionpolicies", "mutatingadmissionpolicybindings")
    for plural, found in zip(plurals, runtime_class_policy("nvidia"), strict=True):
        kube.create(f"/apis/{BETA}/{plural}", found | {"apiVersion": BETA}, fieldValidation="Strict")
    assert wait_for(lambda: runtime_class("user", {}, GPU), 90) == "nvidia"
    assert runtime_class("user", {}, {"resources": {"limits": {"cpu": "1"}}}) is None
    assert runtime_class("user", GPU, runtimeClassName="own") == "own"
    assert runtime_class("other", GPU) is None
