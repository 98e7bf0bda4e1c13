"""InputSeriess as kube-state-metrics and DCGM's exporter would report them, judged by real promtool."""

import shutil
import subprocess

import yaml

from gpuyard.components.addons.monitoring.rules import metric_label

from .paths import lacking
from .stacks import planned

MINUTES = 60
GPU = "nvidia_com_gpu"


def prometheus_tool(name, *args):
    if not shutil.which(name):
        lacking(f"needs {name}; see .ci/setup/ml.sh")
    result = subprocess.run([name, *map(str, args)], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def selector(name="", **labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


class InputSeries:
    """An hour, a sample a minute. A value is a number, or a function of the minute that may give None."""

    def __init__(self, stack, folder):
        self.graph, self.folder, self.series = planned(stack), folder, {}

    def add(self, name, value, **labels):
        values = [value(minute) if callable(value) else value for minute in range(MINUTES + 1)]
        self.series[selector(name, **labels)] = " ".join("stale" if v is None else str(v) for v in values)

    def node(self, node, labels, gpus, healthy=None, ready=1, created=-86400, cordoned=0, until=MINUTES):
        def add(name, value, **more):
            self.add(name, while_there(value, until), node=node, **more)

        labels = {"gpuyard.io/pool": labels} if isinstance(labels, str) else labels
        add("kube_node_labels", 1, **{metric_label(key): value for key, value in labels.items() if value})
        add("kube_node_created", created)
        add("kube_node_spec_unschedulable", cordoned)
        add("kube_node_status_condition", ready, condition="Ready", status="true")
        add("kube_node_status_condition", 1 - ready, condition="Ready", status="unknown")
        add("kube_node_status_allocatable", 16, resource="cpu")
        if gpus is not None:
            add("kube_node_status_capacity", gpus, resource=GPU)
            add("kube_node_status_allocatable", gpus if healthy is None else healthy, resource=GPU)

    def pod(self, name, node, gpus=1, phase="Running", until=MINUTES):
        pod = dict(zip(("namespace", "pod"), name.split("/"), strict=True))
        asks = {**pod, "container": "main", "resource": GPU, **({"node": node} if node else {})}
        self.add("kube_pod_container_resource_requests", while_there(gpus, until), **asks)
        for known in ("Pending", "Running", "Succeeded"):
            self.add("kube_pod_status_phase", while_there(int(known == phase), until), **pod, phase=known)

    def gpu(self, node, index, percent, holder=None, mig=None, used_mib=1024, exporter="dcgm-a"):
        """Its series end where `percent` gives None. A MIG instance has only the profiling counter."""
        labels = {"node": node, "gpu": index, "namespace": "monitoring", "pod": exporter}
        if holder:
            labels |= dict(zip(("exported_namespace", "exported_pod"), holder.split("/"), strict=True))
        if mig is not None:
            labels["GPU_I_ID"] = mig

        def add(name, of_percent):
            def value(minute):
                now = percent(minute) if callable(percent) else percent
                return None if now is None else of_percent(now)

            self.add(f"DCGM_FI_{name}", value, **labels)

        if mig is None:
            add("DEV_GPU_UTIL", lambda now: now)
        else:
            add("PROF_GR_ENGINE_ACTIVE", lambda now: now / 100)
        add("DEV_FB_USED", lambda _: used_mib)
        add("DEV_FB_FREE", lambda _: 4096 - used_mib)
        add("DEV_GPU_TEMP", lambda _: 60)
        add("DEV_POWER_USAGE", lambda _: 70)

    def expect(self, answers, at=MINUTES, alert_tests=()):
        """Each query gives exactly these samples, as a map from their labels to their value."""
        queries = [
            {
                "expr": query,
                "eval_time": f"{at}m",
                "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
            }
            for query, samples in answers.items()
        ]
        test = {
            "interval": "1m",
            "input_series": [{"series": series, "values": values} for series, values in self.series.items()],
            "promql_expr_test": queries,
            "alert_rule_test": list(alert_tests),
        }
        rules = self.graph.one("PrometheusRule").inputs["spec"]
        (self.folder / "rules.yaml").write_text(yaml.safe_dump(rules))
        (self.folder / "test.yaml").write_text(
            yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test]})
        )
        prometheus_tool("promtool", "test", "rules", self.folder / "test.yaml")

    def expect_alerts(self, *alerts, at=MINUTES):
        """These fire, and no other."""
        firing = 'sum without (alertstate, severity, source) (ALERTS{alertstate="firing"})'
        self.expect({firing: {selector(**alert): 1 for alert in alerts}}, at)

    def expect_quiet(self):
        """Nothing fires at any time."""
        self.expect({f'count_over_time(ALERTS{{alertstate="firing"}}[{MINUTES}m])': {}})


def while_there(value, until):
    return lambda minute: None if minute > until else value(minute) if callable(value) else value
