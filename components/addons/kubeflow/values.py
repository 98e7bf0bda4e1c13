"""What the stack sets in each layer."""

from collections.abc import Callable, Mapping

import pulumi

from ....config import Stack
from ....config.pins.kubeflow_images import BY_LAYER
from ...cluster import Cluster
from ...helm.releases import Values
from ..volumes.objects import mounted
from . import login, volumes
from .form import form_settings
from .gpu_pods import runtime_class_policy, torch_runtimes
from .menu import menu_settings
from .objects import encoded, keyed
from .profiles import RayEnv, ray_roles, ticked_labels


def layer_values(
    stack: Stack,
    cluster: Cluster,
    secret: Callable[[str], pulumi.Input[str]],
    hashes: Mapping[str, pulumi.Input[str]],
    ray_env: RayEnv,
) -> dict[str, Values]:
    """The values by layer. `secret` generates a secret of that name, and `hashes` are of users' passwords."""
    settings = stack.kubeflow
    runtime_class = cluster.gpu.runtime_class if cluster.gpu_pools else None
    ticked = [*ticked_labels(settings, ray_env), *([volumes.LABEL] if stack.volumes else [])]
    runtimes = list(torch_runtimes(cluster.gpu_pools, runtime_class, settings.image))
    values: dict[str, Values] = {
        "roles": {"objects": keyed(*ray_roles()) if ray_env else {}},
        "istio": {"settings": {"cniBinDir": cluster.cni.bin_dir, "cniConfDir": cluster.cni.conf_dir}},
        "gateway": login.gateway_values(settings),
        "dashboard": {
            "settings": menu_settings(settings),
            "whereServed": keyed(*runtime_class_policy(runtime_class)) if runtime_class else {},
            "kubernetes": runtime_class and cluster.version,
        },
        "notebooks": {"settings": form_settings(settings.notebooks, cluster.pools, ticked, settings.image)},
        "trainer-runtimes": {"objects": keyed(*mounted(runtimes, volumes.in_runtimes(stack)))},
    }
    if settings.has("dashboard"):
        client_secret = secret("client")
        values["dex"] = login.dex_values(settings, client_secret, hashes)
        values["oauth2-proxy"] = login.proxy_values(settings, client_secret, secret("cookie"))
    if settings.has("pipelines"):
        database = {"username": "root", "password": secret("pipelines-database")}
        store = {"accesskey": secret("store-access-key"), "secretkey": secret("store-secret-key")}
        values["pipelines"] = {"settings": {"database": encoded(database), "objectStore": encoded(store)}}
    if settings.has("katib"):
        values["katib"] = {
            "settings": {"database": encoded({"MYSQL_ROOT_PASSWORD": secret("katib-database")})}
        }
        if settings.has("trainer"):
            values["katib"]["settings"]["trainer"] = "installed"
    for layer, stock in BY_LAYER.items():
        replaced = {name: settings.image(name) for name in stock if settings.image(name) != name}
        values.setdefault(layer, {})["images"] = replaced
    return {layer: {key: part for key, part in parts.items() if part} for layer, parts in values.items()}
