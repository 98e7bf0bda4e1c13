"""The rules that make a chart of a layer, on small layers of our own."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from gpuyard.components.addons.kubeflow import chart
from gpuyard.components.addons.kubeflow.patches import POD, put, restart_on_change, secret, slot
from gpuyard.components.helm.charts import helm
from gpuyard.config.problems import Failure
from support.stand_ins.kubeflow_source import crd, layer_of, obj

pytestmark = pytest.mark.contract

AWKWARD = 'it\'s {{ .Values.x }} "q" \\n <&> é 😀\n---\nkind: Pod'
CONFIG = obj("ConfigMap", "config", data={"plain": "a", "file.yaml": "outer:\n  inner: [1]\n  other: b\n"})
SECRET = obj("Secret", "login", stringData={"password": "published-default"})
APP = obj(
    "Deployment",
    "app",
    "apps/v1",
    spec={"template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "app"}]}}},
)


def render(layer, **values):
    Path("values.yaml").write_text(yaml.safe_dump(values))
    text = helm("template", chart.write(layer).chart, "--values", "values.yaml")
    return {found["metadata"]["name"]: found for found in yaml.safe_load_all(text) if found}


def test_braces_and_other_text_arrive_unchanged(machine):
    layer = layer_of(machine, [obj("ConfigMap", "text", data={"text": AWKWARD})])
    own = obj("ConfigMap", "own", data={"text": AWKWARD})
    rendered = render(layer, objects={"own": own})
    assert rendered["text"]["data"] == rendered["own"]["data"] == {"text": AWKWARD}


def test_slots_take_values_and_otherwise_keep_upstreams(machine):
    patches = (
        slot("ConfigMap/con*", ("data", "plain"), "plain"),
        slot("ConfigMap/config", ("data", "file.yaml", "outer", "inner"), "inner"),
    )
    layer = layer_of(machine, [CONFIG], patches=patches)
    for settings, plain, inner in (
        ({}, "a", [1]),
        ({"plain": AWKWARD, "inner": {"k": [AWKWARD, False]}}, AWKWARD, {"k": [AWKWARD, False]}),
    ):
        data = render(layer, settings=settings)["config"]["data"]
        assert data["plain"] == plain
        assert json.loads(data["file.yaml"]) == {"outer": {"inner": inner, "other": "b"}}
    with pytest.raises(Failure, match="has no setting plane"):
        render(layer, settings={"plane": "a"})


def test_a_secret_comes_from_values_and_restarts_its_consumer(machine):
    layer = layer_of(machine, [SECRET, APP], patches=(secret("login", "login"), restart_on_change("app")))
    first, again, rotated = (
        render(layer, settings={"login": {"password": p}}) for p in ("YQ==", "YQ==", "Yg==")
    )
    assert first["login"] == obj("Secret", "login", data={"password": "YQ=="})
    assert first["app"] == again["app"] != rotated["app"]
    assert not any("published-default" in file.read_text() for file in Path(".gpuyard").rglob("*.*"))


def test_a_build_is_split_between_layers(machine):
    layer = layer_of(machine, [crd("Widget"), obj("Widget", "one", "example.com/v1")])
    crds = ("CustomResourceDefinition/*",)
    (definition,) = render(replace(layer, only=crds)).values()
    assert definition["metadata"]["annotations"] == {"helm.sh/resource-policy": "keep"}
    assert list(render(replace(layer, without=crds))) == ["one"]
    with pytest.raises(Failure, match="both a Widget and its CRD"):
        chart.write(layer)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"patches": (put("ConfigMap/gone", ("data",), {}),)}, "ConfigMap/gone > data matches nothing"),
        ({"patches": (put("ConfigMap/config", ("data", "gone"), ""),)}, "no `gone`"),
        ({"patches": (slot("ConfigMap/config", ("data", "file.yaml", "gone"), "x"),)}, "no `gone`"),
        (
            {"patches": (put("Deployment/app", (*POD, "containers", "gone", "image"), "", creates=1),)},
            "no `gone`",
        ),
        ({"without": ("Gone/*",)}, r"Gone/\* of layer test matches nothing"),
        ({"data": ("Gone/*",)}, r"Gone/\* of layer test matches nothing"),
    ],
)
def test_what_matches_nothing_is_an_error(machine, fields, message):
    with pytest.raises(Failure, match=message):
        chart.write(layer_of(machine, [CONFIG, APP], **fields))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (SECRET, "Secret login holds a default"),
        (obj("Namespace", "new"), r"exactly \['new'\]"),
        (obj("PersistentVolumeClaim", "disk"), "must list the claim disk"),
    ],
)
def test_a_new_credential_claim_or_namespace_cannot_slip_in(machine, new, message):
    with pytest.raises(Failure, match=message):
        chart.write(layer_of(machine, [new]))


def test_fields_that_controllers_fill_are_dropped(machine):
    rbac, admission = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"
    hooks = [
        {"name": "a", "clientConfig": {"caBundle": ""}},
        {"name": "b", "clientConfig": {"caBundle": "Yg=="}},
    ]
    objects = [
        obj("ClusterRole", "gathered", rbac, aggregationRule={}, rules=[]),
        obj("ClusterRole", "plain", rbac, rules=[]),
        obj("MutatingWebhookConfiguration", "hooks", admission, webhooks=hooks),
    ]
    rendered = render(layer_of(machine, objects))
    assert ("rules" in rendered["gathered"], "rules" in rendered["plain"]) == (False, True)
    assert rendered["gathered"]["metadata"]["annotations"] == chart.KEEP
    assert "annotations" not in rendered["plain"]["metadata"]
    assert [hook["clientConfig"] for hook in rendered["hooks"]["webhooks"]] == [{}, {"caBundle": "Yg=="}]


def test_two_machines_make_the_same_chart_and_a_change_makes_a_new_version(machine, monkeypatch):
    def made(objects):
        location = chart.write(layer_of(machine, objects))
        return location, {file: file.read_bytes() for file in Path(location.chart).rglob("*.*")}

    here = made([CONFIG, APP])
    shutil.rmtree(machine / "cache")
    (machine / "elsewhere").mkdir()
    monkeypatch.chdir(machine / "elsewhere")
    assert made([CONFIG, APP]) == here
    Path(here[0].chart, "templates/left-over.yaml").touch()
    changed, files = made([CONFIG])
    assert (changed.chart, files.keys()) == ("./.gpuyard/charts/kubeflow-test", here[1].keys())
    assert changed.version != here[0].version


def test_git_ignores_the_charts(machine):
    chart.write(layer_of(machine, [CONFIG]))
    subprocess.run(["git", "init", "--quiet"], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""
