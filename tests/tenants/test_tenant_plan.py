"""What the program makes of tenants, held against upstream's values and schemas."""

from itertools import pairwise

import pytest
import yaml

from gpuyard.config import parse
from support.stacks import planned, sandbox
from support.upstream import check_values

POOLS = {
    "cpu": {"count": 1},
    "l4": {"count": 2, "gpu": {"timeSlicing": 2}, "taints": ["team=vision"]},
    "h100": {"count": 1, "gpu": {"count": 8}},
}


def stack(tenants, cluster=None, **sections):
    return {
        "cluster": {"target": "existing", **(cluster or {})},
        "pools": POOLS,
        "tenants": tenants,
        **sections,
    }


def values_of(tenant, cluster=None):
    values = planned(stack({"a": tenant}, cluster)).releases["a"].inputs["values"]
    check_values("vcluster", values)
    return values


@pytest.fixture(scope="module")
def both():
    return planned(stack({"research": {"gpus": 2}, "teaching": {"gpus": 1, "via": "cluster-api"}}))


@pytest.mark.parametrize("minor", ["1.34", "1.35", "1.36"])
@pytest.mark.contract
def test_it_is_the_open_source_build_at_the_hosts_minor(minor):
    values = values_of({"gpus": 1}, {"version": minor})
    assert values["controlPlane"]["distro"]["k8s"]["image"]["tag"].startswith(f"v{minor}.")
    assert values["controlPlane"]["statefulSet"]["image"]["repository"] == "loft-sh/vcluster-oss"
    assert values["telemetry"] == {"enabled": False}
    assert values["sync"]["fromHost"]["nodes"] == {"enabled": True, "selector": {"all": True}}
    assert values["sync"]["fromHost"]["runtimeClasses"] == {"enabled": True}


@pytest.mark.contract
def test_a_tenant_on_gpu_pools_alone_gets_past_their_taints_and_onto_their_runtime():
    sync = values_of({"gpus": 1, "pools": ["l4"]}, {"runtimeClass": "nvidia"})["sync"]
    assert sync["fromHost"]["nodes"]["selector"] == {"labels": {"gpuyard.io/pool": "l4"}}
    assert sync["toHost"]["pods"] == {
        "enforceTolerations": ["nvidia.com/gpu:NoSchedule", "team:NoSchedule"],
        "runtimeClassName": "nvidia",
    }


def test_pools_that_share_no_label_get_one_before_the_tenant_starts():
    graph = planned(stack({"a": {"gpus": 1, "pools": ["cpu", "l4"]}}, {"runtimeClass": "nvidia"}))
    release, label = graph.releases["a"], {"gpuyard.io/tenant-a": "true"}
    sync = release.inputs["values"]["sync"]
    assert sync["fromHost"]["nodes"]["selector"] == {"labels": label}
    assert sync["toHost"]["pods"] == {"enforceTolerations": ["team:NoSchedule"]}
    labelled = [step for step in graph.all("NodeLabels") if step.inputs["labels"] == label]
    assert [step.inputs["selector"]["gpuyard.io/pool"] for step in labelled] == ["cpu", "l4"]
    assert all(graph.waits_for(release, step) for step in labelled)


def test_both_routes_send_the_same_values_after_the_quota(both):
    vcluster = both.one(":VCluster")
    sent = yaml.safe_load(vcluster.inputs["spec"]["helmRelease"]["values"])
    assert sent == both.releases["research"].inputs["values"]
    quota = both.one("ResourceQuota", "main-tenant-teaching")
    assert quota.inputs["spec"] == {"hard": {"requests.nvidia.com/gpu": "1"}}
    assert both.waits_for(vcluster, quota)
    assert both.waits_for(both.releases["research"], both.one("ResourceQuota", "main-tenant-research"))


def test_cluster_api_comes_in_order_and_only_for_the_tenant_that_asks(both):
    order = [
        both.releases["cert-manager"],
        both.releases["cluster-api-operator"],
        both.one("CoreProvider"),
        both.one("InfrastructureProvider"),
        both.one("v1beta2:Cluster"),
        both.one(":VCluster"),
        both.one("VolumeHold"),
    ]
    assert all(both.waits_for(later, earlier) for earlier, later in pairwise(order))
    assert not both.waits_for(both.releases["research"], order[0])
    assert "cluster-api-operator" not in planned(stack({"research": {"gpus": 2}})).releases


def test_removing_a_tenant_changes_nothing_of_another(both):
    alone = planned(stack({"research": {"gpus": 2}}))
    assert [resource for resource in alone.plan.resources if resource not in both.plan.resources] == []


def test_kubeconfigs_are_secret_and_come_with_one_command(both):
    outputs = both.plan.outputs
    assert outputs["kubeconfig-research"] == outputs["kubeconfig-teaching"] == "[secret]"
    connect = outputs["tenants"]["research"]["connect"]
    port = both.one("TenantAccess", "main-tenant-research").inputs["server"].rpartition(":")[2]
    assert "stack output kubeconfig-research" in connect
    assert f"port-forward pod/research-0 {port}:8443" in connect


@pytest.mark.contract
def test_an_exposed_tenant_has_its_name_in_the_certificate_and_no_tunnel():
    tenant = {"gpus": 0, "server": "https://a.example.com:8443"}
    assert values_of(tenant)["controlPlane"]["proxy"]["extraSANs"] == ["a.example.com"]
    graph = planned(stack({"a": tenant}))
    assert graph.all("ServiceAccount") == graph.all("TenantGpuCheck") == []
    assert "port-forward" not in graph.plan.outputs["tenants"]["a"]["connect"]


@pytest.mark.contract
def test_gpu_operator_inside_leaves_the_nodes_to_the_host():
    tenant = {"gpus": 1, "privileged": True, "gpuOperator": True}
    values = planned(stack({"a": tenant}, gpu={"stack": "operator"})).one("TenantChart").inputs["values"]
    check_values("gpu-operator", values)
    assert not any(values[part]["enabled"] for part in ("driver", "toolkit", "devicePlugin", "migManager"))


def test_secret_values_stay_secret_on_both_routes_and_inside():
    given = {"gpus": 0, "values": {"controlPlane": {"advanced": {"defaultImageRegistry": "hush"}}}}
    inner = {"kuberay": {"enabled": True, "values": {"nameOverride": "hush"}}}
    config = stack({"a": given | inner, "b": given | {"via": "cluster-api"}})
    assert "hush" in repr(planned(config).plan)
    assert "hush" not in repr(planned(parse(config, secrets=[("tenants",)])).plan)


def test_a_sandbox_says_what_it_leaves_undone():
    graph = planned(
        sandbox(tenants={"a": {"gpus": 1, "kuberay": True}, "b": {"gpus": 1, "via": "cluster-api"}})
    )
    assert graph.all("TenantAccess") == graph.all("TenantChart") == graph.all(":VCluster") == []
    assert "a" in graph.releases
    assert len([text for text in graph.plan.warnings if "is simulated" in text]) == 2
