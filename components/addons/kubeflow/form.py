"""The form for a new notebook, from the stack's pools."""

from collections.abc import Callable, Sequence

from ....config.addons.kubeflow import NotebookSettings
from ....config.mig import RESOURCE_PREFIX
from ....config.pins.kubeflow import CPU_NOTEBOOKS, GPU_NOTEBOOKS
from ....config.pools import GPU_RESOURCE, Pool, Toleration, on_pools, tolerations
from ...helm.releases import Values
from ...kube import Object
from ..ray.sizing import RESERVED_CPUS, usable_gib
from ..ray.spec import off_the_gpus

# No pool can have this name.
AUTOMATIC = "gpuyard.automatic"
MOST_CPUS, MOST_GIB = 2, 8
UNKNOWN_CPUS, UNKNOWN_GIB = 1, 4
# A notebook's share of an untainted node, which runs Kubeflow itself as well.
OPEN_SHARE = 0.25

_GPU_TOLERATION = {"key": GPU_RESOURCE, "operator": "Exists", "effect": "NoSchedule"}


def form_settings(
    settings: NotebookSettings,
    pools: Sequence[Pool],
    ticked: Sequence[str],
    image: Callable[[str], str] = str,
) -> Values:
    """The form's fields. `ticked` are its PodDefaults' labels, and `image` replaces a stock image."""
    gpu_pools = [pool for pool in pools if pool.gpu]
    stock = (*GPU_NOTEBOOKS, *CPU_NOTEBOOKS) if gpu_pools else CPU_NOTEBOOKS
    images = list(dict.fromkeys((*settings.images, *map(image, stock))))
    cpus, gib = _suggested_size(pools)
    form: Values = {
        "image": {"value": images[0], "options": images},
        # A CPU limit would throttle the data loaders. The memory limit has to hold /dev/shm too.
        "cpu": {"value": f"{settings.cpus or cpus:g}", "limitFactor": "none", "readOnly": False},
        "memory": {"value": f"{settings.memory_gib or gib:g}Gi", "limitFactor": "2", "readOnly": False},
        "volume": {"requests": {"storage": f"{settings.volume_gib}Gi"}},
    }
    if settings.idle_minutes:
        form["stopIdle"] = {"name": "ENABLE_CULLING", "value": "true"}
        form["idleMinutes"] = {"name": "CULL_IDLE_TIME", "value": str(settings.idle_minutes)}
    if ticked:
        form["configurations"] = list(ticked)
    if gpu_pools:
        names = sorted({name for pool in gpu_pools if pool.gpu for name in pool.gpu.resources})
        vendors = [{"limitsKey": name, "uiName": _vendor_title(name)} for name in names]
        form |= {
            "gpus": {"value": {"num": "none", "vendor": names[0], "vendors": vendors}, "readOnly": False},
            "affinityConfig": _choice(_affinities(gpu_pools), "configKey"),
            "tolerationGroup": _choice(_toleration_groups(gpu_pools), "groupKey"),
        }
    return form


def _vendor_title(resource: str) -> str:
    return "NVIDIA" if resource == GPU_RESOURCE else f"NVIDIA MIG {resource.removeprefix(RESOURCE_PREFIX)}"


def _choice(options: list[Object], key: str) -> Object:
    return {"value": AUTOMATIC if options[0][key] == AUTOMATIC else "", "options": options, "readOnly": False}


def _title(pool: Pool) -> str:
    assert pool.gpu
    gpu = pool.gpu
    card = f"{gpu.count} x {gpu.model or 'GPU'}" + (f" {gpu.memory_gib:g} GiB" if gpu.memory_gib else "")
    sharing = [gpu.mig and f"MIG {gpu.mig}", gpu.time_slicing > 1 and f"shared by {gpu.time_slicing}"]
    return f"{pool.name} ({', '.join([card, *(words for words in sharing if words)])})"


def _affinities(gpu_pools: Sequence[Pool]) -> list[Object]:
    def option(key: str, title: str, affinity: Object) -> Object:
        return {"configKey": key, "displayName": title, "affinity": {"nodeAffinity": affinity}}

    return [
        option(AUTOMATIC, "Any node that fits", off_the_gpus(gpu_pools)),
        *(option(pool.name, _title(pool), on_pools([pool])) for pool in gpu_pools),
    ]


def _toleration_groups(gpu_pools: Sequence[Pool]) -> list[Object]:
    def option(key: str, title: str, tolerated: list[Toleration]) -> Object:
        return {"groupKey": key, "displayName": title, "tolerations": tolerated or [_GPU_TOLERATION]}

    automatic = tolerations(gpu_pools)
    if any(pool.max > pool.min for pool in gpu_pools):
        # A notebook without a GPU must not wake a GPU node. A cluster that adds nodes on demand gives this
        # toleration to every pod that asks for a GPU, by its ExtendedResourceToleration admission.
        automatic = [toleration for toleration in automatic if toleration["key"] != GPU_RESOURCE]
    groups = [option(pool.name, _title(pool), pool.tolerations) for pool in gpu_pools]
    return [option(AUTOMATIC, "Any GPU pool", automatic), *groups] if automatic else groups


def _suggested_size(pools: Sequence[Pool]) -> tuple[float, float]:
    """What fits on every node that a notebook may land on, with one notebook for each GPU."""
    cpus, gibs = [float(MOST_CPUS)], [float(MOST_GIB)]
    for pool in pools:
        if not (pool.gpu or pool.is_open):
            continue
        share = min(1 / pool.gpu.allocatable if pool.gpu else 1, OPEN_SHARE if pool.is_open else 1)
        cpus.append((pool.cpus - RESERVED_CPUS) * share if pool.cpus else UNKNOWN_CPUS)
        usable = usable_gib(pool)
        gibs.append(UNKNOWN_GIB if usable is None else usable * share)
    return max(int(min(cpus) * 10) / 10, 0.1), max(int(min(gibs) * 2) / 2, 0.5)
