"""Generated charts and gpuyard's own objects, against a real API server, scheduler and upstream's CRDs."""

import base64
import json
import random

import pytest

from gpuyard.components.addons.kubeflow import chart, gpu_pods
from gpuyard.components.addons.kubeflow.layers import USER
from gpuyard.components.addons.kubeflow.patches import secret
from gpuyard.components.capacity import of_live_nodes
from gpuyard.components.cluster import Bundled
from gpuyard.components.kube import wait_for
from gpuyard.components.preflight import Needs
from gpuyard.config import parse
from support import kubeflow, stacks, upstream
from support.clusters import make_namespace, place, pool_of, set_pools
from support.kubeflow import DATA, ML, decoded, notebook_pod
from support.stand_ins.kubeflow_source import layer_of, obj

pytestmark = pytest.mark.engine

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture(scope="module")
def kube(plane):
    kube = plane.kube()
    for folder in ("kubeflow", "cert-manager"):
        upstream.install_crds(kube, folder)
    for namespace in ("notebooks", "istio-system"):
        make_namespace(kube, namespace)
    set_pools(plane, parse(kubeflow.stack()).layout)
    return kube


def values_of(release, **settings):
    """As planned, with something that a Secret can hold in place of each secret."""
    values = stacks.planned(kubeflow.stack(**settings)).releases[release].inputs["values"]
    return json.loads(json.dumps(values).replace("[secret]", "eA=="))


def install(helm, name, layer, values):
    helm("upgrade", "--install", name, chart.write(layer).chart, "--values", "-", input=json.dumps(values))


def accepted(kube, found):
    """A dry run that refuses unknown fields, which the server would otherwise drop in silence."""
    group = f"/apis/{found['apiVersion']}" if "/" in found["apiVersion"] else "/api/v1"
    kinds = kube.get(group)["resources"]
    plural = next(kind["name"] for kind in kinds if kind["kind"] == found["kind"])
    scope = f"/namespaces/{found['metadata']['namespace']}" if "namespace" in found["metadata"] else ""
    path = f"{group}{scope}/{plural}/{found['metadata']['name']}"
    return kube.apply(path, found, dryRun="All", fieldValidation="Strict")


def is_there(kube, path):
    found = kube.get(path)
    return found is not None and "deletionTimestamp" not in found["metadata"]


def test_a_release_holds_a_payload_that_a_flat_chart_could_not(machine, kube, helm):
    noise = base64.b64encode(random.Random(0).randbytes(450_000)).decode()
    install(helm, "large", layer_of(machine, [obj("ConfigMap", "large", data={"noise": noise})]), {})
    (record,) = kube.items("/api/v1/secrets", labelSelector="owner=helm,name=large")
    assert 2**19 < len(base64.b64decode(record["data"]["release"])) < 2**20


def test_a_database_keeps_its_claim_and_its_first_password(machine, kube, helm):
    objects = [
        obj("Secret", "database", namespace="default", stringData={"password": "default"}),
        obj("PersistentVolumeClaim", "database", namespace="default", spec=CLAIM),
        obj("ConfigMap", "database", namespace="default"),
    ]
    data = ("Secret/*", "PersistentVolumeClaim/*")
    layer = layer_of(machine, objects, patches=(secret("database", "database"),), data=data)
    paths = [
        f"/api/v1/namespaces/default/{k}/database"
        for k in ("secrets", "persistentvolumeclaims", "configmaps")
    ]
    install(helm, "database", layer, {"settings": {"database": {"password": "Zmlyc3Q="}}})
    helm("uninstall", "database")
    assert [is_there(kube, path) for path in paths] == [True, True, False]
    install(helm, "database", layer, {"settings": {"database": {"password": "bmV4dA=="}}, "keepData": False})
    assert decoded(kube.get(paths[0])) == {"password": "first"}
    helm("uninstall", "database")
    assert not any(is_there(kube, path) for path in paths)


