import pytest

from gpuyard.config import cards, parse
from gpuyard.config.aws.catalogue import instance_types
from support.stacks import problems, sandbox

OPERATOR = {"gpu": {"stack": "operator"}}
MIG = "gpuyard:pools.p.gpu.mig"


def on_hosts(gpu):
    pools = {"p": {"role": "server", "gpu": gpu, "hosts": ["192.168.1.10"]}}
    return {"cluster": {"target": "k3s"}, "pools": pools, **OPERATOR}


def in_sandbox(gpu):
    return sandbox(pools={"cpu": {}, "p": {"gpu": gpu}}, **OPERATOR)


def on_existing(gpu):
    return {"cluster": {"target": "existing"}, "pools": {"p": {"gpu": gpu}}, **OPERATOR}


def on_aws(target, type_name, **pool):
    system = {"instanceTypes": ["m6i.large"], **({} if target == "eks" else {"role": "server"})}
    return {
        "aws:region": "us-east-1",
        "cluster": {"target": target, "allowedCidrs": ["8.8.8.8/32"]},
        "pools": {"system": system, "p": {"instanceTypes": [type_name], **pool}},
        **OPERATOR,
    }


def gpu_of(config):
    return next(pool.gpu for pool in parse(config).layout if pool.name == "p")


@pytest.mark.parametrize(
    ("model", "memory", "found"),
    [
        ("a100", None, [("a100", 80), ("a100", 40)]),
        ("a100", 39.5, [("a100", 40)]),
        ("NVIDIA A100-SXM4-80GB", None, [("a100", 80)]),
        ("a100_40g", None, [("a100", 40)]),
        ("NVIDIA H100 80GB HBM3", None, [("h100", 80)]),
        ("Tesla V100-PCIE-16GB", None, [("v100", None)]),
        ("4090", None, [("rtx-4090", None)]),
        ("RTX3090Ti", None, [("rtx-3090", 24)]),
        ("rtx-pro-server-6000", 96, [("rtx-pro-6000", 96)]),
        ("NVIDIA RTX PRO 4500 Blackwell Server Edition", None, [("rtx-pro-4500-server", 32)]),
        ("NVIDIA RTX 6000 Ada Generation", None, [("rtx-6000-ada", 48)]),
        ("l4", 5.6, [("l4", 24)]),
        ("l40s", None, [("l40s", 48)]),
        ("big", 80, []),
        (None, None, []),
    ],
)
def test_a_model_is_found_however_it_is_written(model, memory, found):
    assert [(card.name, card.memory_gib) for card in cards.matching(model, memory)] == found


def test_the_table_has_every_card_of_ec2_whose_facts_are_published():
    models = {kind.gpu_model for kind in instance_types().values() if kind.gpus}
    assert {model for model in models if not cards.matching(model)} == {"rubin"}


@pytest.mark.parametrize("target", [on_hosts, in_sandbox, on_existing])
@pytest.mark.parametrize(
    ("gpu", "said"),
    [
        ({"model": "l4", "mig": "1g.10gb"}, "The l4 has no MIG"),
        ({"model": "GeForce RTX 4090", "mig": {"1g.10gb": 2}}, "has no MIG"),
        ({"model": "a100", "memoryGiB": 80, "mig": "1g.5gb"}, "(80 GB) takes one of: 1g.10gb, 1g.20gb"),
        ({"model": "h200", "mig": "3g.40gb"}, "1g.18gb"),
        ({"memoryGiB": 40, "mig": "7g.80gb"}, "7g.40gb"),
        ({"mig": {"1g.5gb": 1, "3g.71gb": 1}}, "No card has all of these"),
        ({"mig": {"4g.40gb": 1, "2g.20gb": 2}}, "8 compute slices"),
        ({"model": "h100", "mig": {"3g.40gb": 2, "1g.10gb": 1}}, "9 memory slices"),
        ({"model": "a100-40gb", "mig": {"1g.10gb": 5}}, "10 memory slices"),
        ({"model": "a30", "mig": {"2g.12gb": 2, "1g.6gb": 1}}, "has 4"),
    ],
)
def test_impossible_mig_is_refused_on_every_target(target, gpu, said):
    assert said in problems(target(gpu))[MIG]


