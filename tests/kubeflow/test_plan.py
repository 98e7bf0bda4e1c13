"""The releases, their order and their values, as `gpuyard plan` shows them with no sources."""

from dataclasses import replace
from functools import cache

import pytest

from gpuyard.components.addons.cert_manager import CertManager, cert_manager_values
from gpuyard.components.addons.kubeflow.form import form_settings
from gpuyard.components.addons.kubeflow.layers import LAYERS
from gpuyard.components.cluster import K3S_CNI, Bundled, GpuSupply
from gpuyard.components.clusters.sandbox import Sandbox
from gpuyard.config import StackError, load_file, parse
from support import kubeflow, paths, stacks, upstream
from support.kubeflow import DATA, ML, user_release


def planned(**settings):
    return stacks.planned(kubeflow.stack(**settings))


default = cache(planned)


def values(graph, layer):
    return graph.releases[f"kubeflow-{layer}"].inputs["values"]


def layers(graph):
    return {name.removeprefix("kubeflow-") for name in graph.releases if name.startswith("kubeflow-")}


def form(**arguments):
    stack = parse(kubeflow.stack(**arguments))
    return form_settings(stack.kubeflow.notebooks, stack.layout, [])


@pytest.fixture
def cluster_is(monkeypatch):
    """Changes the record that the target returns."""
    build = Sandbox.build
    return lambda **fields: monkeypatch.setattr(
        Sandbox, "build", lambda *args: replace(build(*args), **fields)
    )


@pytest.mark.parametrize("name", ["eks-platform", "k3s-ray-kubeflow"])
def test_the_acceptance_stacks_get_every_layer_and_plan_writes_nothing(name, tmp_path, monkeypatch):
    stack = load_file(paths.STACKS / f"{name}.yaml")
    monkeypatch.chdir(tmp_path)
    graph = stacks.planned(stack)
    assert layers(graph) >= {layer.name for layer in LAYERS} | {"user-ml-example-com"}
    offered = values(graph, "notebooks")["settings"]["affinityConfig"]["options"][1:]
    assert [option["configKey"] for option in offered] == [pool.name for pool in stack.gpu_pools]
    assert not any("Kubeflow" in warning for warning in graph.plan.warnings)
    assert list(tmp_path.iterdir()) == []


def test_trainer_alone_brings_no_istio_login_or_cert_manager():
    graph = planned(components=["trainer"], users=[])
    assert layers(graph) == {"namespaces", "trainer-crds", "trainer", "trainer-runtimes"}
    assert "cert-manager" not in graph.releases
    assert "kubeflow" not in graph.plan.outputs["open"]


def test_a_component_that_is_not_chosen_leaves_no_trace():
    graph = planned(components=["notebooks"], ray=False)
    assert not layers(graph) & {"pipelines", "pipelines-crds", "katib", "trainer"}
    assert "pipeline" not in str([release.inputs for release in graph.releases.values()]).lower()
    assert "objects" not in values(graph, "user-ml-example-com")


def test_the_table_names_only_earlier_layers():
    known = {"cert-manager", "storage"}
    for layer in LAYERS:
        assert set(layer.after) <= known
        known.add(layer.name)


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("istio", "namespaces istio-base"),
        ("gateway", "istio dex oauth2-proxy"),
        ("dashboard", "istio roles cert-manager"),
        ("notebooks", "istio cert-manager"),
        ("pipelines", "istio cert-manager pipelines-crds local-path-provisioner"),
        ("katib", "trainer-crds istio cert-manager local-path-provisioner"),
        ("trainer-runtimes", "trainer istio"),
        ("user-ml-example-com", "dashboard pipelines katib"),
    ],
)
def test_order(later, earlier):
    graph = default()
    releases = {name.removeprefix("kubeflow-"): release for name, release in graph.releases.items()}
    assert all(graph.waits_for(releases[later], releases[name]) for name in earlier.split())


def test_every_application_starts_side_by_side():
    graph = default()
    names = ("dex", "oauth2-proxy", "dashboard", "notebooks", "pipelines", "katib", "trainer")
    releases = [graph.releases[f"kubeflow-{name}"] for name in names]
    assert not any(graph.waits_for(one, other) for one in releases for other in releases)


