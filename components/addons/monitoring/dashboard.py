"""The GPU dashboard, over the series that rules.yaml records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...kube import Object

DASHBOARD_FILE = "gpuyard-gpus.json"
GRID_WIDTH = 24

_SOURCE = {"type": "prometheus", "uid": "${source}"}
_POOLS = '{pool=~"$pool"}'
_PODS = '{pool=~"$pool", namespace=~"$namespace"}'
_WAITING = (
    'group by (namespace, pod) (kube_pod_container_resource_requests{resource=~"nvidia_com_(gpu|mig_.+)", '
    'node="", namespace=~"$namespace"} > 0) '
    'and on (namespace, pod) kube_pod_status_phase{phase="Pending"} == 1'
)


@dataclass(frozen=True)
class Panel:
    title: str
    # Each query by its legend.
    queries: dict[str, str]
    about: str = ""
    unit: str = "none"
    kind: str = "timeseries"


def gpu_dashboard(idle_percent: float, *, ray: bool) -> Object:
    idle = f"Idle means below {idle_percent:g}% use for the last five minutes."
    rows = {
        "Now": _totals(idle),
        "By pool": _by_pool(idle),
        "By namespace": _by_namespace(idle),
        "Each GPU": _each_gpu(),
        **({"Ray": _ray()} if ray else {}),
    }
    variables = [_variable("pool", "gpuyard:pool_nodes:max"), _variable("namespace", "gpuyard:pod_gpus:held")]
    return dashboard("gpus", "GPUs", rows, variables)


def dashboard(
    key: str, title: str, rows: dict[str, list[Panel]], variables: Sequence[Object] = (), since: str = "6h"
) -> Object:
    """A Grafana dashboard with a row of panels under each heading."""
    source = {"name": "source", "type": "datasource", "query": "prometheus", "hide": 2}
    return {
        "uid": f"gpuyard-{key}",
        "title": title,
        "tags": ["gpuyard"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "1m",
        "time": {"from": f"now-{since}", "to": "now"},
        "templating": {"list": [source, *variables]},
        "panels": [{"id": number, **panel} for number, panel in enumerate(_lay_out(rows), 1)],
    }


def _totals(idle: str) -> list[Panel]:
    def total(title: str, query: str, about: str) -> Panel:
        return Panel(title, {title: f"{query} or vector(0)"}, about, kind="stat")

    return [
        total("GPUs", f"sum(gpuyard:node_gpus:healthy{_POOLS})", "Healthy cards and MIG instances."),
        total("Held", f"sum(gpuyard:pod_gpus:held{_PODS})", "GPUs that pods hold. A slice is a fraction."),
        total("Idle", f"sum(gpuyard:gpu_idle:bool{_POOLS})", f"Held or not. {idle}"),
        total("Held and idle", f"sum(gpuyard:pod_gpus:idle{_PODS})", idle),
        total("Pods waiting", f"count({_WAITING})", "Pods that ask for a GPU and have no node, in any pool."),
        total("Alerts", f'count(ALERTS{{source="gpuyard", alertstate="firing", {_POOLS[1:]})', "Now firing."),
    ]


def _by_pool(idle: str) -> list[Panel]:
    def each(query: str) -> str:
        """A pool with no node shows as zero."""
        return f"{query} or gpuyard:pool_nodes:max{_POOLS} * 0"

    def summed(series: str) -> str:
        return f"sum by (pool) (gpuyard:{series}{_POOLS})"

    memory = f"{summed('gpu_memory_used:bytes')} / {summed('gpu_memory:bytes')}"
    use = f"avg by (pool) (gpuyard:gpu_use:ratio{_POOLS})"
    counts = {
        "{{pool}}": each(summed("node_gpus:healthy")),
        "{{pool}} held": each(summed("pod_gpus:held")),
    }
    nodes = {
        "{{pool}}": each(summed("node_ready:info")),
        "{{pool}} max": f"gpuyard:pool_nodes:max{_POOLS}",
    }
    gap = "A gap means that the pool had no GPU reporting."
    return [
        Panel("Use by pool", {"{{pool}}": use}, gap, "percentunit"),
        Panel("Memory by pool", {"{{pool}}": memory}, gap, "percentunit"),
        Panel("Idle GPUs by pool", {"{{pool}}": each(summed("gpu_idle:bool"))}, f"Held or not. {idle}"),
        Panel("GPUs by pool", counts),
        Panel("Ready nodes by pool", nodes),
    ]


def _by_namespace(idle: str) -> list[Panel]:
    def summed(series: str) -> dict[str, str]:
        return {"{{namespace}}": f"sum by (namespace) (gpuyard:{series}{_PODS})"}

    held = f"gpuyard:pod_gpus:held{_PODS}"
    use = (
        f"sum by (namespace) (gpuyard:pod_gpu_use:ratio * {held}) "
        f"/ sum by (namespace) ({held} and gpuyard:pod_gpu_use:ratio)"
    )
    shared = "A pod on a time-sliced node shows the use of the node's cards, its neighbours' included."
    apart = "Time-sliced GPUs are left out: their memory cannot be told apart by pod."
    idlers = f"sum by (namespace, pod, pool, node) (gpuyard:pod_gpus:idle{_PODS}) > 0"
    return [
        Panel("Use by namespace", {"{{namespace}}": use}, shared, "percentunit"),
        Panel("Memory by namespace", summed("pod_gpu_memory_used:bytes"), apart, "bytes"),
        Panel("Idle GPUs by namespace", summed("pod_gpus:idle"), idle),
        Panel("GPUs held by namespace", summed("pod_gpus:held")),
        Panel("Pods that hold idle GPUs", {"": idlers}, idle, kind="table"),
    ]


def _each_gpu() -> list[Panel]:
    def of_card(metric: str) -> dict[str, str]:
        query = f"max by (node, gpu) ({metric}) and on (node) gpuyard:node_pool:info{_POOLS}"
        return {"{{node}} {{gpu}}": query}

    name = "{{node}} {{gpu}} {{GPU_I_ID}}"
    return [
        Panel("Use", {name: f"gpuyard:gpu_use:ratio{_POOLS}"}, unit="percentunit"),
        Panel("Memory", {name: f"gpuyard:gpu_memory_used:bytes{_POOLS}"}, unit="bytes"),
        Panel("Temperature", of_card("DCGM_FI_DEV_GPU_TEMP"), unit="celsius"),
        Panel("Power", of_card("DCGM_FI_DEV_POWER_USAGE"), unit="watt"),
    ]


def _ray() -> list[Panel]:
    about = "What Ray's workers offer, and how much of it tasks and actors have claimed."
    return [
        Panel(f"Ray's {name}s", {"{{State}}": f'sum by (State) (ray_resources{{Name="{name}"}})'}, about)
        for name in ("GPU", "CPU")
    ]


def _variable(label: str, series: str) -> Object:
    return {
        "name": label,
        "label": label.title(),
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({series}, {label})",
        # Read again whenever the time range changes.
        "refresh": 2,
        "sort": 1,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def _lay_out(rows: dict[str, list[Panel]]) -> Iterator[Object]:
    top = 0
    for title, panels in rows.items():
        yield {"type": "row", "title": title, "gridPos": {"x": 0, "y": top, "w": GRID_WIDTH, "h": 1}}
        top += 1
        across, height = (6, 4) if panels[0].kind == "stat" else (3 if len(panels) % 2 else 2, 8)
        for start in range(0, len(panels), across):
            line = panels[start : start + across]
            width = GRID_WIDTH // len(line)
            for index, panel in enumerate(line):
                yield _panel(panel) | {"gridPos": {"x": index * width, "y": top, "w": width, "h": height}}
            top += height


def _panel(panel: Panel) -> Object:
    over_time = panel.kind == "timeseries"
    targets = [
        {"refId": ref, "expr": query, "legendFormat": legend, "range": over_time, "instant": not over_time}
        for ref, (legend, query) in zip("AB", panel.queries.items(), strict=False)
    ]
    defaults: Object = {"unit": panel.unit, "min": 0, **({"max": 1} if panel.unit == "percentunit" else {})}
    made: Object = {
        "type": panel.kind,
        "title": panel.title,
        "description": panel.about,
        "datasource": _SOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": defaults, "overrides": []},
    }
    if panel.kind == "stat":
        made["options"] = {"colorMode": "none", "graphMode": "none"}
    if panel.kind == "table":
        targets[0]["format"] = "table"
        columns = {"excludeByName": {"Time": True}, "renameByName": {"Value": "idle GPUs"}}
        made["transformations"] = [{"id": "organize", "options": columns}]
    return made
