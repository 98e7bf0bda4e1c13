"""What `gpuyard:charts` accepts, and the releases that it becomes."""

import pytest

from gpuyard.components.addons.charts.sources import problems as source_problems
from gpuyard.components.helm.charts import ChartSource
from gpuyard.components.registry import addons_of
from gpuyard.config import parse
from gpuyard.config.addons.charts import ADDONS
from support.stacks import planned, problems, sandbox
from support.stand_ins.aws_account import eks

APP = {"chart": "app", "repository": "https://charts.example.com", "version": "1.0.0", "namespace": "apps"}
ROLE = {"serviceAccount": "app", "policies": ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]}


@pytest.mark.parametrize(
    ("edit", "key", "cure"),
    [
        ({"version": None}, "", "Pin the chart"),
        ({"version": "^1.0"}, ".version", "exact version"),
        ({"repository": None}, "", "Give `repository`"),
        ({"chart": "bitnami/redis"}, ".chart", "its name in `repository`"),
        ({"chart": "oci://example.com/app:1.0.0", "repository": None}, ".chart", "with no tag"),
        ({"repository": "https://me:hunter2@example.com"}, ".repository", "Keep credentials out"),
        ({"after": ["rey"]}, ".after[0]", "Did you mean `ray`"),
        ({"after": ["app"]}, ".after", "app after app"),
    ],
)
def test_a_mistake_names_its_key_and_cure(edit, key, cure):
    found = problems(sandbox(charts={"app": APP | edit}))
    assert cure in found[f"gpuyard:charts.app{key}"] and "hunter2" not in str(found)


def test_a_cycle_is_named_once():
    charts = {"a": APP | {"after": ["b"]}, "b": APP | {"after": ["c"]}, "c": APP | {"after": ["a"]}}
    (message,) = problems(sandbox(charts=charts)).values()
    assert "a after b after c after a" in message


def test_every_name_that_after_takes_is_an_add_ons():
    assert {*ADDONS} <= {name for kind in addons_of(None) for name in (kind.key, kind.section)}


def test_a_chart_waits_for_what_it_names_and_for_its_namespace_and_role():
    charts = {
        "app": APP | {"after": ["ray", "store", "certManager"], "role": ROLE, "values": {"key": "planted"}},
        "store": APP | {"chart": "oci://example.com/charts/store", "repository": None},
        "beside": APP | {"namespace": "ray"},
    }
    config = eks() | {"ray": {"enabled": True}, "charts": charts}
    graph = planned(parse(config, secrets=[("charts", "app", "values", "key")]))
    app, store, beside = (graph.releases[name] for name in charts)
    (account,) = (each for each in graph.all(":PodIdentityAssociation") if each.inputs["namespace"] == "apps")
    namespace = graph.one(":Namespace", "main-charts-apps")
    for earlier in (store, graph.one(":RayCluster"), graph.releases["cert-manager"], account, namespace):
        assert graph.waits_for(app, earlier)
    assert not graph.waits_for(store, graph.one(":RayCluster"))
    assert graph.waits_for(beside, graph.one(":Namespace", "main-ray-ray"))
    assert [each.name for each in graph.all(":Namespace") if "charts" in each.name] == [namespace.name]
    assert (
        namespace.options["retainOnDelete"]
        and graph.one(":Namespace", "main-ray-ray").options["retainOnDelete"]
    )
    assert (store.inputs["chart"], app.inputs["values"]) == (
        "oci://example.com/charts/store",
        {"key": "[secret]"},
    )


def test_a_folder_is_checked_and_an_edit_to_it_is_a_change(tmp_path, monkeypatch):
    def stack(**more):
        return parse(
            sandbox(mirror="mirror", charts={"app": {"chart": "./app", "namespace": "apps", **more}})
        )

    def faults(**more):
        return " ".join(map(str, source_problems(stack(**more), ChartSource("mirror"))))

    monkeypatch.chdir(tmp_path)
    assert "has no Chart.yaml" in faults()
    (tmp_path / "app").mkdir()
    (tmp_path / "app/Chart.yaml").write_text("version: 1.10.0\n")
    assert (faults(), faults(version="1.10.0")) == ("", "")
    assert "The folder has 1.10.0" in faults(version="1.1.0")
    before = planned(stack()).releases["app"].inputs
    (tmp_path / "app/values.yaml").write_text("a: 1\n")
    assert before["chart"] == "./app"
    assert planned(stack()).releases["app"].inputs["description"] != before["description"]


def test_an_ingress_class_or_issuer_that_nothing_makes_is_warned_of():
    def warned(**more):
        expose = {"hostname": "ml.example.com", "ingressClass": "traefik", "issuer": "letsencrypt"}
        kubeflow = {"enabled": True, "users": ["ml@example.com"], "expose": expose}
        return [each for each in parse(sandbox(kubeflow=kubeflow, **more)).warnings() if "expose" in each]

    first, second = warned()
    assert "IngressClass `traefik`" in first and "ClusterIssuer `letsencrypt`" in second
    assert warned(charts={"traefik": APP}) == [second]
    assert warned(charts={"traefik": APP, "issuer": APP | {"values": {"name": "letsencrypt"}}}) == []
