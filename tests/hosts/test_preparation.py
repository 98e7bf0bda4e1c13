"""The probe as `gpuyard doctor` runs it, and the planned `prepare` command, over real SSH with no engine."""

import os
import shlex
import shutil

import pytest

from gpuyard.components.checks import Concern
from gpuyard.components.clusters.k3s import K3s
from gpuyard.components.hosts import listed
from gpuyard.components.hosts.doctor import run_over_ssh
from gpuyard.components.kube import wait_for
from gpuyard.config import parse
from gpuyard.config.pins.hosts import TOOLKIT
from gpuyard.config.problems import Failure
from support.hosts import AMPERE, NVSWITCH, PASCAL, SITE, Lab, new_key
from support.stacks import planned
from support.stand_ins.download_sites import ARCH, DRIVER

pytestmark = pytest.mark.hosts

SECURE_BOOT = (
    "findmnt -t tmpfs /sys; mount -o remount,rw /sys; mkdir -p /sys/firmware/efi/efivars; "
    r"printf '\6\0\0\0\1' > /sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca"
)
NVLINK_5 = (
    "mount -t tmpfs tmpfs /sys/class; mkdir -p /sys/class/infiniband/mlx5_0/device; "
    r"printf '\202\0SMDL=SW_MNG' > /sys/class/infiniband/mlx5_0/device/vpd"
)
UBUNTU = (
    "printf 'ID=ubuntu\\nVERSION_ID=\"24.04\"\\n' > /usr/lib/os-release; "
    f"curl -so /etc/apt/trusted.gpg.d/archive.asc {SITE}/ubuntu/key; "
    f"echo 'deb {SITE}/ubuntu/ /' > /etc/apt/sources.list; "
    "apt-get update; apt-get install linux-image-generic"
)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with Lab(folder) as lab, pytest.MonkeyPatch.context() as patch:
        ssh = folder / "bin/ssh"
        ssh.parent.mkdir()
        ssh.write_text(f'#!/bin/sh\nexec {shlex.join([*lab.network.enter, shutil.which("ssh")])} "$@"\n')
        ssh.chmod(0o755)
        patch.setenv("PATH", str(ssh.parent), prepend=os.pathsep)
        patch.delenv("SSH_AUTH_SOCK", raising=False)
        yield lab


@pytest.fixture(scope="module")
def bare(lab):
    """One card, and no driver."""
    return lab.boot("bare", gpus=[AMPERE])


def stack_of(host, gpu=None, cluster=(), **keys):
    pool = {"role": "server", "hosts": [host.entry | keys], "gpu": gpu}
    return parse(host.lab.stack("k3s", cluster=cluster, all=pool))


def probe(host, *arguments, **keys):
    (check,) = K3s.checks(stack_of(host, *arguments, **keys))
    try:
        return check.run()
    except Concern as concern:
        return str(concern)


def prepare(host, *arguments, **keys):
    stack = stack_of(host, *arguments, **keys)
    line = planned(stack).one("Command", f"main-{host.address}-prepare").inputs["create"]
    return run_over_ssh(next(listed.machines(stack)), line, "PROXY=''")


def await_reboot(host):
    trace = host.folder / "disk/upper/var/log/stand-ins.log"
    assert wait_for(lambda: trace.read_text().count("boot\n") == 2, 300, 1)
    host.wait()


def installed(host):
    return set(host.run("dpkg-query --show --showformat '${Package}\\n' '*nvidia*'").split())


def test_a_fit_host_is_described_and_not_changed(bare):
    assert f"bare at {bare.address}: debian 12" in probe(bare, {"count": 1})
    assert "1 NVIDIA GPUs that will go unused" in probe(bare)
    assert not bare.has("/etc/gpuyard") and not bare.has("/var/log/gpuyard.log")


def test_a_bastion_leads_to_the_host(bare):
    ssh = {"user": "ops", "privateKeyPath": str(bare.lab.key), "bastion": bare.entry}
    assert "bare at" in probe(bare, cluster={"ssh": ssh})


def test_a_host_with_another_key_is_not_logged_in_to(bare, tmp_path):
    with pytest.raises(Failure, match="Host key verification failed"):
        probe(bare, hostKey=new_key(tmp_path / "other"))


