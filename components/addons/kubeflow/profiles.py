"""What each user gets: a namespace, a Profile, and the PodDefaults that lead to Pipelines and Ray."""

from collections.abc import Iterator, Mapping, Sequence

import pulumi

from ....config.addons.kubeflow import KubeflowSettings, User
from ....config.pools import Pool, gpu_quota
from ...helm.releases import Values
from ...kube import Object, manifest
from ..ray.access import PROFILE_LABEL
from .objects import encoded, keyed

RAY_LABEL = "gpuyard.io/ray"
PIPELINES_LABEL = "access-ml-pipeline"
# Pipelines puts this on every pod of a run.
STEP_LABEL = "pipelines.kubeflow.org/v2_component"
RAY_SECRET = "ray"

_TOKEN_FOLDER = "/var/run/secrets/kubeflow/pipelines"
_AGGREGATE = "rbac.authorization.kubeflow.org/aggregate-to-kubeflow-"

RayEnv = Mapping[str, pulumi.Input[str]]


def ticked_labels(settings: KubeflowSettings, ray_env: RayEnv) -> list[str]:
    return [*([PIPELINES_LABEL] if settings.has("pipelines") else []), *([RAY_LABEL] if ray_env else [])]


def user_values(
    settings: KubeflowSettings, email: str, user: User, ray_env: RayEnv, pools: Sequence[Pool] = ()
) -> Values:
    """The Helm values of one user's release. `ray_env` is empty when there is no Ray."""
    values: Values = {
        "keepData": not settings.delete_data,
        "data": keyed(_namespace(email, user), _profile(email, user, pools)),
    }
    if objects := keyed(*pod_defaults(settings, user.profile, ray_env)):
        values["objects"] = objects
    return values


def _namespace(email: str, user: User) -> Object:
    """The controller accepts a namespace that names its owner, and then never makes it the Profile's own."""
    labels = {**PROFILE_LABEL, "istio-injection": "enabled", "pod-security.kubernetes.io/enforce": "baseline"}
    return manifest(
        "v1", "Namespace", user.profile, metadata={"labels": labels, "annotations": {"owner": email}}
    )


def _profile(email: str, user: User, pools: Sequence[Pool]) -> Object:
    spec: Object = {"owner": {"kind": "User", "name": email}}
    if user.gpus is not None:
        spec["resourceQuotaSpec"] = {"hard": gpu_quota(user.gpus, pools)}
    return manifest("kubeflow.org/v1", "Profile", user.profile, spec=spec)


def pod_defaults(
    settings: KubeflowSettings, namespace: str, ray_env: RayEnv, secret: str = RAY_SECRET
) -> Iterator[Object]:
    def pod_default(name: str, label: str, description: str, effect: Object) -> Object:
        # The notebook form fails on any PodDefault that has no `matchLabels`.
        spec = {"desc": description, "selector": {"matchLabels": {label: "true"}}, **effect}
        return manifest("kubeflow.org/v1alpha1", "PodDefault", name, namespace, spec=spec)

    if settings.has("pipelines"):
        yield pod_default("pipelines", PIPELINES_LABEL, "Call Kubeflow Pipelines", _pipelines_token())
    if not ray_env:
        return
    yield manifest("v1", "Secret", secret, namespace, data=encoded(ray_env))
    # With `env`, the webhook would refuse a pod that sets one of the variables itself.
    effect = {"envFrom": [{"secretRef": {"name": secret}}]}
    yield pod_default("ray", RAY_LABEL, "Use the Ray cluster", effect)
    if settings.has("pipelines"):
        yield pod_default("ray-in-pipelines", STEP_LABEL, "Ray in pipeline steps (needs no tick)", effect)


def _pipelines_token() -> Object:
    token = {"audience": "pipelines.kubeflow.org", "expirationSeconds": 7200, "path": "token"}
    return {
        "env": [{"name": "KF_PIPELINES_SA_TOKEN_PATH", "value": f"{_TOKEN_FOLDER}/token"}],
        "volumeMounts": [{"name": "pipelines-token", "mountPath": _TOKEN_FOLDER, "readOnly": True}],
        "volumes": [{"name": "pipelines-token", "projected": {"sources": [{"serviceAccountToken": token}]}}],
    }


def ray_roles() -> Iterator[Object]:
    """Users may run Ray clusters and jobs of their own, in their own namespaces. Admins inherit `edit`."""
    reading = ["get", "list", "watch"]
    for level, verbs in (("view", reading), ("edit", [*reading, "create", "update", "patch", "delete"])):
        resources = ["rayclusters", "raycronjobs", "rayjobs", "rayservices"]
        yield manifest(
            "rbac.authorization.k8s.io/v1",
            "ClusterRole",
            f"kubeflow-ray-{level}",
            metadata={"labels": {f"{_AGGREGATE}{level}": "true"}},
            rules=[{"apiGroups": ["ray.io"], "resources": resources, "verbs": verbs}],
        )
