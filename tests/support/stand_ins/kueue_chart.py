"""A stand-in for Kueue's chart: its real CRDs and values, and the few objects that its controller needs."""

import json
import shutil

import yaml

from gpuyard.config.pins.charts import KUEUE

SERVICE = {"name": "kueue-webhook-service", "namespace": "kueue-system"}
NAME = "kueue-controller-manager"
_SELECTOR = (
    "{{ toJson (fromYaml .Values.managerConfig.controllerManagerConfigYaml).managedJobsNamespaceSelector }}"
)
_CONVERTED = ("clusterqueues", "cohorts", "localqueues", "multikueueclusters", "workloads")
_OWN = ("kueue.x-k8s.io", "v1beta2")
_KINDS = {
    ("", "v1"): ["pod"],
    ("batch", "v1"): ["job"],
    ("ray.io", "v1"): ["raycluster", "rayjob"],
    _OWN: ["clusterqueue", "resourceflavor", "workload"],
}


def add_templates(mirror):
    """Make the folder that `build_data_mirror` wrote for Kueue install them."""
    chart = mirror / f"{KUEUE.name}-{KUEUE.version}"
    for folder in ("templates", "files"):
        (chart / folder).mkdir()
    for file in (chart / "crds").iterdir():
        crd = yaml.load(file.read_bytes(), yaml.CSafeLoader)
        # Kueue does not start until it has put its CA there.
        if crd["spec"]["names"]["plural"] in _CONVERTED:
            webhook = {
                "clientConfig": {"service": SERVICE | {"path": "/convert"}},
                "conversionReviewVersions": ["v1"],
            }
            crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        (chart / "files" / file.name).write_text(json.dumps(crd))
    (chart / "crds").chmod(0o755)
    shutil.rmtree(chart / "crds")
    text = "\n---\n".join(map(json.dumps, _objects())).replace('"@selector@"', _SELECTOR)
    text = text.replace('"@config@"', "{{ toJson .Values.managerConfig.controllerManagerConfigYaml }}")
    crds = '{{ range $path, $_ := .Files.Glob "files/*" }}\n---\n{{ $.Files.Get $path }}\n{{ end }}'
    (chart / "templates/all.yaml").write_text(f"{text}\n{crds}\n")


def _objects():
    def made(api_version, kind, name, **body):
        return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **body}

    labels = {"control-plane": "controller-manager"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "manager", "image": "kueue"}]}}
    rbac, hooks = "rbac.authorization.k8s.io", "admissionregistration.k8s.io/v1"
    return [
        made("v1", "ConfigMap", "kueue-manager-config", data={"controller_manager_config.yaml": "@config@"}),
        made("v1", "Secret", "kueue-webhook-server-cert"),
        made("v1", "Service", SERVICE["name"], spec={"selector": labels, "ports": [{"port": 443}]}),
        made("v1", "ServiceAccount", NAME),
        made(
            f"{rbac}/v1",
            "ClusterRoleBinding",
            NAME,
            roleRef={"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
            subjects=[{"kind": "ServiceAccount", "name": NAME, "namespace": SERVICE["namespace"]}],
        ),
        made("apps/v1", "Deployment", NAME, spec={"selector": {"matchLabels": labels}, "template": pod}),
        made(
            hooks,
            "MutatingWebhookConfiguration",
            "kueue-mutating-webhook-configuration",
            webhooks=_webhooks("mutate", ["CREATE"]),
        ),
        made(
            hooks,
            "ValidatingWebhookConfiguration",
            "kueue-validating-webhook-configuration",
            webhooks=_webhooks("validate", ["CREATE", "UPDATE"]),
        ),
    ]


def _webhooks(verb, operations):
    return [
        {
            "name": f"{verb[0]}{kind}.kb.io",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "timeoutSeconds": 30,
            "clientConfig": {
                "service": SERVICE | {"path": f"/{verb}-{group.replace('.', '-')}-{version}-{kind}"}
            },
            "namespaceSelector": {} if (group, version) == _OWN else "@selector@",
            "rules": [
                {
                    "apiGroups": [group],
                    "apiVersions": [version],
                    "operations": operations,
                    "resources": [f"{kind}s"],
                }
            ],
        }
        for (group, version), kinds in _KINDS.items()
        for kind in kinds
    ]
