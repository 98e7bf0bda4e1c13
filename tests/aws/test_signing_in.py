"""The kubeconfig, `gpuyard doctor`'s checks and gpuyard's own steps, through the real aws CLI on moto."""

import json
import os
import subprocess
import threading
from base64 import urlsafe_b64decode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from gpuyard.cli.commands.prices import _types
from gpuyard.components.aws import cli, ec2_hosts
from gpuyard.components.checks import Concern
from gpuyard.components.clusters.eks import Eks
from gpuyard.components.clusters.eks.group_settings import RebalancingStep, UpdateStrategyStep
from gpuyard.components.clusters.eks.kubeconfig import kubeconfig_text
from gpuyard.components.clusters.eks.leftovers import LeftoversStep
from gpuyard.config import parse
from gpuyard.config.aws.account import Account
from gpuyard.config.aws.catalogue import instance_types
from gpuyard.config.problems import Failure
from support.moto_server import cli_bin, running_moto
from support.stand_ins.aws_account import ACCOUNT, OWN_AMI, ec2, eks, gpu_pool

pytestmark = pytest.mark.contract

ROLE = {"aws:assumeRoles": [{"roleArn": f"arn:aws:iam::{ACCOUNT}:role/deployer"}]}
KEYS = {"aws:accessKey": "STACKKEY", "aws:secretKey": "secret"}


