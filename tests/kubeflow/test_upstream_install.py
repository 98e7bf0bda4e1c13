"""Kubeflow's real manifests on the sandbox, from the first `up` to `destroy`. The tests run in order."""

import json

import bcrypt
import pytest

from gpuyard.components.addons.kubeflow.layers import LAYERS
from gpuyard.components.kube import wait_for
from support import kubeflow
from support.clusters import place, pool_of
from support.kubeflow import DATA, ML, decoded

pytestmark = [pytest.mark.engine, pytest.mark.upstream]

# Upstream publishes these, for everyone to sign in with.
DEFAULTS = (
    "user@example.com",
    "$2y$12$4K/VkmDd1q1Orb3xAt82zu",
    "pUBnBOY80SnXgjibTYM9ZWNzY2xreNGQok",
    "7d16fee92f8d11b8940b081b3f8b8acb",
    "minio123",
)
CLAIMS = "/api/v1/persistentvolumeclaims"
DATABASES = {"kubeflow/mysql-pv-claim", "kubeflow/seaweedfs-pvc", "kubeflow/katib-mysql"}


def configure(project, **settings):
    return project.configure(kubeflow.stack(**settings) | {"mirror": str(kubeflow.upstream_mirror())})


@pytest.fixture(scope="module")
def installed(new_project):
    project = configure(new_project())
    project.up()
    return project


@pytest.fixture(scope="module")
def kube(installed):
    return installed.kube()


def releases(kube):
    records = kube.items("/api/v1/namespaces/gpuyard-kubeflow/secrets", labelSelector="owner=helm")
    labels = [record["metadata"]["labels"] for record in records]
    return {label["name"]: int(label["version"]) for label in labels if label["status"] == "deployed"}


def claims(kube):
    metas = [claim["metadata"] for claim in kube.items(CLAIMS)]
    return {f"{m['namespace']}/{m['name']}": m["uid"] for m in metas if "deletionTimestamp" not in m}


def secret(kube, namespace, name):
    return decoded(kube.get(f"/api/v1/namespaces/{namespace}/secrets/{name}"))


def dex(kube):
    config = json.loads(kube.get("/api/v1/namespaces/auth/configmaps/dex")["data"]["config.yaml"])
    return config, kube.get("/apis/apps/v1/namespaces/auth/deployments/dex")["spec"]["template"]


def test_one_pass_installs_every_layer(installed, kube):
    names = [layer.chart_name for layer in LAYERS] + [kubeflow.user_release(name) for name in (ML, DATA)]
    assert releases(kube) == dict.fromkeys(names, 1)
    assert all(item["status"].get("readyReplicas") for item in kube.items("/apis/apps/v1/deployments"))
    assert claims(kube).keys() == DATABASES
    assert "leftOut" not in installed.outputs()


def test_a_second_up_changes_nothing(installed):
    installed.up("--expect-no-changes")


def test_no_default_credential_is_live(kube):
    secrets = [item for item in kube.items("/api/v1/secrets") if item["type"] != "helm.sh/release.v1"]
    values = [value for item in secrets for value in decoded(item).values()]
    collections = ("/api/v1/configmaps", "/api/v1/pods", "/apis/kubeflow.org/v1/profiles")
    text = json.dumps([values, *map(kube.items, collections)])
    assert "ml@example.com" in text
    assert [default for default in DEFAULTS if default in text] == []
    assert not {"", "test", "minio"} & set(values)
    pods = kube.items("/api/v1/namespaces/kubeflow/pods")
    env = [entry for pod in pods for box in pod["spec"]["containers"] for entry in box.get("env", [])]
    assert not any(entry["name"] == "MYSQL_ALLOW_EMPTY_PASSWORD" and entry.get("value") for entry in env)
    assert sum(entry["name"] == "MYSQL_ROOT_PASSWORD" for entry in env) == 2


def test_the_printed_passwords_are_those_that_dex_checks(installed, kube):
    passwords, hashes = installed.outputs()["kubeflowPasswords"], secret(kube, "auth", "dex-passwords")
    accounts = dex(kube)[0]["staticPasswords"]
    assert {account["email"] for account in accounts} == {"ml@example.com", "data@example.com"}
    for account in accounts:
        assert bcrypt.checkpw(passwords[account["email"]].encode(), hashes[account["hashFromEnv"]].encode())
    (proxy,) = kube.items("/api/v1/namespaces/oauth2-proxy/secrets")
    assert decoded(proxy)["client-secret"] == secret(kube, "auth", "dex-oidc-client")["OIDC_CLIENT_SECRET"]


