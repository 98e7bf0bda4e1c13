"""What is refused of hosts that are each fit alone, and of the removal of a server."""

import time

import pulumi
import pytest

from gpuyard.components.hosts import etcd
from gpuyard.components.hosts.compare import shared_addresses
from gpuyard.components.hosts.node_api import OWNED
from gpuyard.config import parse
from gpuyard.config.problems import Failure
from gpuyard.config.versions import upgrade_refusal
from support.stacks import planned


def stack(target="k3s", **cluster):
    pools = {"control": {"role": "server", "hosts": ["a.invalid"]}, "cpu": {"hosts": ["b.invalid"]}}
    return parse({"cluster": {"target": target, **cluster}, "pools": pools, "ray": {"enabled": False}})


def facts(own, public):
    return {"NODE_IP": own, "PUBLIC_IP": public}


def test_two_wireguard_nodes_behind_one_public_address_are_refused_where_that_is_the_endpoint():
    found = {"a": facts("10.0.0.1", "192.0.2.1"), "b": facts("10.0.0.2", "192.0.2.1")}
    (fault,) = shared_addresses(found, stack())
    assert fault.startswith("a, b have the same address, 192.0.2.1. Each WireGuard node needs")
    assert not list(shared_addresses(found, stack("kubeadm", network="wireguard")))


class ForwardedPorts(pulumi.runtime.Mocks):
    """Every probe finds the address that a desktop's hypervisor gives each of its VMs."""

    def __init__(self):
        self.made = []

    def new_resource(self, args):
        self.made.append(args.name)
        lines = f"TIME={int(time.time())} NODE_IP=10.0.2.15 PUBLIC_IP=10.0.2.15 NODE_INTERFACE=eth0"
        return args.name, args.inputs | {
            "value": "id",
            "stdout": f"{lines} NODE_NAME={args.name}".replace(" ", "\n"),
        }

    def call(self, args):
        raise AssertionError(args.token)


def test_two_nodes_with_one_address_stop_the_update_after_the_probes(monkeypatch):
    monkeypatch.setattr("gpuyard.components.hosts.listed.key_problems", lambda stack: ())
    monkeypatch.setattr("gpuyard.components.helm.charts.ChartSource.unavailable", lambda *_: {})
    answers = ForwardedPorts()
    with pytest.raises(Exception, match=r"a\.invalid, b\.invalid have the same address, 10\.0\.2\.15"):
        planned(stack(), answers=answers)
    assert "main-b.invalid-probe" in answers.made
    assert not [name for name in answers.made if name.endswith(("-prepare", "-install"))]


class Servers:
    """A stand-in for the API of three k3s servers, whose etcd refuses the first `refusals` removals."""

    def __init__(self, refusals=0):
        self.refusals, self.requests = refusals, 0
        self.nodes = {
            name: {
                "metadata": {"name": name, "annotations": {OWNED: "{}"}},
                "status": {"conditions": [{"type": "Ready", "status": "True"}]},
            }
            for name in ("s1", "s2", "s3")
        }

    def get(self, path):
        return self.nodes.get(path.rpartition("/")[2])

    def items(self, path, **query):
        return list(self.nodes.values())

    def patch(self, path, body):
        self.requests += 1
        if self.requests > self.refusals:
            self.get(path)["metadata"]["annotations"] |= body["metadata"]["annotations"] | {etcd.REMOVED: "x"}


def test_a_removal_that_k3s_cleared_is_asked_for_again():
    servers = Servers(refusals=1)
    etcd.leave(servers, "s3", 600)
    assert servers.requests == 2


def test_no_server_leaves_while_one_that_was_removed_is_back_in_etcd():
    servers = Servers()
    servers.nodes["s3"]["metadata"]["annotations"] = {}
    with pytest.raises(Failure, match="a member that the stack does not: s3"):
        etcd.leave(servers, "s2", 0)
    assert servers.requests == 0


def test_a_server_that_is_down_may_leave_and_one_that_the_quorum_needs_may_not():
    servers = Servers()
    servers.nodes["s3"]["status"]["conditions"] = []
    with pytest.raises(Failure, match="no quorum, as s3 is not Ready"):
        etcd.leave(servers, "s2", 0)
    for name in ("s3", "s2"):
        etcd.leave(servers, name, 600)
    assert servers.requests == 2


@pytest.mark.parametrize(
    ("running", "wanted", "cure"),
    [
        (
            "1.34",
            "1.36",
            '1.36 skips a minor: Kubernetes moves up one minor at a time. Give "1.34" or "1.35"',
        ),
        ("v1.35.2", "v1.34.9", 'Give "1.35" or "1.36"'),
        ("v1.35.10+k3s1", "v1.35.9+k3s1", "Set `release` to v1.35.10+k3s1"),
    ],
)
def test_a_version_out_of_reach_is_refused_with_the_cure(running, wanted, cure):
    assert cure in upgrade_refusal(running, wanted)
    assert upgrade_refusal(running, running) is None and upgrade_refusal("v1.34.13", "v1.35.1") is None
