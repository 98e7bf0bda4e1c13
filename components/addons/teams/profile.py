"""What makes a team's namespace one of Kubeflow's, with the members as its contributors."""

from collections.abc import Iterator

from ....config.addons.kubeflow import KubeflowSettings
from ....config.addons.teams import TeamSettings, namespace_of
from ...kube import Object, manifest
from ..kubeflow.objects import GATEWAY_NAMESPACE
from ..kubeflow.profiles import RayEnv, pod_defaults
from ..ray.access import PROFILE_LABEL
from .rights import GROUP_PREFIX, RBAC, account_name

PROFILE_LABELS = {**PROFILE_LABEL, "istio-injection": "enabled"}
# The Secret `ray` holds the token of the team's RayCluster.
RAY_CLIENT_SECRET = "ray-client"
_CALLERS = (
    f"cluster.local/ns/{GATEWAY_NAMESPACE}/sa/istio-ingressgateway-service-account",
    "cluster.local/ns/kubeflow/sa/ml-pipeline-ui",
)


def owner(name: str) -> str:
    """A name that nobody signs in with, as an owner can add contributors that the stack does not know."""
    return f"{GROUP_PREFIX}{name}:owner"


def profile_objects(
    settings: KubeflowSettings, name: str, team: TeamSettings, ray_env: RayEnv
) -> Iterator[Object]:
    namespace = namespace_of(name)
    yield manifest(
        "kubeflow.org/v1", "Profile", namespace, spec={"owner": {"kind": "User", "name": owner(name)}}
    )
    yield from pod_defaults(settings, namespace, ray_env, RAY_CLIENT_SECRET)
    logins = {login.lower(): login for login in settings.logins}
    for member in team.members:
        yield from _contributor(
            logins.get(member.lower(), member if settings.oidc else member.lower()), namespace
        )


def _contributor(login: str, namespace: str) -> Iterator[Object]:
    """One user's objects. The dashboard goes by the annotations, and fails on a binding of several."""
    name, metadata = f"kubeflow-{account_name(login)}", {"annotations": {"user": login, "role": "edit"}}
    yield manifest(
        f"{RBAC}/v1",
        "RoleBinding",
        name,
        namespace,
        metadata=metadata,
        roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "kubeflow-edit"},
        subjects=[{"apiGroup": RBAC, "kind": "User", "name": login}],
    )
    rule = {
        "from": [{"source": {"principals": list(_CALLERS)}}],
        "when": [{"key": "request.headers[kubeflow-userid]", "values": [login]}],
    }
    yield manifest(
        "security.istio.io/v1",
        "AuthorizationPolicy",
        name,
        namespace,
        metadata=metadata,
        spec={"rules": [rule]},
    )
