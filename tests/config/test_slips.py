"""Slips of the hand in a stack file are named, and users' own keys are left alone."""

import json

import pytest

from gpuyard.config import StackError, load_file, parse
from gpuyard.config.files import read_file
from gpuyard.config.slips import slip_warnings
from support.stacks import planned, sandbox

HEAD = "config:\n  gpuyard:cluster: {target: sandbox}\n  gpuyard:pools:\n    cpu:\n      count: 1\n"
K3S = (
    "config:\n  gpuyard:pools: {s: {role: server, hosts: [10.0.0.1]}}\n  gpuyard:cluster:\n    target: k3s\n"
)


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, project=None):
        if project:
            (tmp_path / "Pulumi.yaml").write_text(f"name: lab\nruntime: python\n{project}")
        (tmp_path / "Pulumi.x.yaml").write_text(text)
        return load_file(tmp_path / "Pulumi.x.yaml")

    return write_and_load


def nested(levels, inner):
    return "{a: " * levels + inner + "}" * levels


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("  l4: {gpu: {count: 1}}\n", "gpuyard:pools: `l4` on line 6 is indented too little"),
        ("  l4:\n    count: 2\n  t4:\n", "(?s)`l4` on line 6.*`t4` on line 8"),
        ("l4: {min: 0, max: 2}\n", "`l4` on line 6 is indented too little"),
        ("  max: 4\n", "gpuyard:pools.cpu: `max` on line 6 is indented too little"),
        ("  gpuyard:ray:\n  enabled: true\n", "gpuyard:ray: `enabled` on line 7 is indented too little"),
        ("  gpuyard:tenants:\n    a: {}\n  b: {gpus: 0}\n", "gpuyard:tenants: `b` on line 8"),
        (
            "  gpuyard:gpu:\n    values:\n      gpuyard:ray: {}\n",
            "`gpuyard:ray` on line 8 is indented too far",
        ),
        ("aws:region: us-east-1\n", "`aws:region` on line 6 is outside `config:`"),
        ("ray: {enabled: true}\n", "`ray` on line 6 is outside `config:`"),
        ("  gpuyard.ray: {enabled: true}\n", "with its prefix: `gpuyard:ray`"),
        ("  gpuyard:\n    ray: {enabled: true}\n", "with its prefix"),
        ("  gpuyard:ray:enabled: true\n", "gpuyard:ray: A key has one colon"),
        ("  gpuyard:ray: {env: {IFNAME: eth0,ib0}}\n", "makes `ib0` a key. Quote"),
        ("  gpuyard:ray: {env: {GPUS: 0, 1}}\n", "makes `1` a key. Quote"),
        ("  gpuyard:gpu: {values: {tag:v1}}\n", "a colon and a space after `tag`"),
        ("  gpuyard:gpu: {values: {007: a}}\n", "would not keep a key on line 6"),
        ("  gpuyard:gpu: {values: {a: !ref b}}\n", "as a tag"),
        ("  gpuyard:tenants: {a: {server: 'https://[:::]'}}\n", "tenants.a.server: Its IPv6 address"),
        ("  gpuyard:mirror: 'https://[::'\n", "gpuyard:mirror: Its IPv6 address"),
        ("  gpuyard:tenants: {a: {server: 'https://a:99999'}}\n", "tenants.a.server: .* port"),
        (f"  a: &a {nested(20, '1')}\n  gpuyard:gpu: {{values: {nested(50, '*a')}}}\n", "levels of nesting"),
        (f"  gpuyard:gpu: '{json.dumps([[]])[0] * 100}{']' * 100}'\n", "levels of nesting"),
        (f"  s: &s {'x' * 20000}\n  gpuyard:gpu: {{values: {{a: [{'*s, ' * 300}]}}}}\n", "4 MiB of text"),
    ],
    ids=lambda value: value[:24],
)
def test_a_slip_is_refused_with_its_line_and_cure(load, rest, message):
    with pytest.raises(StackError, match=message):
        load(HEAD + rest)


