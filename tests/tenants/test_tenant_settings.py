import pytest

from gpuyard.config import parse
from support.stacks import problems, sandbox

SCALING = {
    "cpu": {"count": 1},
    "l4": {"min": 0, "max": 2, "gpu": {}},
    "h100": {"count": 1, "gpu": {"count": 8}},
}


def warnings(**sections):
    return [text for text in parse(sandbox(**sections)).warnings() if "enant" in text]


@pytest.mark.parametrize(
    ("tenant", "key", "cure"),
    [
        ({"gpus": -1}, "gpus", "0 or more"),
        ({"gpu": 1}, "gpu", "`gpus`"),
        ({"via": "clusterapi"}, "via", "`cluster-api`"),
        ({"pools": ["l5"]}, "pools[0]", "No such pool"),
        ({"pools": []}, "pools", "at least 1"),
        ({"gpus": 1, "pools": ["cpu"]}, "pools", "None of these has GPUs"),
        ({"quota": {"requests.nvidia.com/gpu": 9}}, 'quota["requests.nvidia.com/gpu"]', "`gpus`"),
        ({"quota": {"pods": "many"}}, "quota.pods", "quantity"),
        ({"server": "research.example.com"}, "server", "https://"),
        ({"gpuOperator": True, "privileged": True}, "gpuOperator", "gpuyard:gpu.stack"),
        ({"kuberay": "maybe"}, "kuberay.enabled", "true or false"),
    ],
)
def test_a_mistake_names_its_key_and_cure(tenant, key, cure):
    found = problems(sandbox(tenants={"research": tenant}))
    assert list(found) == [f"gpuyard:tenants.research.{key}"]
    assert cure in found[f"gpuyard:tenants.research.{key}"]


def test_a_name_must_suit_a_service():
    assert "Start with a letter" in problems(sandbox(tenants={"3d": {}}))["gpuyard:tenants.3d"]


def test_the_number_of_tenants_is_limited():
    assert "100" in problems(sandbox(tenants={f"t{n}": {} for n in range(101)}))["gpuyard:tenants"]


def test_gpu_operator_inside_needs_consent_to_privileged_pods():
    stack = sandbox(gpu={"stack": "operator"}, tenants={"a": {"gpuOperator": True}})
    assert "privileged: true" in problems(stack)["gpuyard:tenants.a.gpuOperator"]


def test_cluster_api_needs_cert_manager():
    stack = sandbox(certManager={"enabled": False}, tenants={"a": {"via": "cluster-api"}})
    assert "needs cert-manager" in problems(stack)["gpuyard:tenants.a.via"]


def test_a_switch_and_a_map_turn_on_an_inner_chart_alike():
    tenants = {"a": {"kuberay": True}, "b": {"kuberay": {"enabled": True}}, "c": None}
    assert [t.kuberay.enabled for t in parse(sandbox(tenants=tenants)).tenants.values()] == [
        True,
        True,
        False,
    ]


def test_pools_that_scale_must_share_a_label_that_no_other_has():
    tenants = {"a": {"gpus": 1, "pools": ["l4", "h100"]}}
    assert "`labels`" in problems(sandbox(pools=SCALING, tenants=tenants))["gpuyard:tenants.a.pools"]

    everywhere = {name: pool | {"labels": {"team": "a"}} for name, pool in SCALING.items()}
    assert "gpuyard:tenants.a.pools" in problems(sandbox(pools=everywhere, tenants=tenants))

    stack = parse(sandbox(pools=everywhere | {"cpu": {"count": 1}}, tenants=tenants))
    assert stack.tenants["a"].shared_labels(stack) == {"team": "a"}


@pytest.mark.parametrize(
    ("sections", "text"),
    [
        ({"tenants": {"a": {"gpus": 2}}}, "at most 1"),
        ({"tenants": {"a": {}}}, "may use no GPU"),
        ({"tenants": {"a": {"gpus": 1, "pools": ["l4"]}}, "pools": SCALING}, "keeps one node"),
        ({"tenants": {"a": {"gpus": 1, "via": "cluster-api"}}, "mirror": "charts"}, "gpuyard:mirror"),
        ({"tenants": {name: {"gpus": 0, "localPort": 9000} for name in "ab"}}, "`localPort`"),
    ],
)
def test_what_is_allowed_but_unlikely_is_a_warning(sections, text):
    (warning,) = warnings(**sections)
    assert text in warning


def test_a_sound_tenant_gets_no_warning():
    assert warnings(tenants={"a": {"gpus": 1}, "b": {"gpus": 0}}) == []
