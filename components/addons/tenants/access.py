"""Wait for a tenant to start, and make the one file that its users need."""

from __future__ import annotations

from base64 import b64decode

import pulumi
import yaml
from pulumi import dynamic

from ....config.addons.tenants import TenantSettings
from ....config.problems import Failure
from ...dynamic import Props, Step
from ...health.causes import last_warning, likely_cause, pod_symptom
from ...kube import Kube, Object, is_true, wait_for
from ...kube.kubeconfigs import Kubeconfig, one_context
from .home import namespace_of

API_PORT = 8443
# The host's account that can do nothing but forward a port to the tenant, and its Secret.
TUNNEL = "gpuyard-tunnel"
VCLUSTERS = "/apis/infrastructure.cluster.x-k8s.io/v1alpha1/namespaces/{namespace}/vclusters/{name}"


def pod_of(tenant: str) -> str:
    return f"{tenant}-0"


def tunnel_rules(tenant: str) -> list[Props]:
    only = {"apiGroups": [""], "resourceNames": [pod_of(tenant)]}
    return [
        {**only, "resources": ["pods"], "verbs": ["get"]},
        {**only, "resources": ["pods/portforward"], "verbs": ["get", "create"]},
    ]


def tunnel_command(tenant: str, port: int) -> str:
    return (
        f"kubectl --kubeconfig {tenant}.kubeconfig --context {TUNNEL} "
        f"port-forward pod/{pod_of(tenant)} {port}:{API_PORT}"
    )


def in_background(tunnel: str) -> str:
    """Shell that keeps a tunnel open. kubectl ends it when one connection is reset, as after an `exec`."""
    lost = "tee -a /dev/stderr | grep 'lost connection to pod' > /dev/null"
    return f"(while {tunnel} 2>&1 > /dev/null | {lost}; do :; done > /dev/null &)"


def tenant_config(kube: Kube, tenant: str, server: str) -> Props | None:
    """The kubeconfig that the running vCluster has written, under the tenant's name and at `server`."""
    text = _secret_value(kube, tenant, f"vc-{tenant}", "config")
    if not text:
        return None
    written = yaml.safe_load(Kubeconfig.load(text).only(None))
    cluster = written["clusters"][0]["cluster"] | {"server": server}
    return one_context(tenant, cluster, written["users"][0]["user"])


class TenantAccessStep(Step):
    inputs = ("kubeconfig", "tenant", "via", "server", "tunnel", "afterChange")

    def apply(self, inputs: Props, previous: Props | None) -> Props:

        kube = Kube(inputs["kubeconfig"])
        text = wait_for(lambda: None if _holdup(kube, inputs) else _file(kube, inputs), inputs["seconds"], 1)
        if not text:
            cause = likely_cause(_holdup(kube, inputs) or "It has written no kubeconfig")
            logs = f"kubectl -n {namespace_of(inputs['tenant'])} logs {pod_of(inputs['tenant'])}"
            raise Failure(f"Tenant {inputs['tenant']} did not start. {cause} See `{logs}`.")
        return {"tenantKubeconfig": text}

    def drifted(self, state: Props) -> bool:
        """vCluster renews its client certificate by itself."""
        try:
            return _file(Kube(state["kubeconfig"], timeout=15), state) not in (
                None,
                state["tenantKubeconfig"],
            )
        except Failure:
            return False


class TenantAccess(dynamic.Resource, module="gpuyard", name="TenantAccess"):
    tenantKubeconfig: pulumi.Output[str]

    def __init__(
        self,
        name: str,
        kubeconfig: pulumi.Input[str],
        tenant: str,
        settings: TenantSettings,
        after_change: object,
        opts: pulumi.ResourceOptions,
    ) -> None:
        props = {
            "kubeconfig": pulumi.Output.secret(kubeconfig),
            "tenant": tenant,
            "via": settings.via,
            "server": settings.server or f"https://127.0.0.1:{settings.tunnel_port(tenant)}",
            "tunnel": settings.server is None,
            "seconds": settings.timeout_seconds,
            "afterChange": after_change,
            "tenantKubeconfig": None,
        }
        opts = opts.merge(pulumi.ResourceOptions(additional_secret_outputs=["tenantKubeconfig"]))
        super().__init__(TenantAccessStep(), name, props, opts)


def _secret_value(kube: Kube, tenant: str, name: str, key: str) -> str:
    secret = kube.get(f"/api/v1/namespaces/{namespace_of(tenant)}/secrets/{name}") or {}
    return b64decode(secret.get("data", {}).get(key, "")).decode()


def _file(kube: Kube, props: Props) -> str | None:
    tenant = props["tenant"]
    config = tenant_config(kube, tenant, props["server"])
    if config and props["tunnel"]:
        if not (token := _secret_value(kube, tenant, TUNNEL, "token")):
            return None
        host = yaml.safe_load(Kubeconfig.load(props["kubeconfig"]).only(None))["clusters"][0]["cluster"]
        context = {"cluster": TUNNEL, "user": TUNNEL, "namespace": namespace_of(tenant)}
        config["clusters"].append({"name": TUNNEL, "cluster": host})
        config["users"].append({"name": TUNNEL, "user": {"token": token}})
        config["contexts"].append({"name": TUNNEL, "context": context})
    return yaml.safe_dump(config) if config else None


def _holdup(kube: Kube, props: Props) -> str | None:
    """Why the tenant is not up yet."""
    tenant, namespace = props["tenant"], namespace_of(props["tenant"])
    if props["via"] == "cluster-api":
        vcluster = kube.request("GET", VCLUSTERS.format(namespace=namespace, name=tenant))
        if reason := _provider_holdup(vcluster):
            return reason

    def events(name: str) -> list[Object]:
        path = f"/api/v1/namespaces/{namespace}/events"
        return kube.items(path, fieldSelector=f"involvedObject.name={name}")

    pod = kube.get(f"/api/v1/namespaces/{namespace}/pods/{pod_of(tenant)}")
    if pod is None:
        return last_warning(events(tenant)) or "It has no pod"
    if is_true(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]:
        return None
    return pod_symptom(pod, events(pod_of(tenant)))


def _provider_holdup(vcluster: Object) -> str | None:
    status = vcluster.get("status", {})
    if status.get("phase") == "Failed":
        return f"Cluster API's provider says: {status.get('message')}"
    if status.get("observedGeneration") != vcluster["metadata"]["generation"]:
        return "Cluster API's provider has not acted on its VCluster. Run `kubectl get providers -A`"
    return None
