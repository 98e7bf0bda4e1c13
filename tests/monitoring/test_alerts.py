import pytest

from support.metrics import InputSeries, prometheus_tool, selector

pytestmark = pytest.mark.contract

MONITORING = {"enabled": True, "alerts": {"idleMinutes": 30}}
POOLS = {
    "cpu": {"count": 1},
    "train": {"min": 0, "max": 4, "gpu": {"count": 2}},
    "shared": {"min": 0, "max": 2, "gpu": {"count": 2, "timeSlicing": 4}},
    "mig": {"min": 0, "max": 1, "gpu": {"count": 1, "mig": "3g.40gb"}},
    "mixed": {"min": 0, "max": 1, "gpu": {"mig": {"3g.40gb": 1, "1g.10gb": 2}}},
}


def series_of(folder, pools, cluster=None, gpu="operator", **monitoring):
    stack = {"cluster": cluster or {"target": "sandbox"}, "pools": pools, "gpu": {"stack": gpu}}
    given = InputSeries(stack | {"monitoring": MONITORING | monitoring}, folder)
    given.node("system", "cpu", None)
    return given


@pytest.fixture
def given(tmp_path):
    return series_of(tmp_path, POOLS)


def busy(given, node, pool="train", gpus=2, **more):
    given.node(node, pool, gpus, **more)
    given.pod("ray/worker", node)
    given.gpu(node, 0, 90, "ray/worker")


def alert(name, **labels):
    return {"alertname": name, **labels}


def idle(pod, node, pool):
    namespace, name = pod.split("/")
    return alert("GpuIdle", namespace=namespace, pod=name, node=node, pool=pool)


def test_promtool_accepts_the_rules(given):
    given.expect_quiet()
    prometheus_tool("promtool", "check", "rules", "--lint-fatal", given.folder / "rules.yaml")


def test_a_pool_that_scales_down_loses_nothing(given):
    given.node("a", "train", 2, healthy=lambda minute: 2 if minute < 18 else 0, until=20)
    given.pod("ray/worker", "a", 2, until=10)
    for index in (0, 1):
        given.gpu("a", index, lambda minute: 0 if minute < 20 else None, "ray/worker")
    given.expect_quiet()
    given.expect({"gpuyard:gpu_idle:bool": {}}, at=22)


def test_a_new_node_has_time_to_build_its_driver(given):
    given.node("a", "train", lambda minute: 2 if minute > 28 else None, created=0)
    given.pod("ray/worker", "a")
    given.gpu("a", 0, lambda minute: 90 if minute > 29 else None, "ray/worker")
    given.expect_quiet()


def test_a_node_that_never_gets_its_gpus(given):
    given.node("a", "train", None, created=0)
    given.expect_alerts(alert("GpuLost", node="a", pool="train"))


@pytest.mark.parametrize(
    ("pool", "capacity", "healthy", "lost"),
    [
        pytest.param("train", 2, 1, 1, id="marked unhealthy"),
        pytest.param("train", 1, 1, 1, id="gone after a restart"),
        pytest.param("train", 8, 5, 3, id="more cards than declared"),
        pytest.param("shared", 8, 4, 1, id="time-sliced"),
        pytest.param("mig", 2, 1, 1, id="MIG instance"),
    ],
)
def test_a_lost_gpu(given, pool, capacity, healthy, lost):
    busy(given, "a", pool, capacity, healthy=healthy)
    given.expect_alerts(at=10)
    given.expect_alerts(alert("GpuLost", node="a", pool=pool))
    given.expect({"sum(gpuyard:node_gpus:expected - gpuyard:node_gpus:healthy)": {"{}": lost}})