def test_no_secret_is_in_the_state_or_the_charts(installed, kube):
    stored = installed.state() + "".join(f.read_text() for f in installed.folder.glob(".gpuyard/**/*.*"))
    names = ("kubeflow/mysql-secret", "kubeflow/katib-mysql-secrets", "auth/dex-passwords", f"{ML}/ray")
    for name in names:
        found = kube.get("/api/v1/namespaces/{}/secrets/{}".format(*name.split("/")))
        plain = decoded(found)
        keys = [key for key in plain if "PASSWORD" in key.upper() or "TOKEN" in key]
        assert keys
        assert not any(plain[key] in stored or found["data"][key] in stored for key in keys)


def test_a_notebook_from_the_live_form_lands_on_its_pool(kube):
    pod = kubeflow.notebook_pod(kubeflow.live_form(kube), gpus=1, pool="a100")
    assert pool_of(kube, place(kube, pod, ML)) == "a100"


def test_users_hold_rays_token_and_may_edit_ray_objects(kube):
    assert secret(kube, ML, "ray")["RAY_AUTH_TOKEN"] == secret(kube, "ray", "ray")["auth_token"]
    rules = kube.get("/apis/rbac.authorization.k8s.io/v1/clusterroles/kubeflow-admin")["rules"]
    assert any("ray.io" in rule["apiGroups"] and "create" in rule["verbs"] for rule in rules)


def test_removing_a_user_ends_the_login_and_keeps_the_volumes(installed, kube):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    for namespace in (ML, DATA):
        body = {"metadata": {"name": "home"}, "spec": spec}
        kube.create(f"/api/v1/namespaces/{namespace}/persistentvolumeclaims", body)
    before, (_, old_pod) = claims(kube), dex(kube)
    configure(installed, users=["ml@example.com"]).up()
    config, new_pod = dex(kube)
    assert [account["email"] for account in config["staticPasswords"]] == ["ml@example.com"]
    assert len(secret(kube, "auth", "dex-passwords")) == 1
    assert new_pod != old_pod
    assert kube.get(f"/api/v1/namespaces/{DATA}/secrets/ray") is None
    assert claims(kube) == before
    assert {name for name, revision in releases(kube).items() if revision > 1} == {
        "kubeflow-dex",
        "kubeflow-gateway",
    }


def test_turning_it_off_and_on_keeps_the_volumes_and_their_passwords(installed, kube):
    before, password = claims(kube), secret(kube, "kubeflow", "mysql-secret")
    configure(installed, enabled=False).up()
    assert releases(kube) == {}
    assert kube.items("/apis/apps/v1/namespaces/kubeflow/deployments") == []
    assert kube.items("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations") == []
    assert claims(kube) == before
    oidc = {"issuer": "https://login.example.com", "clientId": "kubeflow"}
    configure(installed, deleteData=True, oidc=oidc, expose={"hostname": "kf.example.com"})
    installed.set_secret("gpuyard:kubeflow.oidc.clientSecret", "provider-secret")
    installed.up()
    assert claims(kube) == before
    assert secret(kube, "kubeflow", "mysql-secret") == password


def test_an_outside_provider_behind_a_hostname(installed, kube):
    issuer = "https://kf.example.com/dex"
    config, _ = dex(kube)
    assert (config["issuer"], config["enablePasswordDB"], config["staticPasswords"]) == (issuer, False, [])
    assert config["connectors"][0]["config"]["redirectURI"] == f"{issuer}/callback"
    check = kube.get("/apis/security.istio.io/v1/namespaces/istio-system/requestauthentications/dex-jwt")
    assert [rule["issuer"] for rule in check["spec"]["jwtRules"]] == [issuer]
    proxy = kube.get("/apis/apps/v1/namespaces/oauth2-proxy/deployments/oauth2-proxy")
    (container,) = proxy["spec"]["template"]["spec"]["containers"]
    assert {"name": "OAUTH2_PROXY_OIDC_ISSUER_URL", "value": issuer} in container["env"]
    (service,) = [item for item in kube.items("/api/v1/services") if item["spec"]["type"] != "ClusterIP"]
    assert [port["port"] for port in service["spec"]["ports"]] == [443]
    assert "provider-secret" not in installed.state()
    assert installed.changes() == []


def test_delete_data_deletes_the_volumes(installed, kube):
    assert len(claims(kube)) == 5
    configure(installed, enabled=False).up()
    assert wait_for(lambda: kube.items(CLAIMS) == [], 120)


def test_destroy_finishes(installed):
    installed.destroy()
    assert installed.resources() == []
