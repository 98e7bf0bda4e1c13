"""Who may reach the RayCluster, and what they need to know. Whoever reaches it can run code on it."""

from typing import TypeVar

from ....config import Stack
from ....config.addons.ray import RaySettings
from ...kube import Object
from .spec import DASHBOARD_PORT, HEAD_PORTS, HEAD_SERVICE, NAME, NAMESPACE

Token = TypeVar("Token")

OPERATOR_NAMESPACE = "kuberay"
MONITORING_NAMESPACE = "monitoring"
# On the namespace of each of Kubeflow's users.
PROFILE_LABEL = {"app.kubernetes.io/part-of": "kubeflow-profile"}
CLIENT_PORTS = (DASHBOARD_PORT, HEAD_PORTS["client"])
# Those of every node, of the autoscaler and of the dashboard.
METRICS_PORTS = (HEAD_PORTS["metrics"], 44217, 44227)


def client_env(settings: RaySettings, token: Token, namespace: str = NAMESPACE) -> dict[str, str | Token]:
    """The variables with which neither `ray.init()` nor the Jobs API's client needs an argument."""
    host = f"{HEAD_SERVICE}.{namespace}.svc"
    return {
        "RAY_ADDRESS": f"ray://{host}:{HEAD_PORTS['client']}",
        "RAY_API_SERVER_ADDRESS": f"http://{host}:{DASHBOARD_PORT}",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": token,
        "RAY_VERSION": settings.ray_version.removeprefix("v"),
    }


def network_policy_spec(stack: Stack, own_namespace: str | None = None) -> Object:
    """The policy of the shared cluster, or of one that serves its `own_namespace` alone."""
    clients = [_namespace(name) for name in sorted(set(stack.ray.allow_namespaces))]
    if stack.kubeflow.has("dashboard"):
        clients.append({"namespaceSelector": {"matchLabels": PROFILE_LABEL}})
    rules: list[Object] = [
        {"from": [_namespace(own_namespace or NAMESPACE), _namespace(OPERATOR_NAMESPACE)]},
        {"from": [_namespace(MONITORING_NAMESPACE)], "ports": _ports(METRICS_PORTS)},
    ]
    # A rule with an empty `from` would admit everyone.
    if clients and not own_namespace:
        rules.append({"from": clients, "ports": _ports(CLIENT_PORTS)})
    selector = {"matchLabels": {"ray.io/cluster": NAME}}
    return {"podSelector": selector, "policyTypes": ["Ingress"], "ingress": rules}


def _namespace(name: str) -> Object:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


def _ports(numbers: tuple[int, ...]) -> list[Object]:
    return [{"port": number, "protocol": "TCP"} for number in numbers]
