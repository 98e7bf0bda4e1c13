"""The table: which of upstream's folders make each release, what it waits for, and what is changed in it."""

from ....config.addons.kubeflow import KubeflowSettings
from ....config.pins.kubeflow import ARGO, ARGO_TAG, DISTRIBUTION, JOBSET, JOBSET_TAG
from ....config.pins.kubeflow_images import ISTIO_PROXY
from .builds import Build, Remote
from .chart import KEEP, Layer
from .patches import POD, POD_METADATA, put, restart_on_change, secret, slot


def _builds(*paths: str, remotes: tuple[Remote, ...] = ()) -> tuple[Build, ...]:
    return tuple(Build(DISTRIBUTION, path, remotes) for path in paths)


def _argo(kustomization: str, folder: str) -> Remote:
    file = f"applications/pipeline/upstream/third-party/argo/{kustomization}/kustomization.yaml"
    return Remote(file, f"https://github.com/{ARGO.repository}/{folder}?ref={ARGO_TAG}", ARGO, folder)


_OAUTH2_PROXY = _builds("common/oauth2-proxy/overlays/m2m-dex-only")
_PIPELINES = _builds(
    "applications/pipeline/overlays",
    remotes=(
        _argo("base", "manifests/base/workflow-controller"),
        _argo("installs/cluster", "manifests/base/crds/minimal"),
        _argo("installs/cluster", "manifests/cluster-install-no-crds/workflow-controller-rbac"),
    ),
)
_TRAINER = _builds(
    "applications/trainer/overlays",
    remotes=(
        Remote(
            "applications/trainer/upstream/third-party/jobset/kustomization.yaml",
            f"https://github.com/{JOBSET.repository}/releases/download/{JOBSET_TAG}/manifests.yaml",
            JOBSET,
            "config/default",
        ),
    ),
)

_CRDS, _CLAIMS = "CustomResourceDefinition/*", "PersistentVolumeClaim/*"
_RUNTIMES, _TOKEN_CHECK = "ClusterTrainingRuntime/*", "RequestAuthentication/dex-jwt"
_CNI, _DEX, _PROXY = "DaemonSet/istio-cni-node", "ConfigMap/dex", "Deployment/oauth2-proxy"
_FORM, _LINKS = "ConfigMap/jupyter-web-app-config-*", "ConfigMap/dashboard-config"
_INJECTOR = "ConfigMap/istio-sidecar-injector"
_NOTEBOOK_CONTROLLER = "Deployment/notebook-controller-deployment"
_MANAGER_ENV = (*POD, "containers", "manager", "env")
_DEX_CONFIG = ("data", "config.yaml")
_FORM_FIELDS = ("data", "spawner_ui_config.yaml", "spawnerFormDefaults")
_RUNTIME_PODS = ("spec", "template", "spec", "replicatedJobs", "*", "template", *POD_METADATA)
_MYSQL_PASSWORD = {
    "name": "MYSQL_ROOT_PASSWORD",
    "valueFrom": {"secretKeyRef": {"name": "mysql-secret", "key": "password"}},
}
_DEX_INSIDE = "http://dex.auth.svc.cluster.local:5556/dex"

