"""VMs for k3s and kubeadm. The account is a stand-in."""

import pulumi
import pytest
import yaml
from cryptography.hazmat.primitives import serialization

from support.stacks import planned
from support.stand_ins.aws_account import StandInAccount, acceptance, ec2

INSTANCE = "aws:ec2/instance:Instance"
L4 = {"l4": {"instanceTypes": ["g6.xlarge"], "count": 2}}


def zone_of(graph, vm):
    return graph.one(INSTANCE, f"main-{vm}").inputs["subnetId"].split()[1][-1]


def test_vms_go_through_the_host_code():
    graph = planned(acceptance("ec2-k3s"))
    assert [vm.name for vm in graph.all(INSTANCE)] == ["main-control-1", "main-l4-1", "main-l4-2"]
    needed = [*graph.all(":Route"), *graph.all("IngressRule"), *graph.all("EgressRule")]
    for vm in graph.all(INSTANCE):
        install = graph.one("remote:Command", f"{vm.name}-install")
        assert all(graph.waits_for(install, earlier) for earlier in [vm, *needed])
    assert graph.waits_for(graph.one("remote:Command", "main-control-1-install"), graph.one(":Eip"))
    assert graph.plan.outputs["sshKey"] == "[secret]"


def test_only_the_allowed_ranges_get_in():
    graph = StandInAccount().up(ec2(L4))
    rules = [rule.inputs for rule in graph.all("IngressRule")]
    outside = {(rule["cidrIpv4"], rule["fromPort"], rule["toPort"]) for rule in rules if "cidrIpv4" in rule}
    assert outside == {("203.0.113.0/24", 22, 22), ("203.0.113.0/24", 6443, 6443)}
    (inside,) = [rule for rule in rules if "cidrIpv4" not in rule]
    assert inside["referencedSecurityGroupId"] == inside["securityGroupId"]


def test_each_vm_is_given_a_host_key_of_its_own_and_it_stays_secret():
    account = StandInAccount()
    graph = account.up(ec2(L4))
    pinned = set()
    for vm in graph.all(INSTANCE):
        assert vm.inputs["userData"] == "[secret]" and "userData" in vm.options["additionalSecretOutputs"]
        keys = yaml.safe_load(account.inputs[INSTANCE, vm.name]["userData"])["ssh_keys"]
        public = serialization.load_ssh_private_key(keys["ed25519_private"].encode(), None).public_key()
        assert public == serialization.load_ssh_public_key(
            account.remembered[f"{vm.name}-host"]["public"].encode()
        )
        pinned.add(keys["ed25519_public"])
    assert len(pinned) == 3
    assert "PRIVATE KEY" not in repr(graph.plan)


def test_workers_share_a_zone_that_has_their_type_and_servers_spread():
    servers = {"control": {"role": "server", "instanceTypes": "m6i.large", "count": 3}}
    graph = StandInAccount(offered={"g6.xlarge": "df"}).up(ec2(L4 | servers))
    assert [zone_of(graph, vm) for vm in ("l4-1", "l4-2", "control-1", "control-2", "control-3")] == list(
        "dddab"
    )
    assert len(graph.all(":Eip")) == 3


def test_growing_a_pool_touches_no_other_resource():
    account = StandInAccount()
    before = account.up(ec2(L4))
    after = {each.urn: each for each in account.up(ec2({"l4": L4["l4"] | {"count": 3}})).plan.resources}
    assert all(after[each.urn] == each for each in before.plan.resources)


@pytest.mark.parametrize("change", [{"vpcCidr": "10.1.0.0/16"}, {"subnet": "subnet-0000000a"}])
def test_the_vms_network_cannot_change(change):
    account = StandInAccount(subnets={"subnet-0000000a": ("a", "vpc-1")})
    account.up(ec2())
    with pytest.raises(pulumi.RunError, match=r"vpcCidr: The VMs are in 10\.0\.0\.0/16"):
        account.up(ec2(**change))
    assert not any(kind.endswith((":Instance", ":Vpc", ":SecurityGroup")) for kind, _ in account.inputs)
