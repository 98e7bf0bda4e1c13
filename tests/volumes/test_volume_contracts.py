"""The drivers' values against their charts, and our AWS resources against the real provider on moto."""

import os

import pytest

from gpuyard.components.addons.volumes.drivers import DRIVERS
from gpuyard.components.addons.volumes.efs import own_file_system_problems
from gpuyard.components.aws import cli
from gpuyard.config import parse
from gpuyard.config.aws.account import Account
from support.moto_server import cli_bin, running_moto
from support.stand_ins.aws_account import eks
from support.upstream import check_values

pytestmark = pytest.mark.contract


@pytest.mark.parametrize("source", DRIVERS)
def test_a_driver_knows_our_values(source):
    check_values(DRIVERS[source].chart.name, DRIVERS[source].values)


def test_a_file_system_of_ones_own_is_looked_at_first(tmp_path, monkeypatch):
    def faults(system, **efs):
        stack = parse(eks() | {"volumes": {"a": {"efs": {"id": system, **efs}, "mountPath": "/a"}}})
        return " ".join(map(str, own_file_system_problems(stack)))

    def aws(*args):
        return cli.call(Account.of(parse(eks())), *args)

    with running_moto(tmp_path) as env:
        monkeypatch.setattr(os, "environ", env | {"PATH": f"{cli_bin()}:{env['PATH']}"})
        assert "Check the id and the region" in faults("fs-00000000")
        system = aws("efs", "create-file-system")["FileSystemId"]
        assert faults(system) == ""
        assert "has no mount target of its own" in faults(system, mountTargets=False)
        subnet = aws("ec2", "describe-subnets")["Subnets"][0]["SubnetId"]
        group = aws("ec2", "create-security-group", "--group-name=theirs", "--description=theirs")["GroupId"]
        target = (f"--file-system-id={system}", f"--subnet-id={subnet}", f"--security-groups={group}")
        aws("efs", "create-mount-target", *target)
        assert "Set this to false" in faults(system)
        assert faults(system, mountTargets=False) == ""
