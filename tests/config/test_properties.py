"""What holds for every stack that is accepted, over generated stacks of every target."""

import re
import shlex
from graphlib import TopologicalSorter

from hypothesis import HealthCheck, assume, given, seed, settings
from hypothesis import strategies as st

from gpuyard.config import StackError, parse
from support.stacks import planned

# Whatever it is spliced into, it would run, or end a quoted text or a YAML value.
HOSTILE = "a'b\"c $(touch pwned) `id`; \\ {x: [y"
# Words that gpuyard's own resource names are made of, so that a pool's name may collide with one.
WORDS = ["a", "b", "a-b", "gpu", "ray", "main", "check", "gpuyard-check", "context", "node", "0", "x" * 30]

names = st.sampled_from(WORDS) | st.from_regex(r"[a-z0-9]([a-z0-9-]{0,28}[a-z0-9])?", fullmatch=True)
effects = st.sampled_from(["NoSchedule", "NoExecute", "PreferNoSchedule"])
taints = st.lists(
    st.builds("{}=v:{}".format, st.sampled_from(["team", "a.io/b"]), effects), max_size=2, unique=True
)
shapes = st.fixed_dictionaries(
    {},
    optional={
        "gpu": st.fixed_dictionaries({}, optional={"timeSlicing": st.integers(1, 8)}),
        "taints": taints,
        "labels": st.dictionaries(st.sampled_from(["rack", "a.io/b"]), st.sampled_from(["1", True, "x.y"])),
        "dedicated": st.booleans(),
    },
)
SSH = {"user": "ubuntu", "privateKeyPath": HOSTILE}


def sized(target, index, shape):
    if target in ("k3s", "kubeadm"):
        return {"hosts": [f"192.0.2.{index + 1}"], "role": "worker" if index else "server"}
    if target == "eks":
        return {"instanceTypes": ["g5.2xlarge" if "gpu" in shape else "m6i.4xlarge"], "min": 1, "max": 4}
    return {"count": 1}


@st.composite
def stacks(draw):
    target = draw(st.sampled_from(["sandbox", "existing", "k3s", "kubeadm", "eks", "kind"]))
    pools = {"system": {}} | draw(st.dictionaries(names, shapes, min_size=1, max_size=4))
    own = {"k3s": {"ssh": SSH}, "kubeadm": {"ssh": SSH}, "existing": {"context": HOSTILE}}
    config = {
        "aws:region": "us-east-1",
        "cluster": {"target": target, **own.get(target, {})},
        "pools": {name: shape | sized(target, n, shape) for n, (name, shape) in enumerate(pools.items())},
        "gpu": {"stack": draw(st.sampled_from(["device-plugin", "operator"])), "values": {"text": HOSTILE}},
        "ray": {"enabled": True, "env": {"TEXT": HOSTILE}},
        "tenants": draw(st.dictionaries(names, st.just({"gpus": 0}), max_size=2)),
        "mirror": HOSTILE,
    }
    for section in draw(st.sets(st.sampled_from(["dashboard", "monitoring"]))):
        config[section] = {"enabled": True}
    if draw(st.booleans()):
        config["kubeflow"] = {"enabled": True, "users": [f"{draw(names)}@example.com"]}
    return config


def check_names(graph):
    objects = [r for r in graph.plan.resources if r.type.startswith("kubernetes:")]
    identities = []
    for resource in objects:
        is_release = resource.type.endswith(":Release")
        meta = resource.inputs if is_release else resource.inputs["metadata"]
        assert re.fullmatch(r"[a-z0-9]([a-z0-9.:-]*[a-z0-9])?", meta["name"]), resource.urn
        limit = 53 if is_release else 63 if resource.type.endswith((":Namespace", ":Service")) else 253
        assert len(meta["name"]) <= limit, resource.urn
        identities.append((resource.type, resource.options["provider"], meta.get("namespace"), meta["name"]))
    assert len(set(identities)) == len(identities)


def check_gpu_pods(stack, graph):
    groups = graph.one("RayCluster", "main-ray").inputs["spec"]["workerGroupSpecs"]
    pods = [(group["groupName"], group["template"]["spec"]) for group in groups]
    checks = [check.inputs for check in graph.all("gpuyard:GpuCheck")]
    pods += [(check["pool"], check["job"]["spec"]["template"]["spec"]) for check in checks]
    assert {name for name, _ in pods} >= {pool.name for pool in stack.gpu_pools}
    for name, pod in pods:
        (chosen,) = [pool for pool in stack.layout if pod["nodeSelector"].items() <= pool.labels.items()]
        assert chosen.name == name
        tolerated = {(toleration["key"], toleration["effect"]) for toleration in pod["tolerations"]}
        assert {(taint.key, taint.effect) for taint in chosen.taints} <= tolerated


def check_shell(graph):
    for resource in graph.all(":Command"):
        for verb in ("create", "update", "delete"):
            command = resource.inputs.get(verb) or ""
            assert "pwned" not in command.replace(shlex.quote(HOSTILE), ""), resource.urn


@seed(8)
@settings(max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(stacks())
def test_an_accepted_stack_has_sound_names_order_placement_and_shell(config):
    try:
        stack = parse(config)
    except StackError:
        assume(False)
    # Two resources of one name would raise here, as they do in the engine.
    graph = planned(stack)
    order = TopologicalSorter({resource.urn: resource.depends_on for resource in graph.plan.resources})
    assert len(list(order.static_order())) == len(graph.plan.resources)
    check_names(graph)
    check_gpu_pods(stack, graph)
    check_shell(graph)


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.just(HOSTILE),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2),
    max_leaves=3,
)


def paths(value, path=()):
    children = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


@seed(8)
@settings(max_examples=600, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(stacks(), st.data())
def test_any_value_anywhere_gives_a_stack_or_problems_that_name_a_key(config, data):
    broken = replaced(config, data.draw(st.sampled_from(list(paths(config)))), data.draw(junk))
    try:
        stack = parse(broken)
    except StackError as error:
        assert error.problems
        assert all(problem.path and problem.message for problem in error.problems)
    else:
        assert all(isinstance(warning, str) for warning in stack.warnings())
        assert stack.layout
