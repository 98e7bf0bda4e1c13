"""The report as a Markdown parser reads it."""

import re
from dataclasses import replace

import pulumi
import pytest
from markdown_it import MarkdownIt
from pulumi_kubernetes.core.v1 import Namespace, PersistentVolumeClaim
from pulumi_kubernetes.helm.v3 import Release

from gpuyard.cli.report.markdown import MAX_BYTES, markdown
from gpuyard.cli.report.order import flowchart
from gpuyard.components.changes.edits import edits_between
from gpuyard.components.changes.offline import compare
from gpuyard.components.changes.words import code, prose
from gpuyard.components.planning import record
from support.report import edited, report_on
from support.stacks import sandbox

BASE = sandbox(dashboard={"enabled": True})
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
AWKWARD = [
    "```\n# heading\n```",
    "<img src=x> <!-- ",
    "[link](//example.com) ![image](x)",
    "@someone #12 *bold* _it_ ~~gone~~ | cell",
    "`` ` ``",
    "\x1b[2J\r\u202e\u2028",
]


def with_values(old, new):
    return report_on(edited(BASE, {"dashboard.values": old}), edited(BASE, {"dashboard.values": new}))


def shape(text):
    return [(token.type, [child.type for child in token.children or ()]) for token in PARSER.parse(text)]


def test_helm_values_are_compared_key_by_key():
    old = {"replicaCount": 1, "same": 1, "podLabels": {"a.b/c": "x"}, "script": "one\ntwo\nthree\nfour\n"}
    new = {"replicaCount": 2, "same": 1, "ingress": {"enabled": True}, "script": "one\ntwo\nthree\n4\n"}
    (block,) = [token for token in PARSER.parse(markdown(with_values(old, new))) if token.info == "diff"]
    assert block.content.splitlines() == [
        "! update Release main-dashboard",
        '-     values.podLabels["a.b/c"]: "x"',
        "-     values.replicaCount: 1",
        "+     values.replicaCount: 2",
        "!     values.script:",
        "        three",
        "-       four",
        "+       4",
        "        ",
        "+     values.ingress.enabled: true",
    ]


def test_a_change_at_the_end_of_a_long_value_is_shown():
    hosts = [f"host-{n}" for n in range(200)]
    assert '"host-199", "added"]' in markdown(with_values({"hosts": hosts}, {"hosts": [*hosts, "added"]}))


def test_an_entry_put_first_in_a_list_shifts_nothing():
    old = [{"name": "B", "value": "2"}]
    (edit,) = edits_between({"env": old}, {"env": [{"name": "A", "value": "1"}, *old]})
    assert (edit.path, edit.old, edit.new) == (("env", "A", "value"), None, "1")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"grafana": {"adminPassword": "hunter2"}}),
        ({"credentials": {"user": "hunter2"}}, {}),
        ({}, {"env": [{"name": "HF_TOKEN", "value": "hunter2"}]}),
        ({}, {"env": [{"name": "HF_TOKEN", "value": "hunter2"}] * 2}),
        ({}, {"mixed": ["text", {"apiKey": "hunter2"}]}),
        ({}, {"database": "postgres://app:hunter2@db/app"}),
        ({"args": []}, {"args": ["--client-secret=hunter2"]}),
        ({"file": "a: 1\n"}, {"file": "a: 1\npassword: hunter2\n"}),
        ({}, {"tls": "-----BEGIN PRIVATE KEY-----\nhunter2"}),
        ({"id": "hunter2"}, {"id": "[secret]"}),
        ({"ids": ["a", "hunter2"]}, {"ids": ["a", "[secret]"]}),
        ({"block": {"id": "hunter2"}}, {"block": "[secret]"}),
    ],
)
def test_what_looks_like_a_secret_is_hidden(old, new):
    shown = repr(edits_between(old, new))
    assert "[secret]" in shown and "hunter2" not in shown


def test_a_secret_in_plain_text_is_seen_to_change_and_not_shown():
    old, new = (sandbox(ray={"enabled": True, "env": {"KEY": text}}) for text in ("hunter2", "hunter3"))
    text = markdown(report_on(old, new))
    assert "stringData: [secret] changes" in text and "hunter" not in text


@pytest.mark.parametrize("text", AWKWARD)
def test_users_text_stays_text(text):
    plain = replace(with_values({"k": "a\nb"}, {"k": "c\nd", "l": "e"}), warnings=[])
    awkward = with_values({"k": "a\nb"}, {"k": f"c\n{text}", text: text})
    shown = markdown(replace(awkward, name=text, warnings=[]))
    assert shape(shown) == shape(markdown(plain))
    assert all(line.isprintable() for line in shown.split("\n"))
    for inline in (prose(f"Of {text}."), code(text)):
        (children,) = [token.children for token in PARSER.parse(inline) if token.children]
        assert {child.type for child in children} <= {"text", "code_inline"}
        assert not any("@" in child.content for child in children if child.type == "text")


def test_a_huge_diff_is_cut_and_hides_no_other_change():
    huge = {"dashboard.values": {f"key{n}": "é" * 500 for n in range(3000)}, "pools.l4.count": 2}
    report = report_on(BASE, edited(BASE, huge))
    text = markdown(report)
    assert len(text.encode()) <= MAX_BYTES
    assert re.search(r"29\d\d more lines cut to fit", text)
    assert "nodes.pools.l4.max: 2" in text
    assert [token.info for token in PARSER.parse(text) if token.type == "fence"][-1] == "mermaid"
    assert max(len(change["edits"]) for change in report.document()["changes"]) == 3000


def test_the_verdict_survives_the_cut():
    def claims():
        for n in range(1200):
            PersistentVolumeClaim(f"{'x' * 60}{n}", metadata={"name": f"claim-{n:04}", "namespace": "team"})

    text = markdown(replace(report_on(BASE, BASE), diff=compare(record(claims).resources, [])))
    assert len(text.encode()) <= MAX_BYTES
    assert "`team/claim-0009` and 1190 more, with all data" in text.partition("####")[0]
    assert "more resources cut to fit" in text


def test_the_picture_has_direct_edges_alone():
    def program():
        def release(name, *after):
            return Release(name[0], name=name, chart="c", opts=pulumi.ResourceOptions(depends_on=after))

        first = release("a")
        second = release("b", Namespace("between", opts=pulumi.ResourceOptions(depends_on=[first])))
        release('d"]', first, second, release("c"))

    assert flowchart(compare([], record(program).resources).changes)[:6] == [
        "flowchart LR",
        "  cluster([cluster])",
        '  cluster --> r0["a: create"]:::create',
        '  r0 --> r1["b: create"]:::create',
        '  cluster --> r2["c: create"]:::create',
        '  r1 & r2 --> r3["d#34;#93;: create"]:::create',
    ]
