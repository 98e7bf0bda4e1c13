"""What `up` does after AWS has failed, and what it refuses beforehand. The account is a stand-in."""

import threading

import pulumi
import pytest

from gpuyard.components import clusters
from gpuyard.components.aws import ec2_hosts
from gpuyard.config import parse
from gpuyard.config.aws.placeholders import placeholders
from gpuyard.config.problems import Failure
from support.stacks import planned, problems
from support.stand_ins.aws_account import StandInAccount, ec2, eks, gpu_pool

ROLE = "arn:aws:iam::210987654321:role/preview"
S3 = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"


@pytest.mark.parametrize(
    ("stuck", "change", "said"),
    [
        ("main", {"version": "1.36"}, "cluster gpuyard-plan has version 1.35, not 1.36"),
        ("main-system", {"version": "1.36"}, "node group system has version 1.35, not 1.36"),
        ("main-coredns", {"version": "1.36"}, "add-on coredns has version v1.35.0-eksbuild.1, not v1.36"),
        (
            "main-system",
            {"pools": {"system": {"instanceTypes": "m6i.large", "max": 5}}},
            "size 1 to 2, not 1 to 5",
        ),
    ],
)
def test_an_update_that_aws_never_made_stops_the_next_up(stuck, change, said):
    account = StandInAccount()
    account.up(eks(version="1.35"))
    account.stuck = (stuck,)
    with pytest.raises(pulumi.RunError, match=rf"{said}.*pulumi up --refresh"):
        account.up(eks(**{"version": "1.35"} | change))
    assert not any(kind.endswith(":Release") for kind, _ in account.inputs)


def test_a_group_that_never_started_is_replaced_once():
    account, stack = StandInAccount(), eks()
    account.up(stack)
    account.groups["system_2026"]["status"] = "CREATE_FAILED"
    graph = account.up(stack)
    group = graph.one(":NodeGroup")
    assert group.inputs["nodeGroupNamePrefix"] == "system_r" and group.options["deleteBeforeReplace"]
    assert "system failed to start" in graph.plan.warnings[0]
    again = account.up(stack).one(":NodeGroup")
    assert again.inputs == group.inputs and "deleteBeforeReplace" not in again.options


def test_a_failed_successor_does_not_cost_the_healthy_group_its_nodes_first():
    account = StandInAccount()
    account.up(eks())
    account.groups["system_2027"] = account.groups["system_2026"] | {"status": "CREATE_FAILED"}
    assert "deleteBeforeReplace" not in account.up(eks()).one(":NodeGroup").options


def test_a_group_that_could_not_be_deleted_is_not_taken_for_healthy():
    account = StandInAccount()
    account.up(eks())
    account.keep = lambda kind, inputs: None
    account.groups["system_2026"]["status"] = "DELETE_FAILED"
    with pytest.raises(pulumi.RunError, match="is DELETE_FAILED"):
        account.up(eks())


def test_nodes_that_a_lower_max_ends_are_warned_of():
    account = StandInAccount()
    account.up(eks())
    account.autoscale("system", 2)
    smaller = eks({"system": {"instanceTypes": ["m6i.large"], "min": 1, "max": 1}})
    assert any("runs 2 nodes" in warning for warning in account.up(smaller).plan.warnings)


def test_what_is_unwell_is_named_and_what_cannot_be_mended_is_refused():
    account = StandInAccount()
    account.up(eks())
    account.groups["system_2026"]["status"] = "DEGRADED"
    account.addons["coredns"] |= {
        "status": "DEGRADED",
        "health": {"issues": [{"message": "Too few replicas."}]},
    }
    group, addon = account.up(eks()).plan.warnings
    assert "--nodegroup-name system_2026" in group and "coredns is DEGRADED. Too few replicas." in addon
    account.addons["coredns"]["status"] = "CREATE_FAILED"
    with pytest.raises(Failure, match=r"delete-addon .* coredns`, then `pulumi up --refresh`"):
        account.up(eks())
    account.cluster["status"] = "FAILED"
    with pytest.raises(Failure, match="pulumi destroy"):
        account.up(eks())