@pytest.mark.parametrize("target", ["eks", "k3s"])
def test_an_instance_type_decides_which_mig_is_possible(target):
    wanted = {"model": "big", "mig": {"3g.40gb": 1, "1g.10gb": 2}}
    assert "(40 GB) takes one of" in problems(on_aws(target, "p4d.24xlarge", gpu=wanted))[MIG]
    assert gpu_of(on_aws(target, "p4de.24xlarge", gpu=wanted)).allocatable == 24


@pytest.mark.parametrize(
    ("mig", "said"),
    [
        ({"1g.10g": 2}, "Did you mean `1g.10gb`"),
        ({"1g.10gb": 0}, "1 to 7"),
        ({"1g.10gb": True}, "1 to 7"),
        ({"1g.10gb": 1, "1G.10GB": 2}, "twice"),
        (["1g.10gb"], "like {3g.40gb: 1"),
        ({}, "Give a MIG profile"),
    ],
)
def test_mig_that_is_badly_written_gets_one_message(mig, said):
    found = problems(in_sandbox({"mig": mig}))
    assert found.keys() == {MIG} and said in found[MIG]


@pytest.mark.parametrize(
    ("gpu", "resources"),
    [
        ({"model": "a100-40gb", "mig": "1g.10gb"}, {"nvidia.com/gpu": 4}),
        ({"model": "gb300", "mig": "1g.35gb"}, {"nvidia.com/gpu": 7}),
        ({"model": "h200", "mig": "1g.35gb"}, {"nvidia.com/gpu": 4}),
        ({"model": "rtx-pro-5000", "mig": "1g.24gb"}, {"nvidia.com/gpu": 2}),
        ({"model": "next-year", "mig": "1g.10gb"}, {"nvidia.com/gpu": 7}),
        ({"mig": {"1g.10gb": "5"}}, {"nvidia.com/gpu": 5}),
        (
            {"count": 2, "timeSlicing": 3, "mig": {"1g.10gb": 2, "3g.40gb": 1, "2g.20gb": 1}},
            {"nvidia.com/mig-3g.40gb": 6, "nvidia.com/mig-2g.20gb": 6, "nvidia.com/mig-1g.10gb": 12},
        ),
    ],
)
def test_what_a_cut_card_advertises(gpu, resources):
    assert list(gpu_of(in_sandbox(gpu)).resources.items()) == list(resources.items())


@pytest.mark.parametrize(
    ("config", "preferred", "branch"),
    [
        (on_aws("k3s", "g7.2xlarge"), 580, 595),
        (on_aws("k3s", "g7.2xlarge", gpu={"model": "small"}), 580, 595),
        (on_aws("k3s", "g7.2xlarge"), 610, 610),
        (on_aws("k3s", "p3dn.24xlarge"), 595, 580),
        (on_hosts({"model": "rtx-pro-4500"}), 580, 580),
        (on_hosts({"model": "rtx-5090"}), 535, 570),
        (on_hosts({}), 535, 535),
    ],
)
def test_a_pool_gets_the_nearest_driver_that_knows_its_cards(config, preferred, branch):
    assert gpu_of(config).driver_branch(preferred) == branch


@pytest.mark.parametrize("target", ["eks", "kubeadm"])
@pytest.mark.parametrize("declared", [{}, {"gpu": {"count": 1}}, {"cpus": 4, "memoryGiB": 16}])
@pytest.mark.parametrize(
    ("type_name", "chips"),
    [("g4ad.xlarge", "AMD"), ("inf2.xlarge", "Inferentia"), ("trn1n.32xlarge", "Trainium")],
)
def test_other_makers_chips_are_refused_whatever_is_declared(target, declared, type_name, chips):
    said = problems(on_aws(target, type_name, **declared))["gpuyard:pools.p.instanceTypes[0]"]
    assert chips in said and "gpu.count" not in said
