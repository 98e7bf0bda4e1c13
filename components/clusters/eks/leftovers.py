"""At destroy, after the cluster and before its network: remove what EKS left that would hold the VPC."""

import sys
from collections.abc import Iterator

import pulumi
from pulumi import dynamic

from ....config.aws.account import Account
from ....config.problems import Failure
from ...aws import cli
from ...aws.scope import CLUSTER_TAG, Scope
from ...dynamic import Props, Step


class LeftoversStep(Step):
    inputs = ("account", "cluster")
    replaced_by = ("cluster",)

    def remove(self, state: Props) -> None:
        try:
            faults = list(_remove_leftovers(Account(state["account"]), state["cluster"]))
        except Failure as failure:
            faults = [str(failure)]
        # Most clusters leave nothing, so this must not stop a destroy.
        for fault in faults:
            print(f"warning: Something that the cluster left may hold its subnets. {fault}", file=sys.stderr)


def _remove_leftovers(account: Account, cluster: str) -> Iterator[str]:
    """Yield what went wrong. The CNI leaks interfaces, which keep EKS from deleting its security group."""
    if cluster in cli.call(account, "eks", "list-clusters")["clusters"]:
        return
    detached = (f"Name=tag:{CLUSTER_TAG},Values={cluster}", "Name=status,Values=available")
    interfaces = cli.call(account, "ec2", "describe-network-interfaces", "--filters", *detached)
    made_by_eks = f"Name=tag:aws:eks:cluster-name,Values={cluster}"
    groups = cli.call(account, "ec2", "describe-security-groups", "--filters", made_by_eks)
    deletions = [
        ("delete-network-interface", "--network-interface-id", each["NetworkInterfaceId"])
        for each in interfaces["NetworkInterfaces"]
        if each.get("Description", "").startswith("aws-K8S-")
    ]
    deletions += [
        ("delete-security-group", "--group-id", each["GroupId"]) for each in groups["SecurityGroups"]
    ]
    for deletion in deletions:
        try:
            cli.call(account, "ec2", *deletion)
        except Failure as failure:
            yield str(failure)


class Leftovers(dynamic.Resource, module="gpuyard", name="EksLeftovers"):
    def __init__(self, scope: Scope, *network: pulumi.Resource) -> None:
        super().__init__(LeftoversStep(), scope.name, scope.step_inputs(), scope.opts(*network))