@pytest.mark.parametrize(
    "stack", [eks({"p": gpu_pool(min=2)}), ec2({"p": {"instanceTypes": "g5.xlarge", "count": 2}})]
)
def test_a_quota_below_the_nodes_that_up_starts_is_refused(stack):
    account = StandInAccount(quotas={"L-DB2E81BA": 7})
    with pytest.raises(
        Failure, match=r"is 7 vCPUs in us-east-1, and `up` would start 8, for p\..*L-DB2E81BA"
    ):
        account.up(stack)
    assert len(account.inputs) == 1


def test_a_log_group_that_eks_made_again_is_adopted():
    stray = "/aws/eks/gpuyard-plan/cluster"
    account = StandInAccount(log_groups=[stray])
    assert "retentionInDays" in account.up(eks(logs=["audit"])).one(":LogGroup").options["ignoreChanges"]
    assert account.imported == [stray]
    assert "ignoreChanges" not in account.up(eks(logs=["audit"])).one(":LogGroup").options
    other = StandInAccount(log_groups=[f"{stray}-old"])
    other.up(eks(logs=["audit"]))
    assert account.imported == other.imported == []


def test_a_vm_that_is_slow_to_start_is_explained(monkeypatch):
    warned, said = threading.Event(), []

    class NoCapacity(StandInAccount):
        def new_resource(self, args):
            if args.typ.endswith(":Instance"):
                warned.wait(120)
            return super().new_resource(args)

    monkeypatch.setattr(pulumi.log, "warn", lambda message: (said.append(message), warned.set()))
    StandInAccount().up(ec2())
    assert said == []
    monkeypatch.setattr(ec2_hosts, "SLOW_SECONDS", 0)
    NoCapacity().up(ec2())
    assert "control-1" in said[0] and "no m6i.large to spare" in said[0]


@pytest.mark.parametrize(
    ("config", "key"),
    [
        (eks(allowedCidrs=["198.51.100.0/24", "8.8.8.8"]), "cluster.allowedCidrs: 198.51.100.0/24"),
        (ec2(allowedCidrs="203.0.113.7"), "cluster.allowedCidrs: 203.0.113.7/32"),
        (eks(admins=[ROLE, "arn:aws:iam::111122223333:role/a"]), "cluster.admins[1]: 111122223333"),
        (
            eks(podRoles={"a/b": "arn:aws:iam::123456789012:policy/a"}),
            "cluster.podRoles.a/b[0]: 123456789012",
        ),
        (
            eks({"p": gpu_pool(reservation="cr-0123456789abcdef0", zone="us-east-1a")}),
            "pools.p.reservation: cr-",
        ),
    ],
)
def test_a_placeholder_is_a_warning_in_a_plan_and_stops_up_and_doctor(config, key):
    stack = parse(config)
    (found,) = placeholders(stack)
    assert str(found).startswith(f"gpuyard:{key}")
    assert found in clusters.target(stack.cluster.target).problems(stack)
    assert f"{found} `up` refuses this one." in stack.warnings()


def test_rays_head_shares_the_role_of_its_workers_and_previewers_only_read():
    graph = planned(eks(podRoles={"ray/default": [S3]}, previewers=[ROLE]) | {"ray": {"enabled": True}})
    head, workers = (
        graph.one(":PodIdentityAssociation", f"main-pods-ray/{name}") for name in ("ray", "default")
    )
    assert head.sources["roleArn"] == workers.sources["roleArn"] and head.inputs["serviceAccount"] == "ray"
    assert graph.waits_for(graph.one(":RayCluster"), head)
    assert graph.one(":AccessPolicyAssociation").inputs["policyArn"].endswith("/AmazonEKSAdminViewPolicy")


def test_a_pod_role_for_no_team_is_refused():
    assert "No team" in problems(eks(podRoles={"vision": [S3]}))["gpuyard:cluster.podRoles.vision"]