@pytest.mark.parametrize(("namespace", "delete_data"), [(ML, False), (DATA, True)])
def test_a_users_release_and_its_removal(machine, kube, helm, namespace, delete_data):
    values = values_of(kubeflow.user_release(namespace), deleteData=delete_data)
    install(helm, namespace, USER, values)
    objects = [*values["data"].values(), *values["objects"].values()]
    assert {accepted(kube, found)["kind"] for found in objects} == {
        "Namespace",
        "Profile",
        "PodDefault",
        "Secret",
    }
    helm("uninstall", namespace)
    assert kube.items(f"/apis/kubeflow.org/v1alpha1/namespaces/{namespace}/poddefaults") == []
    for path in (f"/api/v1/namespaces/{namespace}", f"/apis/kubeflow.org/v1/profiles/{namespace}"):
        assert is_there(kube, path) != delete_data


def test_the_gateways_own_objects_fit_their_crds(kube):
    objects = values_of("kubeflow-gateway", expose={"hostname": "kf.example.com"})["objects"].values()
    kinds = {accepted(kube, found)["kind"] for found in objects}
    assert kinds == {"AuthorizationPolicy", "NetworkPolicy", "Issuer", "Certificate"}


def test_a_kind_that_is_not_served_is_skipped(machine, kube, helm):
    served = {"a": obj("ConfigMap", "served"), "b": obj("Widget", "not-served", "example.com/v1")}
    install(helm, "optional", USER, {"whereServed": served})
    assert kube.get("/api/v1/namespaces/default/configmaps/served")


@pytest.mark.parametrize(
    ("choices", "pools"),
    [
        ({"gpus": 1, "pool": "l4"}, {"l4"}),
        ({"gpus": 1, "pool": "a100"}, {"a100"}),
        ({"gpus": 2}, {"a100"}),
        ({}, {"cpu"}),
    ],
)
def test_the_scheduler_places_a_notebook_as_the_form_says(kube, choices, pools):
    form = values_of("kubeflow-notebooks")["settings"]
    pod = place(kube, notebook_pod(form, **choices), "notebooks")
    assert pool_of(kube, pod) in pools
    free(kube, pod)


def test_without_the_forms_tolerations_the_pool_is_closed(kube):
    spec = notebook_pod(values_of("kubeflow-notebooks")["settings"], gpus=1, pool="a100")
    pod = place(kube, spec | {"tolerations": None}, "notebooks", seconds=0)
    assert pool_of(kube, pod) is None
    free(kube, pod)


def test_a_pools_training_runtime_fits_the_crd_and_lands_there(kube):
    runtimes = {
        r["metadata"]["name"]: r for r in gpu_pods.torch_runtimes(parse(kubeflow.stack()).gpu_pools, None)
    }
    assert runtimes.keys() == {"torch-a100", "torch-l4", "torch-gpu"}
    for name, pools in (("torch-a100", {"a100"}), ("torch-gpu", {"a100", "l4"})):
        (job,) = accepted(kube, runtimes[name])["spec"]["template"]["spec"]["replicatedJobs"]
        pod = place(kube, job["template"]["spec"]["template"]["spec"], "notebooks")
        assert pool_of(kube, pod) in pools
        free(kube, pod)


def test_the_room_on_live_nodes_leaves_out_the_tainted_ones(plane, kube):
    kubeconfig, stack = plane.kubeconfig_path.read_text(), parse(kubeflow.stack())
    footprints = Needs.of(stack, Bundled()).footprints
    assert of_live_nodes(footprints, kubeconfig) is None
    small = kubeflow.POOLS | {"cpu": {"count": 1, "cpus": 2, "memoryGiB": 4}}
    set_pools(plane, parse(kubeflow.stack(pools=small, enabled=False, ray=False)).layout)
    assert "the untainted nodes hold 1.9 CPUs" in of_live_nodes(footprints, kubeconfig)


def free(kube, pod):
    path = f"/api/v1/namespaces/notebooks/pods/{pod['metadata']['name']}"
    kube.delete(path, gracePeriodSeconds="0")
    assert wait_for(lambda: kube.get(path) is None, 60)
