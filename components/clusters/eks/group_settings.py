"""Two settings of running node groups that Pulumi's AWS provider cannot make, or makes too late."""

from collections.abc import Sequence
from typing import Any

import pulumi
from pulumi import dynamic

from ....config.aws.account import Account
from ....config.problems import Failure
from ...aws import cli
from ...aws.scope import Scope
from ...dynamic import Props, Step
from ...kube import wait_for

UPDATE_SECONDS = 600
REBALANCING = "AZRebalance"


class UpdateStrategyStep(Step):
    """The provider replaces a group's nodes before it sets the strategy, so they would surge once more."""

    inputs = ("pools",)

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        for group in inputs["groups"]:
            try:
                _set_minimal(Account(inputs["account"]), inputs["cluster"], group)
            except Failure as failure:
                cure = "Update the aws CLI if it is older than February 2025, and run `up` again."
                raise Failure(f"The strategy of node group {group} is not set. {failure}\n{cure}") from None
        return {}


def _set_minimal(account: Account, cluster: str, group: str) -> None:

    config = ("--nodegroup-name", group, "--update-config", "maxUnavailable=1,updateStrategy=MINIMAL")
    started = cli.call(account, "eks", "update-nodegroup-config", "--cluster-name", cluster, *config)
    which = ("--name", cluster, "--nodegroup-name", group, "--update-id", started["update"]["id"])

    def outcome() -> Any:
        status = cli.call(account, "eks", "describe-update", *which)["update"]["status"]
        return status != "InProgress" and status

    if wait_for(outcome, UPDATE_SECONDS, 5) != "Successful":
        raise Failure("EKS did not finish the update.")


class UpdateStrategy(dynamic.Resource, module="gpuyard", name="EksUpdateStrategy"):
    def __init__(
        self, scope: Scope, pools: Sequence[str], groups: Sequence[str], *after: pulumi.Resource
    ) -> None:
        """`groups` are those of the `pools` that run with another strategy than MINIMAL."""
        props = scope.step_inputs() | {"pools": pools, "groups": groups}
        super().__init__(UpdateStrategyStep(), scope.name, props, scope.opts(*after))


class RebalancingStep(Step):
    """Keeps an Auto Scaling group of several zones from ending busy nodes to even them out."""

    inputs = ("account", "group", "revision")

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        which = ("--auto-scaling-group-name", inputs["group"], "--scaling-processes", REBALANCING)
        cli.call(Account(inputs["account"]), "autoscaling", "suspend-processes", *which)
        return {}

    def drifted(self, state: Props) -> bool:
        which = ("--auto-scaling-group-names", state["group"])
        try:
            found = cli.call(Account(state["account"]), "autoscaling", "describe-auto-scaling-groups", *which)
        except Failure:
            return True
        groups = found["AutoScalingGroups"]
        return REBALANCING not in [
            each["ProcessName"] for group in groups for each in group["SuspendedProcesses"]
        ]


class NoRebalancing(dynamic.Resource, module="gpuyard", name="EksNoRebalancing"):
    def __init__(self, scope: Scope, key: str, group: Any) -> None:
        props = scope.step_inputs() | {
            "group": group.resources[0].autoscaling_groups[0].name,
            # EKS may turn it on again when it replaces the nodes.
            "revision": [group.launch_template.version, group.version, group.release_version],
        }
        super().__init__(RebalancingStep(), f"{scope.name}-{key}", props, scope.opts())
