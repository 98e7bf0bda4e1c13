"""Stacks with Kubeflow, and a stand-in for what its notebook form does with a user's choices."""

import base64
import json

from gpuyard.config.pins.kubeflow import ARGO, DISTRIBUTION, JOBSET

from . import paths

USERS = ["ml@example.com", {"email": "data@example.com", "gpus": 1}]
ML, DATA = "kubeflow-ml-example-com", "kubeflow-data-example-com"
POOLS = {
    "cpu": {"count": 1, "cpus": 8, "memoryGiB": 32},
    "l4": {"count": 1, "gpu": {"model": "l4"}},
    "a100": {"count": 1, "gpu": {"count": 2, "model": "a100"}, "taints": ["team=research:NoSchedule"]},
}


def stack(*, pools=POOLS, ray=True, cluster=None, **kubeflow):
    return {
        "cluster": cluster or {"target": "sandbox"},
        "pools": pools,
        "ray": {"enabled": ray},
        "kubeflow": {"enabled": True, "users": USERS, **kubeflow},
    }


def upstream_mirror():
    return paths.full_mirror("cert-manager-*", *(source.archive for source in (DISTRIBUTION, ARGO, JOBSET)))


def decoded(secret):
    return {
        key: base64.b64decode(text).decode(errors="replace") for key, text in secret.get("data", {}).items()
    }


def live_form(kube):
    maps = kube.items("/api/v1/namespaces/kubeflow/configmaps")
    (text,) = [m["data"]["spawner_ui_config.yaml"] for m in maps if "spawner_ui_config.yaml" in m["data"]]
    return json.loads(text)["spawnerFormDefaults"]


def notebook_pod(form, *, gpus=None, pool=None):
    """A stand-in for the Jupyter web app: the pod's spec, with whatever is not chosen left at its default."""

    def chosen(field, key):
        wanted = pool or form[field]["value"]
        return next((option for option in form[field]["options"] if option[key] == wanted), {})

    resources = {"requests": {"cpu": form["cpu"]["value"], "memory": form["memory"]["value"]}}
    if gpus:
        resources["limits"] = {form["gpus"]["value"]["vendor"]: str(gpus)}
    return {
        "containers": [{"name": "notebook", "image": form["image"]["value"], "resources": resources}],
        "affinity": chosen("affinityConfig", "configKey").get("affinity"),
        "tolerations": chosen("tolerationGroup", "groupKey").get("tolerations"),
    }


def user_release(namespace):
    return namespace.replace("kubeflow-", "kubeflow-user-", 1)