@pytest.mark.parametrize(
    ("spoil", "mend", "cause"),
    [
        ("mv /etc/sudoers.d/ops /root", "mv /root/ops /etc/sudoers.d", "asks ops for a password"),
        ("sed -i s/12/11/ /usr/lib/os-release", "sed -i s/11/12/ /usr/lib/os-release", "It runs debian 11"),
        ("mount -t tmpfs -o size=1g tmpfs /var/lib", "umount /var/lib", "has 1 GiB free"),
        ("hostname localhost", "hostname bare", "localhost, cannot name a node"),
        ("mkdir -p /var/lib/rancher/k3s/agent", "rm -r /var/lib/rancher", "already runs Kubernetes"),
        ("ip route add 10.42.0.0/24 dev eth0", "ip route del 10.42.0.0/24", "gpuyard:cluster.podCidr"),
        ("touch /etc/nv_tegra_release", "rm /etc/nv_tegra_release", "It is a Jetson"),
        (NVLINK_5, "umount /sys/class", "NVLink 5 switches and no fabric manager"),
        (SECURE_BOOT, "rm -r /sys/firmware", "Secure Boot is on"),
        (
            "mkdir /etc/gpuyard; echo c > /etc/gpuyard/cluster; echo old > /etc/gpuyard/host",
            "rm -r /etc/gpuyard",
            "give it `id: old`",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_an_unfit_host_is_named_with_the_cause(bare, spoil, mend, cause):
    bare.run(spoil)
    try:
        with pytest.raises(Failure) as raised:
            probe(bare, {"count": 1})
    finally:
        bare.run(mend)
    assert cause in str(raised.value) and f"{bare.address}: " in str(raised.value)


def test_every_fault_is_reported_at_once(bare):
    with pytest.raises(Failure, match=r"(?s)No interface has the address 10\.9\.9\.9.*declares 4"):
        probe(bare, {"count": 4}, privateAddress="10.9.9.9")


def test_a_download_with_the_wrong_checksum_is_not_kept(bare):
    with pytest.raises(Failure, match="does not have the SHA-256"):
        prepare(bare, cluster={"downloads": {"k3s": f"{SITE}/k3s", "k3sSha256": {ARCH: "1" * 64}}})
    assert bare.run("ls /var/lib/gpuyard") == ""


def test_a_jetson_gets_the_toolkit_and_no_driver(bare):
    bare.run("touch /etc/nv_tegra_release")
    assert "driver JetPack" in probe(bare, {"model": "jetson"})
    assert "reboot" not in prepare(bare, {"model": "jetson"})
    assert bare.run("dpkg-query --show --showformat '${Version}' libnvidia-container1") == f"{TOOLKIT}-1"
    assert not bare.has("/usr/bin/nvidia-smi")
    assert "envvar-when-unprivileged=false" in bare.run("grep ^nvidia-ctk /var/log/stand-ins.log")


@pytest.mark.parametrize("arch", [ARCH, "$(ARCH)"])
def test_a_source_that_the_host_has_is_not_added_again(bare, arch):
    theirs = f"deb [signed-by=/etc/apt/theirs.asc] {SITE}/toolkit/stable/deb/{arch} /"
    bare.run(
        f"touch /etc/nv_tegra_release; curl -so /etc/apt/theirs.asc {SITE}/toolkit/gpgkey; "
        f"echo '{theirs}' > /etc/apt/sources.list.d/theirs.list; "
        "dpkg --force-hold --purge libnvidia-container1"
    )
    prepare(bare, {"model": "jetson"})
    assert "libnvidia-container1" in installed(bare)
    assert bare.run("apt-get -qq update && ls /etc/apt/sources.list.d") == "theirs.list"


def test_an_nvswitch_host_on_debian_gets_open_modules_and_a_matching_fabric_manager(lab):
    host = lab.boot("hgx", gpus=[AMPERE, AMPERE, NVSWITCH])
    assert "rebooting" in prepare(host, {"count": 2})
    await_reboot(host)
    assert f"2 GPUs, driver {DRIVER}" in probe(host, {"count": 2})
    assert "nvidia-kernel-open-dkms" in installed(host)
    assert host.run("dpkg-query --show --showformat '${Version}' nvidia-fabricmanager") == f"{DRIVER}-1"
    assert "nvidia-" in host.run("apt-config dump Unattended-Upgrade::Package-Blacklist")
    requests = len(lab.requests())
    assert "reboot" not in prepare(host, {"count": 2})
    assert len(lab.requests()) == requests
    assert host.run("systemctl is-active nvidia-fabricmanager") == "active"


def test_ubuntu_under_secure_boot_gets_signed_modules_and_a_held_kernel(lab):
    host = lab.boot("signed", gpus=[AMPERE])
    host.run(f"{UBUNTU}; {SECURE_BOOT}; rm /run/stand-ins/nouveau")
    assert "reboot" not in prepare(host, {"count": 1})
    assert "linux-modules-nvidia-580-server-open-generic" in installed(host)
    assert "linux-(image" in host.run("apt-config dump Unattended-Upgrade::Package-Blacklist")


def test_an_old_card_on_ubuntu_gets_proprietary_modules_unless_they_could_not_load(lab):
    host = lab.boot("old", gpus=[PASCAL])
    host.run(f"{UBUNTU}; {SECURE_BOOT}; rm /run/stand-ins/nouveau")
    with pytest.raises(Failure, match="Ubuntu has no signed 580-server driver"):
        prepare(host, {"count": 1})
    host.run("rm -r /sys/firmware")
    prepare(host, {"count": 1})
    assert "nvidia-headless-580-server" in installed(host)


def test_a_driver_that_was_updated_under_its_module_is_kept_and_rebooted(lab):
    host = lab.boot("stale", gpus=[AMPERE], driver=True)
    host.run("echo 570.3.4 > /usr/share/stand-in-nvidia-module")
    assert "will be rebooted" in probe(host, {"count": 1})
    prepare(host, {"count": 1})
    await_reboot(host)
    assert "driver 570.3.4" in probe(host, {"count": 1})
