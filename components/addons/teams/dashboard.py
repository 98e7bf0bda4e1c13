"""The Grafana dashboard of the teams, over Kueue's own metrics."""

from ...kube import Object
from ..monitoring.dashboard import Panel, dashboard

# A standby replica reports too, so series are merged with `max`.
_USED = "max by (cluster_queue, flavor, resource) (kueue_cluster_queue_resource_usage)"
_SHARE = "max by (cluster_queue, flavor, resource) (kueue_cluster_queue_nominal_quota)"
_WAITS = "sum by (cluster_queue, le) (increase(kueue_admission_wait_time_seconds_bucket[1h]))"
_TEAM, _POOL = "{{cluster_queue}}", "{{cluster_queue}} {{flavor}}"
_QUANTILES = {"median": 0.5, "95%": 0.95}


def teams_dashboard() -> Object:
    def by_pool(query: str) -> str:
        return f"sum by (cluster_queue, flavor) ({query})"

    hours = f"sum_over_time(({_USED})[$__range:1m]) / 60"
    counted = "GPUs that admitted jobs held in the time shown. A slice or MIG instance counts as one."
    waiting = "max by (cluster_queue, status) (kueue_pending_workloads)"
    rows = {
        "GPU hours": [
            Panel("GPU hours by team", {_TEAM: f"sum by (cluster_queue) ({hours})"}, counted, kind="stat"),
            Panel("GPU hours by team and pool", {_POOL: by_pool(hours)}, counted, kind="stat"),
        ],
        "Shares": [
            Panel("GPUs in use", {_POOL: by_pool(_USED), f"{_POOL} share": by_pool(_SHARE)}),
            Panel("GPUs borrowed", {_POOL: by_pool(f"clamp_min({_USED} - {_SHARE}, 0)")}),
        ],
        "Waits": [
            Panel("Jobs waiting", {_TEAM: f"sum by (cluster_queue) ({waiting})"}),
            Panel(
                "Queue wait",
                {f"{_TEAM} {name}": f"histogram_quantile({q}, {_WAITS})" for name, q in _QUANTILES.items()},
                "Of the jobs admitted in the past hour. Those without GPUs count too, and never wait.",
                "s",
            ),
        ],
    }
    return dashboard("teams", "Teams", rows, since="7d")