def test_values_fill_only_slots_that_exist_and_every_secret():
    graph = default()
    for layer in LAYERS:
        given = values(graph, layer.name).get("settings", {})
        assert given.keys() <= {patch.slot for patch in layer.patches}
        for patch in layer.patches:
            if patch.target.startswith("Secret/"):
                assert set(given[patch.slot].values()) == {"[secret]"}


def test_the_order_of_users_changes_nothing():
    assert planned(users=kubeflow.USERS[::-1]).plan == default().plan


def test_a_user_has_a_login_a_profile_and_a_quota():
    graph = default()
    assert graph.plan.outputs["kubeflowPasswords"] == dict.fromkeys(
        ["data@example.com", "ml@example.com"], "[secret]"
    )
    data = graph.releases[user_release(DATA)].inputs["values"]["data"]
    assert data[f"Profile/{DATA}"]["spec"] == {
        "owner": {"kind": "User", "name": "data@example.com"},
        "resourceQuotaSpec": {"hard": {"requests.nvidia.com/gpu": "1"}},
    }
    assert data[f"Namespace/{DATA}"]["metadata"]["annotations"] == {"owner": "data@example.com"}
    (rule,) = values(graph, "gateway")["objects"]["AuthorizationPolicy/listed-users"]["spec"]["rules"]
    assert rule["when"][0]["notValues"] == ["data@example.com", "ml@example.com"]


def test_a_notebook_and_a_step_get_ray_and_the_policy_admits_them():
    graph = default()
    user = graph.releases[user_release(ML)].inputs["values"]
    defaults = [found["spec"] for found in user["objects"].values() if found["kind"] == "PodDefault"]

    def given(labels):
        return str([spec for spec in defaults if spec["selector"]["matchLabels"].items() <= labels.items()])

    notebook = given(dict.fromkeys(values(graph, "notebooks")["settings"]["configurations"], "true"))
    assert "KF_PIPELINES_SA_TOKEN_PATH" in notebook
    for effects in (notebook, given({"pipelines.kubeflow.org/v2_component": "true"})):
        assert "{'secretRef': {'name': 'ray'}}" in effects
    assert {"RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_AUTH_TOKEN"} <= user["objects"]["Secret/ray"][
        "data"
    ].keys()
    assert open_ports(graph, ML, user["data"][f"Namespace/{ML}"]["metadata"]["labels"]) == {8265, 10001}


def open_ports(graph, namespace, labels=None):
    labels = {"kubernetes.io/metadata.name": namespace, **(labels or {})}
    return {
        port["port"]
        for rule in graph.one("NetworkPolicy").inputs["spec"]["ingress"]
        if any(peer["namespaceSelector"]["matchLabels"].items() <= labels.items() for peer in rule["from"])
        for port in rule.get("ports", [{"port": "all"}])
    }


def test_ray_keeps_other_namespaces_out():
    graph = stacks.planned(stacks.sandbox(ray={"enabled": True, "allowNamespaces": ["jobs"]}))
    assert open_ports(graph, "default") == set()
    assert open_ports(graph, "jobs") == {8265, 10001}
    assert open_ports(graph, "monitoring") == {8080, 44217, 44227}
    assert open_ports(graph, "ray") == open_ports(graph, "kuberay") == {"all"}
    assert graph.waits_for(graph.one("RayCluster"), graph.one("NetworkPolicy"))


def test_nothing_is_exposed_unless_asked():
    graph = default()
    assert graph.all(":Service") == graph.all(":Ingress") == []
    assert list(values(graph, "gateway")["objects"]) == ["AuthorizationPolicy/listed-users"]
    assert graph.plan.outputs["open"]["kubeflow"]["url"] == "http://localhost:8080"


def test_a_load_balancer_serves_only_https_and_is_deleted_before_its_cluster(cluster_is):
    cluster_is(simulated=False)
    graph = planned(expose={"hostname": "KF.example.com", "issuer": "acme", "allowFrom": ["192.0.2.0/24"]})
    service, gateway = graph.one(":Service"), values(graph, "gateway")
    assert service.inputs["spec"]["ports"] == [{"name": "https", "port": 443, "targetPort": 8443}]
    assert service.inputs["spec"]["loadBalancerSourceRanges"] == ["192.0.2.0/24"]
    assert "deletedWith" not in service.options
    assert graph.waits_for(service, graph.releases["kubeflow-oauth2-proxy"])
    assert gateway["objects"]["Certificate/kubeflow"]["spec"] == {
        "dnsNames": ["kf.example.com"],
        "issuerRef": {"kind": "ClusterIssuer", "name": "acme"},
        "secretName": gateway["settings"]["servers"][1]["tls"]["credentialName"],
    }
    assert gateway["objects"]["NetworkPolicy/kubeflow-acme"]["spec"]["ingress"][0]["ports"][0]["port"] == 8089
    assert values(graph, "oauth2-proxy")["settings"]["secureCookie"] == "true"