class StandInQuotas(BaseHTTPRequestHandler):
    """moto has no EC2 quotas. This has 8 vCPUs for G instances, and refuses to tell any other."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        allowed = asked == {"ServiceCode": "ec2", "QuotaCode": "L-DB2E81BA"}
        self.send_response(200 if allowed else 400)
        self.end_headers()
        self.wfile.write(
            json.dumps({"Quota": {"Value": 8.0}} if allowed else {"__type": "AccessDeniedException"}).encode()
        )


@pytest.fixture(scope="module", autouse=True)
def signed_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moto")
    (folder / "credentials").write_text(
        "[lab]\naws_access_key_id = PROFILEKEY\naws_secret_access_key = secret\n"
    )
    (folder / "aws").symlink_to(cli_bin() / "aws")
    with (
        running_moto(folder) as env,
        ThreadingHTTPServer(("127.0.0.1", 0), StandInQuotas) as quotas,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=quotas.serve_forever, daemon=True).start()
        env |= {
            "PATH": f"{folder}:{env['PATH']}",
            "AWS_ENDPOINT_URL_SERVICE_QUOTAS": f"http://127.0.0.1:{quotas.server_port}",
        }
        for name in os.environ.keys() - env.keys():
            patch.delenv(name)
        for name, value in env.items():
            patch.setenv(name, value)
        yield
        quotas.shutdown()


def outcomes(checks):
    found = {}
    for check in checks:
        try:
            found[check.name] = ("ok", check.run())
        except (Failure, Concern) as error:
            found[check.name] = (type(error).__name__, str(error))
    return found


@pytest.mark.parametrize(
    ("config", "with_keys", "signer"),
    [
        ({"aws:profile": "lab"}, True, "PROFILEKEY"),
        ({"aws:profile": "lab"} | ROLE, True, "ASIA"),
        (KEYS, True, "STACKKEY"),
        (KEYS, False, "testing"),
    ],
)
def test_the_kubeconfig_signs_in_as_the_stack_does(config, with_keys, signer):
    account = Account({"aws:region": "eu-west-1", **config})
    text = kubeconfig_text(account, "lab", "https://cluster.example.invalid", "Q0E=", with_keys=with_keys)
    plugin = yaml.safe_load(text)["users"][0]["user"]["exec"]
    env = os.environ | {each["name"]: each["value"] for each in plugin.get("env", ())}
    answer = json.loads(subprocess.check_output([plugin["command"], *plugin["args"]], env=env))
    assert answer["apiVersion"] == plugin["apiVersion"]
    url = urlsafe_b64decode(answer["status"]["token"].removeprefix("k8s-aws-v1.") + "==").decode()
    (credential,) = parse_qs(urlsplit(url).query)["X-Amz-Credential"]
    assert credential.startswith(signer) and "/eu-west-1/" in credential


def test_doctor_finds_the_identity_and_a_low_quota():
    found = outcomes(Eks.checks(parse(eks({"a10g": gpu_pool()}) | ROLE)))
    assert found["aws CLI"][0] == found["EC2 instance types"][0] == "ok"
    assert "assumed-role/deployer" in found["AWS credentials"][1]
    kind, message = found["EC2 quota for on-demand G and VT instances"]
    assert kind == "Concern" and "L-DB2E81BA --desired-value 16" in message
    kind, message = found["EC2 quota for on-demand standard instances"]
    assert kind == "Concern" and "could not be read" in message


def test_doctor_finds_a_type_that_the_zone_lacks():
    found = outcomes(
        ec2_hosts.checks(parse(ec2({"l4": {"instanceTypes": "g6.xlarge", "zone": "us-east-1e"}})))
    )
    assert (
        found["EC2 instance types"][0] == "Failure"
        and "g6.xlarge in us-east-1e" in found["EC2 instance types"][1]
    )
    assert found["EC2 quota for on-demand G and VT instances"][0] == "ok"


def test_doctor_finds_a_profile_that_is_not_there():
    check = next(ec2_hosts.checks(parse(ec2() | {"aws:profile": "absent"})))
    with pytest.raises(Failure, match=r"(?s)absent.*aws sso login"):
        check.run()


def test_eks_needs_the_cli_and_ec2_does_not(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "get-token" in str(*Eks.problems(parse(eks())))
    assert [kind for kind, _ in outcomes(Eks.checks(parse(eks()))).values()] == ["Failure"]
    assert [kind for kind, _ in outcomes(ec2_hosts.checks(parse(ec2()))).values()] == ["Concern"]


def test_refreshed_types_agree_with_the_catalogue():
    types = _types("us-east-1").types
    for name in ("g5.12xlarge", "g6f.large", "p5.48xlarge", "m7g.large"):
        assert types[name] == instance_types()[name]
    # Only the first network card's interfaces count, and p5 has 32 cards.
    assert (types["m6i.large"].pods, types["t3.medium"].pods, types["p5.48xlarge"].pods) == (29, 17, 100)


ACCOUNT_CONFIG = {"aws:region": "us-east-1"}


def aws(*args):
    return cli.call(Account(ACCOUNT_CONFIG), *args)


def test_leaked_interfaces_and_ekss_security_group_are_removed_and_nothing_else():
    subnet = aws("ec2", "describe-subnets")["Subnets"][0]

    def interface(description, cluster):
        tags = f"ResourceType=network-interface,Tags=[{{Key=gpuyard.io/cluster,Value={cluster}}}]"
        place = (
            "--subnet-id",
            subnet["SubnetId"],
            "--description",
            description,
            "--tag-specifications",
            tags,
        )
        return aws("ec2", "create-network-interface", *place)["NetworkInterface"]["NetworkInterfaceId"]

    interface("aws-K8S-i-1", "lab")
    others = {interface("aws-K8S-i-2", "other"), interface("someone's own", "lab")}
    tags = "ResourceType=security-group,Tags=[{Key=aws:eks:cluster-name,Value=lab}]"
    aws(
        "ec2",
        "create-security-group",
        "--group-name",
        "eks",
        "--description",
        "EKS",
        "--tag-specifications",
        tags,
    )
    LeftoversStep().remove({"account": ACCOUNT_CONFIG, "cluster": "lab"})
    assert {
        each["NetworkInterfaceId"] for each in aws("ec2", "describe-network-interfaces")["NetworkInterfaces"]
    } == others
    assert [each["GroupName"] for each in aws("ec2", "describe-security-groups")["SecurityGroups"]] == [
        "default"
    ]


def test_rebalancing_is_suspended_and_seen_to_come_back():
    aws(
        "autoscaling",
        "create-launch-configuration",
        "--launch-configuration-name",
        "l",
        "--image-id",
        OWN_AMI,
        "--instance-type",
        "m6i.large",
    )
    sizes = ("--min-size", "0", "--max-size", "2", "--availability-zones", "us-east-1a", "us-east-1b")
    aws(
        "autoscaling",
        "create-auto-scaling-group",
        "--auto-scaling-group-name",
        "g",
        "--launch-configuration-name",
        "l",
        *sizes,
    )
    step, state = RebalancingStep(), {"account": ACCOUNT_CONFIG, "group": "g"}
    assert step.drifted(state)
    step.apply(state, None)
    assert not step.drifted(state)


class StandInUpdates(BaseHTTPRequestHandler):
    """moto cannot describe an EKS update. This keeps what it is sent, and fails that of group `bad_1`."""

    def do_POST(self):
        self.server.sent[self.path] = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.do_GET()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        status = "Failed" if "bad_1" in self.path else "Successful"
        self.wfile.write(json.dumps({"update": {"id": "1", "status": status}}).encode())


def test_the_update_strategy_is_set_and_awaited(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandInUpdates) as server:
        server.sent = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_EKS", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(Failure, match="node group bad_1"):
            UpdateStrategyStep().apply(
                {"account": ACCOUNT_CONFIG, "cluster": "lab", "groups": ["p_1", "bad_1"]}, None
            )
        server.shutdown()
    sent = server.sent["/clusters/lab/node-groups/p_1/update-config"]
    assert sent["updateConfig"] == {"maxUnavailable": 1, "updateStrategy": "MINIMAL"}