@pytest.mark.parametrize("lost", [0, 1])
def test_mixed_mig_instances_are_counted_under_all_of_their_names(given, lost):
    busy(given, "a", "mixed", 0)
    for resource, count, broken in (("nvidia_com_mig_3g_40gb", 1, 0), ("nvidia_com_mig_1g_10gb", 2, lost)):
        given.add("kube_node_status_capacity", count, node="a", resource=resource)
        given.add("kube_node_status_allocatable", count - broken, node="a", resource=resource)
    given.expect_alerts(*[alert("GpuLost", node="a", pool="mixed")] * lost)


def test_a_node_in_maintenance_or_on_its_way_out_has_lost_nothing(given):
    busy(given, "a", healthy=0, cordoned=1)
    busy(given, "b", healthy=0)
    given.add("kube_node_spec_taint", 1, node="b", key="ToBeDeletedByClusterAutoscaler")
    given.expect_quiet()


def test_a_fixed_pools_node_is_down(tmp_path):
    given = series_of(tmp_path, {"cpu": {}, "lab": {"count": 2, "gpu": {}}, "gone": {"gpu": {}}})
    busy(given, "a", "lab", 1)
    given.node("b", "lab", 1, ready=0)
    given.expect_alerts(alert("GpuNodeLost", pool="lab"), alert("GpuNodeLost", pool="gone"))


def test_no_node_is_lost_because_kube_state_metrics_is_down(tmp_path):
    given = series_of(tmp_path, {"cpu": {}, "lab": {"gpu": {}}})
    given.series.clear()
    given.add("up", 0, job="kube-state-metrics")
    given.expect_quiet()


def test_only_a_hardware_error_is_a_fault(given):
    busy(given, "a")
    given.add("DCGM_FI_DEV_XID_ERRORS", 31, node="a", gpu=0, err_code=31, err_msg="page fault")
    given.add("DCGM_FI_DEV_XID_ERRORS", 79, node="a", gpu=1, err_code=79, err_msg="off the bus")
    given.expect_alerts(alert("GpuFault", node="a", pool="train", gpu=1, err_code=79, err_msg="off the bus"))


def test_a_pod_that_holds_an_idle_card(given):
    given.node("a", "train", 2)
    for index, (pod, percent) in enumerate({"ann/notebook-0": 4, "bob/job": 5}.items()):
        given.pod(pod, "a")
        given.gpu("a", index, percent, pod)
    given.expect_alerts(at=25)
    given.expect_alerts(idle("ann/notebook-0", "a", "train"))
    labels = {"namespace": "ann", "pod": "notebook-0", "node": "a", "pool": "train"}
    said = {
        "summary": "A pod holds a GPU that it does not use.",
        "description": "Pod ann/notebook-0 has kept 1 of pool train's GPUs below 5% use for 30 minutes. "
        "Stop it to free them.",
    }
    sent = {"exp_labels": labels | {"severity": "warning", "source": "gpuyard"}, "exp_annotations": said}
    given.expect({}, alert_tests=[{"alertname": "GpuIdle", "eval_time": "60m", "exp_alerts": [sent]}])


def test_the_threshold_is_the_stacks(tmp_path):
    given = series_of(tmp_path, POOLS, alerts={"idleMinutes": 15, "idlePercent": 92.5})
    busy(given, "a")
    given.expect_alerts(idle("ray/worker", "a", "train"), at=16)


def test_a_burst_of_work_starts_the_clock_again(given):
    given.node("a", "train", 2)
    given.pod("ann/notebook-0", "a")
    given.gpu("a", 0, lambda minute: 80 if minute % 25 == 0 else 0, "ann/notebook-0")
    given.expect_quiet()


def test_a_restart_of_the_exporter_does_not(given):
    given.node("a", "train", 2)
    given.pod("ann/notebook-0", "a")
    given.gpu("a", 0, lambda minute: 0 if minute < 10 else None, "ann/notebook-0")
    given.gpu("a", 0, lambda minute: 0 if 12 < minute < 22 else None, "ann/notebook-0", exporter="dcgm-b")
    given.gpu("a", 0, lambda minute: 0 if minute > 18 else None, "ann/notebook-0", exporter="dcgm-c")
    given.expect_alerts(idle("ann/notebook-0", "a", "train"), at=32)