def test_an_ingress_with_the_users_own_certificate():
    graph = planned(expose={"hostname": "kf.example.com", "ingressClass": "traefik", "tlsSecret": "own"})
    assert graph.one(":Ingress").inputs["spec"]["tls"] == [{"hosts": ["kf.example.com"], "secretName": "own"}]
    objects = values(graph, "gateway")["objects"]
    assert objects["NetworkPolicy/kubeflow-exposed"]["spec"]["ingress"][0]["ports"][0]["port"] == 8080
    assert "Certificate/kubeflow" not in objects
    assert graph.all(":Service") == []


def test_with_an_outside_provider_all_agree_on_a_public_issuer():
    graph = planned(oidc={"issuer": "https://login.example.com", "clientId": "a", "clientSecret": "planted"})
    issuers = {values(graph, layer)["settings"]["issuer"] for layer in ("dex", "oauth2-proxy", "gateway")}
    assert issuers == {"http://localhost:8080/dex"}
    assert graph.all(":Password") == []
    assert values(graph, "dex")["settings"]["credentials"] == {"PROVIDER_CLIENT_SECRET": "[secret]"}


def test_k3s_paths_and_the_runtime_class_come_from_the_record(cluster_is):
    cluster_is(cni=K3S_CNI, gpu=GpuSupply(runtime_class="nvidia"), version="1.35")
    graph = planned()
    assert values(graph, "istio")["settings"] == {
        "cniBinDir": K3S_CNI.bin_dir,
        "cniConfDir": K3S_CNI.conf_dir,
    }
    assert len(values(graph, "dashboard")["whereServed"]) == 2
    assert values(graph, "dashboard")["kubernetes"] == "1.35"
    assert "'runtimeClassName': 'nvidia'" in str(values(graph, "trainer-runtimes"))
    assert any("RuntimeClass `nvidia`" in warning for warning in graph.plan.warnings)


def test_someone_elses_istio_is_refused_except_for_trainer(cluster_is):
    cluster_is(foreign_namespaces=frozenset({"istio-system", "default"}))
    with pytest.raises(StackError, match="from someone else: istio-system"):
        planned()
    assert "trainer" in layers(planned(components=["trainer"], users=[]))


def test_own_images_come_first_and_a_gpu_stack_defaults_to_cuda():
    assert "pytorch-cuda" in form()["image"]["value"]
    assert "cuda" not in str(form(pools={"cpu": {}})["image"])
    assert form(notebooks={"images": ["example.com/lab:1"]})["image"]["value"] == "example.com/lab:1"


def test_the_suggested_size_lets_every_slice_of_a_card_have_a_notebook():
    shared = {"cpus": 8, "memoryGiB": 32, "gpu": {"timeSlicing": 8}}
    sized = form(pools={"cpu": kubeflow.POOLS["cpu"], "shared": shared})
    assert (sized["cpu"]["value"], sized["memory"]["value"]) == ("0.9", "3Gi")


def test_a_notebook_without_a_gpu_cannot_wake_a_gpu_node():
    pools = {"cpu": {}, "l4": {"min": 0, "max": 2, "gpu": {"count": 1}}}
    assert kubeflow.notebook_pod(form(pools=pools))["tolerations"] is None
    assert kubeflow.notebook_pod(form(pools=pools), pool="l4")["tolerations"]


@pytest.mark.contract
def test_cert_manager_is_installed_only_where_it_is_needed_and_lacking():
    upstream.check_values("cert-manager", cert_manager_values())
    stack = parse(kubeflow.stack())
    assert CertManager.wanted(stack, Bundled())
    assert not CertManager.wanted(stack, Bundled(cert_manager=True))
    assert not CertManager.wanted(parse(stacks.sandbox()), Bundled())
