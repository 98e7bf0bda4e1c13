import pytest
import yaml

from gpuyard.components.addons.gpu.values import device_plugin_values, operator_values
from gpuyard.components.cluster import GpuSupply
from gpuyard.config import StackError, parse
from support.stacks import planned, sandbox

POOLS = {
    "cpu": {"taints": ["quiet:PreferNoSchedule"]},
    "whole": {"gpu": {}, "taints": ["team=ml:NoExecute"]},
    "sliced": {"gpu": {"timeSlicing": 4}, "min": 0, "max": 2},
}
LAYOUT = parse(sandbox(pools=POOLS)).layout


def daemon_tolerations(stack):
    (values,) = [
        release.inputs["values"] for release in planned(stack).all("Release") if release.name == "main-gpu"
    ]
    if "daemonsets" in values:
        return values["daemonsets"]["tolerations"], values["node-feature-discovery"]["worker"]["tolerations"]
    return values["tolerations"], values["nfd"]["worker"]["tolerations"]


@pytest.mark.parametrize("stack", ["device-plugin", "operator"])
def test_the_plugin_and_feature_discovery_tolerate_every_pool(stack):
    for tolerations in daemon_tolerations(sandbox(pools=POOLS, gpu={"stack": stack})):
        for key, effect in (("nvidia.com/gpu", "NoSchedule"), ("team", "NoExecute")):
            assert {"key": key, "operator": "Exists", "effect": effect} in tolerations


def test_each_pools_label_names_a_plugin_config_that_exists_as_text():
    label = next(pool for pool in LAYOUT if pool.name == "sliced").labels["nvidia.com/device-plugin.config"]
    plugin = device_plugin_values(LAYOUT, GpuSupply())["config"]
    operator = operator_values(LAYOUT, GpuSupply())["devicePlugin"]["config"]
    for configs, default in ((plugin["map"], plugin["default"]), (operator["data"], operator["default"])):
        sharing = yaml.safe_load(configs[label])["sharing"]["timeSlicing"]
        assert sharing["resources"] == [{"name": "nvidia.com/gpu", "replicas": 4}]
        assert "sharing" not in yaml.safe_load(configs[default])


def test_the_operator_installs_only_what_the_nodes_lack():
    on_host = operator_values(LAYOUT, GpuSupply())
    assert (on_host["driver"]["enabled"], on_host["toolkit"]["enabled"]) == (False, False)
    bare = operator_values(LAYOUT, GpuSupply(False, False, containerd_socket="/run/c.sock"))
    assert (bare["driver"]["enabled"], bare["toolkit"]["enabled"]) == (True, True)
    assert {"name": "CONTAINERD_SOCKET", "value": "/run/c.sock"} in bare["toolkit"]["env"]


def test_the_runtime_class_reaches_the_plugin_the_check_and_the_gpu_workers():
    pools = {"cpu": {}, "l4": {"gpu": {}}}
    graph = planned(
        {"cluster": {"target": "existing", "runtimeClass": "nv"}, "pools": pools, "ray": {"enabled": True}}
    )
    assert graph.releases["nvidia-device-plugin"].inputs["values"]["runtimeClassName"] == "nv"
    assert graph.one("gpuyard:GpuCheck").inputs["job"]["spec"]["template"]["spec"]["runtimeClassName"] == "nv"
    groups = graph.one("RayCluster").inputs["spec"]["workerGroupSpecs"]
    assert [group["template"]["spec"].get("runtimeClassName") for group in groups] == [None, "nv"]


def test_switching_stacks_replaces_one_release_and_removes_the_old_one_first():
    plugin = planned(sandbox(cluster={"target": "existing"})).releases["nvidia-device-plugin"]
    operator = planned(sandbox(cluster={"target": "existing"}, gpu={"stack": "operator"})).releases[
        "gpu-operator"
    ]
    assert plugin.urn == operator.urn
    assert operator.options["deleteBeforeReplace"]


def test_only_pools_that_have_nodes_are_checked():
    assert [
        check.inputs["pool"] for check in planned(sandbox(pools=POOLS)).all(":GpuCheck") if check.custom
    ] == ["whole"]


def test_without_gpu_pools_there_is_no_gpu_stack():
    assert planned(sandbox(pools={"cpu": {}})).releases.keys() == {"metrics-server", "local-path-provisioner"}


def operator_of(**gpus):
    pools = {"cpu": {}, **{name: {"gpu": gpu} for name, gpu in gpus.items()}}
    return operator_values(parse(sandbox(pools=pools, gpu={"stack": "operator"})).layout, GpuSupply())


def test_another_degree_of_sharing_renames_the_operators_config_so_that_its_pods_roll():
    def name(slices, **more):
        return operator_of(a={"timeSlicing": slices}, **more)["devicePlugin"]["config"]["name"]

    assert name(2) != name(4) == name(4, b={})


def test_the_pinned_operator_gets_a_plugin_that_survives_a_removed_config():
    for part in ("devicePlugin", "gfd"):
        version = operator_values(LAYOUT, GpuSupply())[part]["version"]
        assert tuple(map(int, version.removeprefix("v").split("."))) >= (0, 20, 1)
        assert "version" not in operator_values(LAYOUT, GpuSupply(), "26.10.0").get(part, {})


def test_the_operators_driver_is_one_that_knows_the_cards():
    def driver(*models, **gpu):
        pools = {m: {"gpu": {"model": m}, "nodeSelector": {"card": m}} for m in models}
        cluster = {"target": "existing", "driver": "operator", "toolkit": "operator"}
        graph = planned({"cluster": cluster, "pools": pools, "gpu": {"stack": "operator", **gpu}})
        return graph.releases["gpu-operator"].inputs["values"]["driver"]

    assert "version" not in driver("l4")
    assert driver("l4", "v100")["version"].startswith("580.")
    with pytest.raises(StackError, match="need driver 595"):
        driver("v100", "rtx-pro-4500-server")


def test_the_operators_toolkit_grants_cards_by_the_plugin_alone():
    env = operator_values(LAYOUT, GpuSupply(False, False))["toolkit"]["env"]
    assert {"name": "ACCEPT_NVIDIA_VISIBLE_DEVICES_ENVVAR_WHEN_UNPRIVILEGED", "value": "false"} in env


def test_the_plugins_own_chart_gets_the_same_plugin_unless_the_stack_chooses_a_version():
    fixed = operator_values(LAYOUT, GpuSupply())["devicePlugin"]["version"]
    assert device_plugin_values(LAYOUT, GpuSupply())["image"] == {"tag": fixed}
    assert "image" not in device_plugin_values(LAYOUT, GpuSupply(), "0.21.0")