@pytest.mark.parametrize(
    "rest",
    [
        "  owner: ml\n  max: 4\n",
        "  bucket: {name: data, region: eu, count: 2}\n",
        "  lab:l4: {gpu: {count: 1}}\n",
        "  lab:storage: {bucket: data}\n",
        "  gpuyard:ray: {enabled: true}\n  version: 3\n",
        "  big: &big {count: 2}\n  gpuyard:gpu: {values: {a: *big}}\n",
        "  gpuyard:ray: {env: {A: x, B: }}\n",
        "  gpuyard:gpu: {values: {cookie: {secure: true}}}\n",
        "  gpuyard:mirror: 2026\n",
        "x-notes: {why: testing}\n",
    ],
)
def test_what_is_no_slip_passes_in_silence(load, rest):
    stack = load(HEAD + rest)
    assert (list(stack.pools), list(slip_warnings(stack)), stack.secret_sections) == (["cpu"], [], set())


@pytest.mark.parametrize(
    ("rest", "warning"),
    [
        ("  lab:cluster: {version: '1.35'}\n", "does not read `lab:cluster`"),
        ("  lab:pools: {l4: {max: 8}}\n", "move that to `gpuyard:pools`"),
        ("    gpu: {count: 1}\n", "Pool gpu has no GPUs"),
    ],
)
def test_a_slip_that_could_be_meant_is_a_warning(load, rest, warning):
    assert any(warning in each for each in planned(load(HEAD + rest)).plan.warnings)


@pytest.mark.parametrize(
    "rest",
    [
        "    registries: {r.io: {username: u, password:hunter2}}\n",
        "    registries: {r.io: {username: u, password=hunter2}}\n",
        "    registries: {r.io: {username: u, password hunter2}}\n",
        "    registries: {r.io: {username: u, password: a,hunter2}}\n",
        "    registries: {r.io: {username: u, password:hunter2: x}}\n",
        "    registries: {'https://u:hunter2@r.io': {}}\n",
        "    proxy: {url: 'u:hunter2@proxy'}\n",
        "    proxy: {http://u:hunter2@proxy}\n",
        "  gpuyard:ray: {env: {HF_TOKEN=hunter2}}\n",
        "  gpuyard:ray:\n    env:\n      HF_TOKEN=hunter2:\n",
        "  gpuyard:mirror:https://u:hunter2@charts: x\n",
    ],
)
def test_no_message_repeats_a_credential(load, rest):
    with pytest.raises(StackError) as raised:
        load(K3S + rest)
    assert "hunter2" not in str(raised.value)


def test_helm_values_read_their_switches_as_helm_does(load):
    given = (
        "{a: no, b: [On, n], c: 'off', env: [{name: A, value: on}], podLabels: {d: yes}, e: {enabled: 'no'}}"
    )
    assert load(f"{HEAD}  gpuyard:gpu: {{values: {given}}}\n").gpu.values == {
        "a": False,
        "b": [True, False],
        "c": "off",
        "env": [{"name": "A", "value": "on"}],
        "podLabels": {"d": "yes"},
        "e": {"enabled": False},
    }
    in_code = parse(sandbox(gpu={"values": {"gfd": {"enabled": "false"}}}))
    assert in_code.gpu.values == {"gfd": {"enabled": False}}


def test_the_projects_config_counts_where_the_stack_has_none(load):
    project = (
        "config:\n  aws:region: eu-west-1\n  gpuyard:ray: {value: {enabled: true}}\n"
        "  gpuyard:pools: {value: {other: {count: 3}}}\n"
    )
    stack = load(HEAD, project)
    assert (stack.ray.enabled, list(stack.pools), stack.providers) == (
        True,
        ["cpu"],
        {"aws:region": "eu-west-1"},
    )
    assert list(load("{}", f"{project}  gpuyard:cluster: {{value: {{target: sandbox}}}}\n").pools) == [
        "other"
    ]
    with pytest.raises(StackError, match=r"gpuyard:ray: .* below `value:`. \(In Pulumi.yaml.\)"):
        load(HEAD, "config:\n  gpuyard:ray: {enabled: true}\n")


def test_a_file_keeps_its_ciphertexts_and_environment(tmp_path):
    (file := tmp_path / "a.yaml").write_text(f"environment: [aws]\n{HEAD}  aws:token: {{secure: abc}}\n")
    read = read_file(file)
    assert (read.environment, read.ciphertexts) == (["aws"], {("aws:token",): "abc"})