# A layer comes after those that it waits for. cert-manager itself comes from its published chart.
LAYERS = (
    Layer(
        "namespaces",
        ("dashboard", "trainer"),
        _builds("common/kubeflow-namespace/base"),
        # Upstream selects by a label that only Istio adds, so without Istio the webhook would be shut off.
        patches=(
            put(
                "NetworkPolicy/trainer-webhook",
                ("spec", "podSelector", "matchLabels"),
                {"app.kubernetes.io/name": "trainer"},
            ),
        ),
        data=("Namespace/kubeflow",),
        namespaces=("kubeflow", "kubeflow-system"),
    ),
    Layer("roles", ("dashboard",), _builds("common/kubeflow-roles/base")),
    Layer(
        "istio-base",
        ("dashboard",),
        _builds("common/istio/istio-crds/base", "common/istio/istio-namespace/base"),
        namespaces=("istio-system",),
    ),
    # Every layer with pods waits for this one: a pod made earlier gets no sidecar, and so no access policy.
    Layer(
        "istio",
        ("dashboard",),
        _builds("common/istio/istio-install/overlays/oauth2-proxy"),
        after=("namespaces", "istio-base"),
        patches=(
            slot(_CNI, (*POD, "volumes", "cni-bin-dir", "hostPath", "path"), "cniBinDir"),
            slot(_CNI, (*POD, "volumes", "cni-net-dir", "hostPath", "path"), "cniConfDir"),
            # The injector would put the name together from three parts, where no override could find it.
            *(
                put(_INJECTOR, ("data", "values", "global", part, "image"), ISTIO_PROXY)
                for part in ("proxy", "proxy_init")
            ),
        ),
    ),
    Layer(
        "dex",
        ("dashboard",),
        _builds("common/dex/overlays/oauth2-proxy"),
        after=("istio",),
        patches=(
            secret("dex-oidc-client", "client"),
            secret("dex-passwords", "credentials"),
            slot(_DEX, (*_DEX_CONFIG, "issuer"), "issuer"),
            slot(_DEX, (*_DEX_CONFIG, "enablePasswordDB"), "passwordSignIn"),
            slot(_DEX, (*_DEX_CONFIG, "staticPasswords"), "users", []),
            slot(_DEX, (*_DEX_CONFIG, "connectors"), "connectors", [], creates=1),
            put(_DEX, (*_DEX_CONFIG, "logger", "level"), "info"),
            restart_on_change("dex"),
        ),
        namespaces=("auth",),
    ),
    Layer(
        "oauth2-proxy",
        ("dashboard",),
        _OAUTH2_PROXY,
        after=("istio",),
        without=(_TOKEN_CHECK,),
        patches=(
            secret("oauth2-proxy-*", "client"),
            slot("ConfigMap/oauth2-proxy-parameters-*", ("data", "FORCE_HTTPS"), "secureCookie"),
            # Its config file is TOML, and the environment overrides it.
            slot(
                _PROXY,
                (*POD, "containers", "oauth2-proxy", "env", "OAUTH2_PROXY_OIDC_ISSUER_URL", "value"),
                "issuer",
                _DEX_INSIDE,
                creates=2,
            ),
            restart_on_change("oauth2-proxy"),
        ),
        namespaces=("oauth2-proxy",),
    ),
    # No page is served until its Gateway exists, so only this layer has to wait for the login. istiod
    # fetches Dex's keys as soon as it sees the token check.
    Layer(
        "gateway",
        ("dashboard",),
        (*_builds("common/istio/kubeflow-istio-resources/base"), *_OAUTH2_PROXY),
        after=("dex", "oauth2-proxy", "cert-manager"),
        only=("Gateway/*", "ClusterRole/*", _TOKEN_CHECK),
        patches=(
            slot("Gateway/kubeflow-gateway", ("spec", "servers"), "servers"),
            slot(_TOKEN_CHECK, ("spec", "jwtRules", "*", "issuer"), "issuer"),
            put(_TOKEN_CHECK, ("spec", "jwtRules", "*", "jwksUri"), f"{_DEX_INSIDE}/keys", creates=1),
        ),
    ),
    Layer(
        "dashboard",
        ("dashboard",),
        _builds("applications/dashboard/overlays/istio"),
        after=("istio", "roles", "cert-manager"),
        patches=(
            slot(_LINKS, ("data", "links", "menuLinks"), "menuLinks", []),
            slot(_LINKS, ("data", "links", "quickLinks"), "quickLinks", []),
        ),
    ),
    Layer(
        "notebooks",
        ("notebooks",),
        _builds("applications/notebooks-v1/overlays/istio"),
        after=("istio", "cert-manager"),
        patches=(
            *(
                slot(_FORM, (*_FORM_FIELDS, field), field)
                for field in ("image", "cpu", "memory", "gpus", "affinityConfig", "tolerationGroup")
            ),
            slot(_FORM, (*_FORM_FIELDS, "configurations", "value"), "configurations"),
            slot(_FORM, (*_FORM_FIELDS, "workspaceVolume", "value", "newPvc", "spec", "resources"), "volume"),
            slot(_NOTEBOOK_CONTROLLER, (*_MANAGER_ENV, "ENABLE_CULLING"), "stopIdle"),
            slot(_NOTEBOOK_CONTROLLER, (*_MANAGER_ENV, "CULL_IDLE_TIME"), "idleMinutes"),
            restart_on_change("jupyter-web-app-deployment"),
            restart_on_change("tensorboard-controller-deployment"),
        ),
    ),
    # An API server takes CRDs in turn, and every layer with pods waits for Istio's.
    Layer("pipelines-crds", ("pipelines",), _PIPELINES, after=("istio-base",), only=(_CRDS,)),
    Layer(
        "pipelines",
        ("pipelines",),
        _PIPELINES,
        after=("pipelines-crds", "istio", "cert-manager", "storage"),
        without=(_CRDS,),
        patches=(
            secret("mysql-secret", "database"),
            secret("mlpipeline-minio-artifact", "objectStore"),
            # Upstream's MySQL has no password at all, and only its clients read the Secret.
            put(
                "Deployment/mysql",
                (*POD, "containers", "mysql", "env", "MYSQL_ALLOW_EMPTY_PASSWORD"),
                _MYSQL_PASSWORD,
            ),
            restart_on_change("cache-server"),
        ),
        data=(_CLAIMS, "Secret/*"),
    ),
    Layer("trainer-crds", ("trainer",), _TRAINER, after=("istio-base",), only=(_CRDS,)),
    # Katib's controller looks for TrainJob's CRD once, as it starts.
    Layer(
        "katib",
        ("katib",),
        _builds("applications/katib/upstream/installs/katib-with-kubeflow"),
        after=("trainer-crds", "istio", "cert-manager", "storage"),
        patches=(
            slot(
                "Deployment/katib-controller",
                (*POD_METADATA, "annotations", "gpuyard.io/trainer"),
                "trainer",
                "absent",
                creates=2,
            ),
            secret("katib-mysql-secrets", "database"),
            put(
                "Deployment/katib-mysql",
                (*POD, "containers", "katib-mysql", "env", "MYSQL_ALLOW_EMPTY_PASSWORD", "value"),
                "",
            ),
        ),
        data=(_CLAIMS, "Secret/*"),
    ),
    Layer(
        "trainer",
        ("trainer",),
        _TRAINER,
        after=("trainer-crds", "namespaces", "istio"),
        without=(_CRDS, _RUNTIMES),
    ),
    Layer(
        "trainer-runtimes",
        ("trainer",),
        _TRAINER,
        after=("trainer",),
        only=(_RUNTIMES,),
        patches=(
            # A job's nodes talk to each other on ports that no Service names, which a sidecar would refuse.
            put(_RUNTIMES, (*_RUNTIME_PODS, "labels", "sidecar.istio.io/inject"), "false", creates=3),
            # A runtime cannot be deleted while any TrainJob names it, and Helm would wait for that.
            *(put(_RUNTIMES, ("metadata", "annotations", k), v, creates=2) for k, v in KEEP.items()),
        ),
    ),
)

# One release of this for each user. The pod webhooks of these layers fail closed in a user's namespace.
USER = Layer("user", ("dashboard",), after=("dashboard", "pipelines", "katib"))


def layers_for(settings: KubeflowSettings) -> list[Layer]:
    return [layer for layer in LAYERS if any(map(settings.has, layer.needed_by))]
