"""What teams become, under mocks."""

from itertools import pairwise

import pytest
import yaml

from gpuyard.components.addons.teams.dashboard import teams_dashboard
from gpuyard.components.addons.teams.rights import account_name
from gpuyard.config import parse
from support import upstream
from support.clusters import make_namespace
from support.metrics import prometheus_tool
from support.paths import STACKS
from support.report import config_of, edited
from support.stacks import planned, sandbox

ROLE = "arn:aws:iam::111122223333:role/language"


@pytest.fixture(scope="module")
def graph():
    changes = {
        "monitoring.enabled": True,
        "teams.vision.iamRoles": [ROLE],
        "teams.vision.gpus.a10g": 2,
        "teams.vision.deleteData": True,
        "cluster.podRoles.vision": ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"],
    }
    return planned(edited(config_of(STACKS / "eks-teams.yaml"), changes))


def found(graph, kind, name, namespace=None):
    def identity(resource):
        return resource.inputs["metadata"]["name"], resource.inputs["metadata"].get("namespace")

    (resource,) = [
        each
        for each in graph.all(f":{kind}")
        if "metadata" in each.inputs and identity(each) == (name, namespace)
    ]
    return resource


def quotas(resource):
    group = resource.inputs["spec"]["resourceGroups"][0]
    return {
        flavor["name"]: [each["nominalQuota"] for each in flavor["resources"]] for flavor in group["flavors"]
    }


def test_the_queues_hold_the_shares_and_the_cohort_the_rest(graph):
    assert quotas(found(graph, "ClusterQueue", "language")) == {"a10g": ["12"], "l4": ["2"]}
    assert quotas(found(graph, "ClusterQueue", "vision")) == {"a10g": ["2"], "l4": ["6"]}
    assert quotas(found(graph, "Cohort", "gpuyard")) == {"a10g": ["2"], "l4": ["0"]}


def test_a_flavor_has_only_labels_that_an_empty_pool_advertises(graph):
    groups = [each.inputs["labels"] for each in graph.all(":NodeGroup")]
    for pool in ("a10g", "l4"):
        labels = found(graph, "ResourceFlavor", pool).inputs["spec"]["nodeLabels"]
        assert {"gpuyard.io/pool", "gpuyard.io/gpu-model"} <= labels.keys()
        assert sum(labels.items() <= group.items() for group in groups) == 1


def test_only_the_teams_namespaces_meet_kueues_webhooks(graph):
    text = graph.releases["kueue"].inputs["values"]["managerConfig"]["controllerManagerConfigYaml"]
    wanted = yaml.safe_load(text)["managedJobsNamespaceSelector"]["matchLabels"].items()
    spaces = [each.inputs["metadata"] for each in graph.all(":Namespace")]
    assert {each["name"] for each in spaces if wanted <= each["labels"].items()} == {
        "team-language",
        "team-vision",
    }
    assert not any(graph.waits_for(other, graph.releases["kueue"]) for other in graph.releases.values())


def test_rights_come_after_the_queue_and_go_before_it(graph):
    order = [
        graph.releases["kueue"],
        found(graph, "ResourceFlavor", "l4"),
        found(graph, "ClusterQueue", "vision"),
        graph.one("TeamQueue", "main-teams-vision"),
        found(graph, "RoleBinding", "gpuyard-members", "team-vision"),
    ]
    assert all(graph.waits_for(later, earlier) for earlier, later in pairwise(order))


def test_a_namespace_is_kept_unless_the_team_says_otherwise(graph):
    kept = {
        team: found(graph, "Namespace", f"team-{team}").options.get("retainOnDelete")
        for team in ("language", "vision")
    }
    assert kept["language"] and not kept["vision"]


def test_a_role_in_two_teams_gets_one_access_entry_with_both_groups(graph):
    (entry,) = [each for each in graph.all("AccessEntry") if each.inputs["principalArn"] == ROLE]
    bound = [
        found(graph, "RoleBinding", "gpuyard-members", f"team-{team}") for team in ("language", "vision")
    ]
    assert entry.inputs["kubernetesGroups"] == [each.inputs["subjects"][0]["name"] for each in bound]
    assert ROLE not in [each.inputs["principalArn"] for each in graph.all("AccessPolicyAssociation")]


def test_a_teams_pod_role_reaches_its_pods_notebooks_and_ray(graph):
    given = [
        each for each in graph.all("PodIdentityAssociation") if each.inputs["namespace"].startswith("team-")
    ]
    accounts = {f"{each.inputs['namespace']}/{each.inputs['serviceAccount']}" for each in given}
    assert accounts == {f"team-vision/{name}" for name in ("default", "default-editor", "ray")}
    assert all(graph.waits_for(found(graph, "RayCluster", "ray", "team-vision"), each) for each in given)


def test_a_teams_ray_can_fill_its_share_and_no_more(graph):
    def workers(team):
        groups = found(graph, "RayCluster", "ray", f"team-{team}").inputs["spec"]["workerGroupSpecs"]
        limits = {
            g["groupName"]: g["template"]["spec"]["containers"][0]["resources"]["limits"] for g in groups
        }
        return {
            g["groupName"]: (g["maxReplicas"], limits[g["groupName"]].get("nvidia.com/gpu")) for g in groups
        }

    assert workers("language") == {"a10g": (3, "4"), "l4": (2, "1"), "system": (3, None)}
    assert workers("vision")["a10g"] == (1, "2")


