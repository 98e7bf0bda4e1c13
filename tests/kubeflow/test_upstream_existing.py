"""Kubeflow's real manifests on someone else's cluster, where `destroy` has to delete each release."""

import pytest
import yaml

from gpuyard.components.addons.kubeflow.layers import LAYERS
from gpuyard.components.kube import label_selector
from gpuyard.config import parse
from support import kubeflow
from support.clusters import set_pools

pytestmark = [pytest.mark.engine, pytest.mark.upstream]

SMALL = {"cpu": {"cpus": 2, "memoryGiB": 6}}


def configure(project, plane, **settings):
    cluster = {"target": "existing", "kubeconfig": str(plane.kubeconfig_path)}
    cluster["context"] = yaml.safe_load(plane.kubeconfig_path.read_text())["current-context"]
    pools = {"cpu": {"nodeSelector": {"gpuyard.io/pool": "cpu"}}}
    config = kubeflow.stack(cluster=cluster, pools=pools, ray=False, **settings)
    return project.configure(config | {"mirror": str(kubeflow.upstream_mirror())})


def test_the_first_preview_shows_every_release_and_the_lack_of_room(project, plane):
    set_pools(plane, parse(kubeflow.stack(pools=SMALL, enabled=False, ray=False)).layout)
    output = configure(project, plane).run("preview").output
    assert all(f"main-kubeflow-{layer.name} " in output for layer in LAYERS)
    assert "the untainted nodes hold 1.9 CPUs" in output


def test_trainer_alone_comes_and_goes_without_istio(project, plane):
    set_pools(plane, parse(kubeflow.stack(pools=SMALL, enabled=False, ray=False)).layout)
    kube = plane.kube()
    configure(project, plane, components=["trainer"], users=[]).up()
    assert kube.get("/apis/trainer.kubeflow.org/v1alpha1/clustertrainingruntimes/torch-distributed")
    assert kube.get("/apis/networking.istio.io") is None
    policy = kube.get("/apis/networking.k8s.io/v1/namespaces/kubeflow-system/networkpolicies/trainer-webhook")
    admitted = label_selector(policy["spec"]["podSelector"]["matchLabels"])
    assert kube.items("/api/v1/namespaces/kubeflow-system/pods", labelSelector=admitted)
    assert project.changes() == []
    project.destroy()
    assert project.resources() == []
    assert kube.items("/apis/apps/v1/deployments") == []