def test_every_pod_on_idle_time_sliced_cards_is_named(given):
    given.node("a", "shared", 8)
    for pod in ("ann/notebook-0", "bob/notebook-0"):
        given.pod(pod, "a")
    given.gpu("a", 0, 0, "ann/notebook-0")
    given.gpu("a", 1, 0)
    given.expect_alerts(idle("ann/notebook-0", "a", "shared"), idle("bob/notebook-0", "a", "shared"))
    given.expect({"sum(gpuyard:pod_gpus:idle)": {"{}": 0.5}})


def test_no_pod_is_blamed_while_a_card_of_its_time_sliced_node_works(given):
    given.node("a", "shared", 8)
    for pod in ("ann/notebook-0", "bob/notebook-0"):
        given.pod(pod, "a")
    given.gpu("a", 0, 0, "ann/notebook-0")
    given.gpu("a", 1, 70)
    given.expect_quiet()


def test_mig_instances_of_one_card_are_judged_apart(given):
    given.node("a", "mig", 2)
    for instance, (pod, percent) in enumerate({"ann/notebook-0": 1, "bob/job": 50}.items(), 1):
        given.pod(pod, "a")
        given.gpu("a", 0, percent, pod, mig=instance)
    given.expect_alerts(idle("ann/notebook-0", "a", "mig"))


def test_a_node_that_only_a_finished_pod_asks_for_should_be_gone(given):
    given.node("a", "train", 2)
    given.pod("bob/job", "a", phase="Succeeded")
    given.gpu("a", 0, 0, "bob/job")
    given.expect_alerts(alert("GpuNodeNotReleased", node="a", pool="train"))


@pytest.mark.parametrize("size", [{"count": 1}, {"min": 1, "max": 3}])
def test_an_unused_node_that_the_stack_keeps_is_only_noted(tmp_path, size):
    given = series_of(tmp_path, {"cpu": {}, "lab": {**size, "gpu": {}}})
    given.node("a", "lab", 1)
    given.gpu("a", 0, 0)
    labels = {"alertname": "GpuNodeUnused", "severity": "info"}
    given.expect({"count by (alertname, severity) (ALERTS)": {selector(**labels): 1}})


@pytest.mark.parametrize(
    ("model", "exporter", "missing"), [("l4", None, True), ("jetson", None, False), ("l4", False, False)]
)
def test_metrics_are_missed_only_where_they_are_expected(tmp_path, model, exporter, missing):
    pools = {"cpu": {}, "lab": {"gpu": {"model": model}}}
    given = series_of(tmp_path, pools, gpu="device-plugin", exporter={"enabled": exporter})
    given.node("a", "lab", 1)
    given.pod("bob/job", "a")
    given.expect_alerts(*[alert("GpuMetricsMissing", node="a", pool="lab")] * missing)


def test_the_pools_of_an_existing_cluster_go_by_its_own_labels(tmp_path):
    selectors = {
        "any": {"node-role.kubernetes.io/gpu": ""},
        "east": {"example.com/nodeGroup": "east", "zone": "1"},
        "fast": {"disk": "fast"},
    }
    pools = {name: {"nodeSelector": labels, "gpu": {}} for name, labels in selectors.items()}
    given = series_of(tmp_path, pools, {"target": "existing"})
    given.node("a", selectors["any"], 1)
    given.node("b", selectors["east"] | selectors["fast"], 1)
    given.node("c", selectors["fast"] | {"zone": "1"}, 1)
    members = {selector(node=node, pool=pool): 1 for node, pool in zip("abc", selectors, strict=True)}
    given.expect({"gpuyard:node_pool:info + 0": members})
    assert 'label_example_com_node_group="east"' in (tmp_path / "rules.yaml").read_text().replace("\\", "")
