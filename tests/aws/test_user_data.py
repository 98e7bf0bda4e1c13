"""What nodes run at first boot. The scripts run in real bash, with stand-ins for the image's programs."""

import email
import re
import subprocess
from base64 import b64decode

import pytest
import yaml

from support.paths import ROOT
from support.stacks import planned
from support.stand_ins.aws_account import ENDPOINT, OWN_AMI, StandInAccount, eks, gpu_pool
from support.tools import shellcheck

AWKWARD = """printf '%s\\n' "it's \\$5 é" >> "$LOG" """
STAND_IN = '#!/bin/bash\necho "${0##*/}" >> "$LOG"\nprintf "%s\\n" "$@" > "$LOG.${0##*/}"\n'


def user_data(**image):
    pool = gpu_pool(image=image, labels={"team": "ml"}, taints=["sim:NoExecute"])
    graph = StandInAccount(ami={"rootDeviceName": "/dev/xvdq"}).up(eks({"p": pool}))
    template = graph.one(":LaunchTemplate", "main-p").inputs
    assert template["blockDeviceMappings"][0]["deviceName"] == ("/dev/xvdq" if "id" in image else "/dev/xvda")
    return b64decode(template.get("userData", "")), graph.one(":NodeGroup", "main-p").inputs


def assert_labelled_and_tainted(flags, group):
    given = dict(flag.split("=", 1) for flag in flags)
    assert dict(pair.split("=") for pair in given["--node-labels"].split(",")) == group["labels"]
    assert given["--register-with-taints"] == "nvidia.com/gpu=present:NoSchedule,sim=true:NoExecute"


def boot_ubuntu(folder, **commands):
    script, group = user_data(id=OWN_AMI, family="ubuntu", **commands)
    for name in ("bootstrap.sh", "nvidia-ctk", "systemctl"):
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)
    (folder / "user-data").write_bytes(script.replace(b"/etc/eks/", bytes(folder) + b"/"))
    env = {"PATH": f"{folder}:/usr/bin:/bin", "LOG": str(folder / "log")}
    return subprocess.run(["bash", folder / "user-data"], env=env, capture_output=True).returncode, group


def test_ubuntu_joins_between_the_users_commands(tmp_path):
    status, group = boot_ubuntu(tmp_path, bootCommands=[AWKWARD], postBootCommands='echo after >> "$LOG"')
    ran = (tmp_path / "log").read_text().splitlines()
    assert (status, ran) == (
        0,
        ["it's $5 é", "nvidia-ctk", "bootstrap.sh", "nvidia-ctk", "systemctl", "after", "nvidia-ctk"],
    )
    cluster, *rest = (tmp_path / "log.bootstrap.sh").read_text().splitlines()
    options = dict(zip(rest[::2], rest[1::2], strict=True))
    assert (cluster, options["--apiserver-endpoint"]) == ("gpuyard-plan", ENDPOINT)
    assert options["--dns-cluster-ip"] == "172.20.0.10"
    assert_labelled_and_tainted(options["--kubelet-extra-args"].split(), group)


def test_ubuntu_does_not_join_after_a_failed_command(tmp_path):
    assert boot_ubuntu(tmp_path, bootCommands=["false", "true"])[0] == 1
    assert not (tmp_path / "log").exists()


@pytest.mark.contract
def test_shellcheck_passes():
    subprocess.run([shellcheck(), ROOT / "components/clusters/eks/join_ubuntu.sh"], check=True)


def parts(data, kind):
    found = email.message_from_bytes(data).get_payload() if data else []
    return [part.get_payload(decode=True) for part in found if part.get_content_type() == kind]


def test_an_own_amazon_linux_image_is_told_its_cluster():
    data, group = user_data(id=OWN_AMI, family="al2023", bootCommands=[AWKWARD])
    spec = yaml.safe_load(*parts(data, "application/node.eks.aws"))["spec"]
    assert spec["cluster"] == {
        "name": "gpuyard-plan",
        "apiServerEndpoint": ENDPOINT,
        "certificateAuthority": "Q0E=",
        "cidr": "172.20.0.0/16",
    }
    assert_labelled_and_tainted(spec["kubelet"]["flags"], group)
    assert AWKWARD.encode() in parts(data, "text/x-shellscript")[0]


def test_the_same_settings_give_the_same_user_data():
    assert user_data(bootCommands=["true"])[0] == user_data(bootCommands=["true"])[0]


@pytest.mark.parametrize(
    "image", [{}, {"id": OWN_AMI, "family": "al2023"}, {"id": OWN_AMI, "family": "ubuntu"}]
)
def test_a_gpu_node_gets_the_toolkit_settings_of_hosts(image, tmp_path):
    wanted = re.findall(r"--set (\S+)", (ROOT / "components/hosts/shell/nvidia.sh").read_text())
    data = user_data(**image)[0]
    for name in ("nvidia-ctk", "bootstrap.sh", "systemctl"):
        (tmp_path / name).write_text('#!/bin/bash\necho "${0##*/} $*"\n')
        (tmp_path / name).chmod(0o755)
    (script,) = [data] if data.startswith(b"#!") else parts(data, "text/x-shellscript")
    script = script.replace(b"/etc/eks/", bytes(tmp_path) + b"/").decode()
    ran = subprocess.check_output(
        ["bash", "-c", script], env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, text=True
    )
    (call,) = re.findall("nvidia-ctk config --in-place (.*)", ran)
    assert "accept-nvidia-visible-devices-envvar-when-unprivileged=false" in call
    assert set(re.findall(r"--set (\S+)", call)) == {each for each in wanted if each.startswith("accept-")}


def test_the_plugin_grants_cards_in_the_way_that_nodes_accept():
    def restricted(graph, pool):
        return b"nvidia-ctk config" in b64decode(
            graph.one(":LaunchTemplate", f"main-{pool}").inputs.get("userData", "")
        )

    ours = planned(eks({"p": gpu_pool()}))
    assert restricted(ours, "p") and not restricted(ours, "system")
    assert ours.releases["nvidia-device-plugin"].inputs["values"]["deviceListStrategy"] == "volume-mounts"
    assert not restricted(planned(eks({"p": gpu_pool()}) | {"gpu": {"stack": "none"}}), "p")
