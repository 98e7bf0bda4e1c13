"""What `gpuyard doctor` tries for a stack on AWS."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from ...config.aws.account import Account
from ...config.aws.instances import InstancePool
from ...config.aws.quotas import Demand, Need, needs
from ...config.problems import Failure
from ..checks import Check, Concern
from . import cli


def account_checks(
    account: Account, pools: Mapping[str, InstancePool], demands: Iterable[Demand]
) -> Iterator[Check]:
    if not cli.installed():
        yield Check("AWS account", partial(_not_checked, cli.NOT_INSTALLED))
    elif cli.has_locked_keys(account):
        yield Check("AWS account", partial(_not_checked, "Only Pulumi can decrypt the stack's keys."))
    else:
        yield Check("AWS credentials", partial(_identity, account))
        yield Check("EC2 instance types", partial(_offered, account, pools))
        for need in needs(demands):
            yield Check(f"EC2 quota for {need.title} instances", partial(_quota, account, need))


def _not_checked(reason: str) -> str:
    raise Concern(f"Credentials and quotas were not checked; `pulumi preview` checks them. {reason}")


def _identity(account: Account) -> str:
    try:
        return str(cli.call(account, "sts", "get-caller-identity")["Arn"])
    except Failure as failure:
        raise Failure(f"{failure}\nRun `aws configure` or `aws sso login`, or set aws:profile.") from None


def _offered(account: Account, pools: Mapping[str, InstancePool]) -> str:
    types = sorted({kind for pool in pools.values() for kind in pool.instance_types})
    query = [
        "--location-type",
        "availability-zone",
        "--filters",
        f"Name=instance-type,Values={','.join(types)}",
    ]
    found = cli.call(account, "ec2", "describe-instance-type-offerings", *query)["InstanceTypeOfferings"]
    offers = {
        (offer["InstanceType"], place) for offer in found for place in (offer["Location"], account.region)
    }
    wanted = {(kind, pool.zone or account.region) for pool in pools.values() for kind in pool.instance_types}
    if missing := sorted(wanted - offers):
        listed = ", ".join(f"{kind} in {place}" for kind, place in missing)
        raise Failure(f"AWS does not offer {listed}. Choose another type, zone or region.")
    return f"{', '.join(types)} in {account.region}"


def _quota(account: Account, need: Need) -> str:
    try:
        answer = cli.call(
            account, "service-quotas", "get-service-quota", "--service-code", "ec2", "--quota-code", need.code
        )
    except Failure as failure:
        raise Concern(f"Quota {need.code} could not be read. {failure}") from None
    quota = answer["Quota"]["Value"]
    if refusal := need.refusal(quota, account.region):
        raise Failure(refusal)
    if shortfall := need.shortfall(quota, account.region):
        raise Concern(shortfall)
    return f"{quota:g} vCPUs, and the stack needs {need.cpus} at its peak"
