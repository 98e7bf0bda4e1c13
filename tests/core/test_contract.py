"""The contract of an add-on, as one from outside the package meets it."""

import shutil
import sys
from importlib.metadata import version

import pytest

import gpuyard
import gpuyard.components as api
from gpuyard.components import Addon, Chart, ChartSettings, Platform, StackError, load_file, parse, record
from support.command_line import write_stack
from support.paths import ROOT
from support.stacks import Graph, planned, problems, sandbox

CHART = Chart("app", "https://charts.example.com", "1.0.0")


def addon(key, build=lambda self: [], **members):
    return type(key.title(), (Addon,), {"key": key, "build": build, **members})


def built(stack, *kinds):
    return Graph(record(lambda: Platform("main", stack, extra_addons=kinds)))


def test_every_public_name_is_there():
    assert all(getattr(api, name) for name in api.__all__)
    assert gpuyard.__version__ == api.__version__ == version("gpuyard")
    assert not hasattr(api, "merge")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/addon/tracking.py", tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield tmp_path
    sys.modules.pop("tracking", None)


def test_its_section_is_checked_and_gives_version_values_and_secrecy(folder):
    def graph(**tracking):
        config = sandbox(addons=["tracking:Tracking"], tracking=tracking)
        return planned(load_file(write_stack(folder / "Pulumi.dev.yaml", config)))

    assert "tracking" not in graph().releases
    made = graph(enabled=True, version="2.0.0", values={"token": {"secure": "v1:AAAA"}, "plain": 1})
    release = made.releases["tracking"]
    assert release.inputs["version"] == "2.0.0"
    assert release.inputs["values"] == {"retentionDays": 30, "token": "[secret]", "plain": "[secret]"}
    assert made.waits_for(
        made.one(":Namespace", "main-tracking-tracking"), made.releases["local-path-provisioner"]
    )
    with pytest.raises(StackError, match=r"gpuyard:tracking.retentionDay: .*`retentionDays`"):
        graph(retentionDay=1)


@pytest.mark.parametrize(
    ("name", "cure"),
    [("tracking", "module:Class"), ("absent:Thing", "beside the stack file"), ("json:loads", "no add-on")],
)
def test_a_name_that_is_no_add_on_is_refused(name, cure):
    assert cure in problems(sandbox(addons=[name]))["gpuyard:addons[0]"]


@pytest.mark.parametrize(
    ("kinds", "said"),
    [
        (
            [addon("a", after=("b",)), addon("b", partly_after=("a",))],
            "wait for each other: (a after b|b after a)",
        ),
        ([addon("a", after=("rey",))], "Did you mean `ray`"),
        ([addon("a", section="dashbord")], "Did you mean `dashboard`"),
        ([addon("ray")], "which another add-on has"),
    ],
)
def test_a_wrong_declaration_is_a_named_error(kinds, said):
    with pytest.raises(StackError, match=said):
        built(sandbox(), *kinds)


@pytest.mark.parametrize(("section", "copied"), [("dashboard", True), ("dashbord", True), ("gpu", False)])
def test_a_misspelt_section_keeps_secrets_secret(section, copied):
    """As add-ons for 0.1.0 call `release`."""

    def build(self):
        own = self.stack.dashboard
        settings = ChartSettings(values=own.values) if copied else own
        return [self.release(CHART, settings, section=section, namespace="default", values={}, after=[])]

    stack = parse(sandbox(dashboard={"values": {"key": "planted"}}), secrets=[("dashboard", "values", "key")])
    assert built(stack, addon("old", build)).releases["app"].inputs["values"] == {"key": "[secret]"}


def test_a_class_can_be_renamed_and_keep_its_urns():
    graph = built(sandbox(), addon("new", type_name="Old"))
    assert graph.one("gpuyard:addons:Old").name == "main-new"


def test_an_add_on_for_the_first_release_may_have_settings_of_its_own():
    def build(self):
        return [self.namespace(self.settings)]

    graph = built(sandbox(), addon("old", build, settings=property(lambda self: "mine")))
    assert graph.one(":Namespace", "main-old-mine")