def test_a_teams_ray_is_reached_from_its_own_namespace_with_its_own_token(graph):
    rules = found(graph, "NetworkPolicy", "ray", "team-vision").inputs["spec"]["ingress"]
    sources = [peer["namespaceSelector"]["matchLabels"] for rule in rules for peer in rule["from"]]
    assert [each.get("kubernetes.io/metadata.name") for each in sources] == [
        "team-vision",
        "kuberay",
        "monitoring",
    ]
    assert found(graph, "Secret", "ray", "team-vision").inputs["stringData"] == "[secret]"
    effect = found(graph, "PodDefault", "ray", "team-vision").inputs["spec"]["envFrom"]
    assert found(graph, "Secret", effect[0]["secretRef"]["name"], "team-vision").inputs["data"]["RAY_ADDRESS"]


def test_members_are_contributors_of_a_profile_that_nobody_owns(graph):
    owner = found(graph, "Profile", "team-language").inputs["spec"]["owner"]["name"]
    assert "@" not in owner
    assert found(graph, "Namespace", "team-language").inputs["metadata"]["annotations"]["owner"] == owner
    for kind in ("RoleBinding", "AuthorizationPolicy"):
        made = found(graph, kind, f"kubeflow-{account_name('bo@example.com')}", "team-language")
        assert made.inputs["metadata"]["annotations"] == {"user": "bo@example.com", "role": "edit"}


def test_addresses_that_differ_only_in_punctuation_are_two_accounts():
    assert account_name("a.b@example.com") != account_name("a-b@example.com")
    assert account_name("Ann@example.com") == account_name("ann@example.com")
    assert len(account_name(f"{'a' * 200}@example.com")) <= 63


def test_a_gpu_that_no_team_shares_is_closed_to_teams():
    graph = planned(parse(sandbox(teams={"a": {"members": ["ann@example.com"]}})))
    assert quotas(graph.one("ClusterQueue")) == {"no.pool": ["0"]}
    assert found(graph, "ResourceFlavor", "no.pool")


def test_monitoring_scrapes_kueue_and_gets_the_dashboard(graph):
    assert graph.releases["kueue"].inputs["values"]["enablePrometheus"]
    assert graph.waits_for(graph.releases["kueue"], graph.releases["kube-prometheus-stack"])
    assert found(graph, "ConfigMap", "gpuyard-teams", "monitoring").inputs["metadata"]["labels"][
        "grafana_dashboard"
    ]


@pytest.mark.contract
def test_the_values_are_the_charts(graph):
    upstream.check_values("kueue", graph.releases["kueue"].inputs["values"])


@pytest.mark.contract
def test_the_dashboard_gives_gpu_hours_borrowing_and_waits(tmp_path):
    team, pool = 'cluster_queue="a"', 'cluster_queue="a",flavor="l4"'
    series = {
        f'kueue_cluster_queue_resource_usage{{{pool},resource="gpu",pod="leader"}}': "0x30 6x30",
        f'kueue_cluster_queue_resource_usage{{{pool},resource="gpu",pod="standby"}}': "0x30 6x30",
        f'kueue_cluster_queue_nominal_quota{{{pool},resource="gpu"}}': "4x60",
        f'kueue_pending_workloads{{{team},status="active"}}': "1x60",
        f'kueue_pending_workloads{{{team},status="inadmissible"}}': "2x60",
        f'kueue_admission_wait_time_seconds_bucket{{{team},le="100"}}': "0+1x60",
        f'kueue_admission_wait_time_seconds_bucket{{{team},le="+Inf"}}': "0+1x60",
    }
    expected = [(team, 3), (pool, 3), (pool, 6), (pool, 4), (pool, 2), (team, 3), (team, 50), (team, 95)]
    queries = [target["expr"] for panel in teams_dashboard()["panels"] for target in panel.get("targets", [])]
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": f"round({query.replace('$__range', '1h')}, 0.01)",
                "eval_time": "60m",
                "exp_samples": [{"labels": f"{{{labels}}}", "value": value}],
            }
            for query, (labels, value) in zip(queries, expected, strict=True)
        ],
    }
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    prometheus_tool("promtool", "test", "rules", tmp_path / "test.yaml")


def test_kubeflows_and_istios_own_crds_take_a_teams_objects(graph, plane):
    kube = plane.kube()
    upstream.install_crds(kube, "kubeflow", "[ap]*")
    make_namespace(kube, "team-vision")
    paths = {
        "Profile": "/apis/kubeflow.org/v1/profiles",
        "PodDefault": "/apis/kubeflow.org/v1alpha1/namespaces/team-vision/poddefaults",
        "AuthorizationPolicy": "/apis/security.istio.io/v1/namespaces/team-vision/authorizationpolicies",
    }
    for kind, path in paths.items():
        objects = [each.inputs for each in graph.all(f":{kind}") if "team-vision" in each.name]
        assert objects
        for obj in objects:
            assert kube.create(path, obj, fieldValidation="Strict")["spec"] == obj["spec"]
