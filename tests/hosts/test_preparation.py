"""The probe as `gpuyard doctor` runs it, and the planned `prepare` command, over real SSH with no engine."""

import os
import shlex
import shutil
import subprocess
from contextlib import nullcontext

import pytest

from gpuyard.components.checks import Concern
from gpuyard.components.clusters.k3s import K3s
from gpuyard.components.hosts import listed
from gpuyard.components.hosts.ssh import run_over_ssh
from gpuyard.components.kube import wait_for
from gpuyard.config import parse
from gpuyard.config.pins.hosts import TOOLKIT
from gpuyard.config.problems import Failure
from support.hosts import AMPERE, BLACKWELL, LAB_ADDRESS, NVSWITCH, PASCAL, SITE, Lab, new_key
from support.stacks import planned
from support.stand_ins.download_sites import ARCH, DRIVER, NEWER_KERNEL

pytestmark = pytest.mark.hosts

SECURE_BOOT = (
    "findmnt -t tmpfs /sys; mount -o remount,rw /sys; mkdir -p /sys/firmware/efi/efivars; "
    r"printf '\6\0\0\0\1' > /sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca"
)
NVLINK_5 = (
    "mount -t tmpfs tmpfs /sys/class; mkdir -p /sys/class/infiniband/mlx5_0/device; "
    r"printf '\202\0SMDL=SW_MNG' > /sys/class/infiniband/mlx5_0/device/vpd"
)
UBUNTU_SOURCE = (
    f"curl -so /etc/apt/trusted.gpg.d/archive.asc {SITE}/ubuntu/key; "
    f"echo 'deb {SITE}/ubuntu/ /' > /etc/apt/sources.list; apt-get update"
)
UBUNTU = (
    "printf 'ID=ubuntu\\nVERSION_ID=\"24.04\"\\n' > /usr/lib/os-release; "
    f"{UBUNTU_SOURCE}; apt-get install linux-image-generic=1"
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


def stack_of(host, gpu=None, cluster=(), target="k3s", **keys):
    pool = {"role": "server", "hosts": [host.entry | keys], "gpu": gpu}
    return parse(host.lab.stack(target, cluster=cluster, all=pool))


def probe(host, *arguments, **keys):
    (check,) = K3s.checks(stack_of(host, *arguments, **keys))
    try:
        return check.run()
    except Concern as concern:
        return str(concern)


def prepare(host, *arguments, **keys):
    return run_prepare(host, stack_of(host, *arguments, **keys))


def run_prepare(host, stack):
    (machine,) = [machine for machine in listed.machines(stack) if machine.address == host.address]
    line = planned(stack).one("Command", f"main-{host.address}-prepare").inputs["create"]
    return run_over_ssh(machine, line, "PROXY='' REGISTRY_LOGINS='' PROXY_ENV=''")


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
        (
            "install -D /dev/null /var/lib/rancher/k3s/agent/client-ca.crt",
            "rm -r /var/lib/rancher",
            "already runs Kubernetes",
        ),
        ("ip route add 10.42.0.0/24 dev eth0", "ip route del 10.42.0.0/24", "gpuyard:cluster.podCidr"),
        (
            "ip address add 10.42.3.4/8 dev eth0",
            "ip address del 10.42.3.4/8 dev eth0",
            "address, 10.42.3.4, is in",
        ),
        ("mount -t tmpfs tmpfs /sys/fs/cgroup", "umount /sys/fs/cgroup", "cgroup_enable=memory"),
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


def test_a_key_that_is_given_is_the_only_one_tried(bare, tmp_path, monkeypatch):
    new_key(tmp_path / "stranger")
    with subprocess.Popen(["ssh-agent", "-D", "-a", tmp_path / "agent"], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
            subprocess.run(["ssh-add", "-q", bare.lab.key], check=True)
            assert "bare at" in probe(bare, cluster={"ssh": {"user": "ops"}})
            with pytest.raises(Failure, match="Permission denied"):
                probe(bare, cluster={"ssh": {"user": "ops", "privateKeyPath": str(tmp_path / "stranger")}})
        finally:
            agent.terminate()


@pytest.mark.parametrize(
    ("disk", "setting"),
    [
        ("/var/lib/rancher", ""),
        ("/var/lib/rancher/k3s/agent/containerd", ""),
        ("/mnt/big disk", '\ufeffdata-dir: "/mnt/big disk/k3s/" # mine\r\n'),
    ],
)
def test_a_small_root_will_do_with_a_large_disk_for_images(bare, disk, setting):
    drop_in = "/etc/rancher/k3s/config.yaml.d/50-mine.yaml"
    bare.run(f"install -D /dev/stdin {drop_in}; mount -t tmpfs -o size=4g tmpfs /var/lib", input=setting)
    try:
        with pytest.raises(Failure, match="GiB free for images") if not setting else nullcontext():
            probe(bare)
        bare.run(f"mkdir -p '{disk}'; mount -t tmpfs -o size=20g tmpfs '{disk}'; mkdir '{disk}/lost+found'")
        assert "agent/containerd has 20 GiB free, and ML images" in probe(bare, {"count": 1})
    finally:
        bare.run(f"umount '{disk}'; umount /var/lib; rm -r /etc/rancher", check=False)


def test_a_vpn_is_warned_of_under_a_k3s_that_does_not_outlive_its_restart(bare):
    bare.run("ip link add tailscale0 type bridge; ip address add 100.64.0.9/32 dev tailscale0")
    try:
        assert "VPN" not in probe(bare, privateAddress="100.64.0.9")
        assert "VPN restarts" in probe(bare, cluster={"release": "v1.34.8+k3s1"}, privateAddress="100.64.0.9")
    finally:
        bare.run("ip link delete tailscale0")


def test_a_download_with_the_wrong_checksum_is_not_kept(bare):
    with pytest.raises(Failure, match="does not have the SHA-256"):
        prepare(bare, cluster={"downloads": {"k3s": f"{SITE}/k3s", "k3sSha256": {ARCH: "1" * 64}}})
    assert bare.run("ls /var/lib/gpuyard") == ""


def test_a_new_workers_download_holds_none_of_pulumis_slots(lab, bare):
    pools = {"control": {"role": "server", "hosts": [LAB_ADDRESS]}, "cpu": {"hosts": [bare.entry]}}
    hold = lab.site / f"hold-{bare.address}"
    hold.touch()
    try:
        run_prepare(bare, parse(lab.stack("k3s", **pools)))
        assert "k3s-" not in bare.run("ls /var/lib/gpuyard")
    finally:
        hold.unlink()
    assert "k3s-" in bare.run("flock /run/gpuyard.lock ls /var/lib/gpuyard")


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
    assert not host.has("/dev/nvidia-uvm")
    unit = "[Service]\nType=oneshot\nExecStart=/usr/bin/test -e /dev/nvidia-uvm"
    host.run(
        "cat > /etc/systemd/system/k3s.service; systemctl daemon-reload; systemctl start k3s", input=unit
    )


def test_ubuntu_under_secure_boot_gets_signed_modules_and_a_held_kernel(lab):
    host = lab.boot("signed", gpus=[AMPERE])
    host.run(f"{UBUNTU}; {SECURE_BOOT}; rm /run/stand-ins/nouveau")
    assert "reboot" not in prepare(host, {"count": 1})
    assert "linux-modules-nvidia-580-server-open-generic" in installed(host)
    assert host.run(f"dpkg --status linux-modules-extra-{NEWER_KERNEL}"), (
        "the kernel that it brought is whole"
    )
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


def test_cards_that_no_one_module_drives_are_refused_until_the_display_card_is_excluded(lab):
    host = lab.boot("desk", gpus=[PASCAL, BLACKWELL])
    with pytest.raises(Failure, match=r'closed kernel modules.*`excludeGpus`.*"0000:01:00.0" \(0x1b06\)'):
        probe(host, {"count": 2})
    with pytest.raises(Failure, match="`excludeGpus` has 0000:07:00"):
        probe(host, {"count": 1}, excludeGpus=["07:00.0"])
    assert "1 GPUs" in probe(host, {"count": 1}, excludeGpus=["01:00.0"])
    folder = f"{SITE}/driver/debian12/{'x86_64' if ARCH == 'amd64' else 'sbsa'}"
    host.run(
        f"curl -so /root/old.deb {folder}/nvidia-driver-pinning-580_{DRIVER}-1.deb; dpkg -i /root/old.deb"
    )
    assert "installing NVIDIA driver 595" in prepare(host, {"count": 1}, excludeGpus=["01:00.0"])
    await_reboot(host)
    assert {"nvidia-driver-pinning-595", "nvidia-kernel-open-dkms"} <= installed(host)
    assert host.run("nvidia-smi -L | wc -l") == "1"
    assert "1 GPUs" in probe(host, {"count": 1}, excludeGpus=["01:00.0"])
    assert "reboot" not in prepare(host, {"count": 1}, excludeGpus=["01:00.0"])
    assert "2 GPUs" in probe(host, {"count": 2}), "as it would be without the key"


def test_nothing_of_the_users_is_removed_to_make_way(lab):
    host = lab.boot("docker", gpus=[AMPERE], driver=True)
    host.run(f"{UBUNTU_SOURCE}; apt-get install --yes docker.io users-own")
    assert "docker at" in probe(host)
    with pytest.raises(Failure, match=r"Installing containerd 2\.3 would remove docker\.io"):
        probe(host, target="kubeadm")
    with pytest.raises(Failure, match=r"(?s)users-own.*remove is disabled"):
        prepare(host, {"count": 1})
    host.run("dpkg --remove docker.io")
    assert "docker at" in probe(host, target="kubeadm")
    prepare(host, target="kubeadm")
    assert " v2.3." in host.run("containerd --version")
    host.run("apt-get install --yes --allow-change-held-packages containerd.io")
    logins = {"registries": {"ghcr.io": {"username": "me", "password": "secret"}}}
    with pytest.raises(Failure, match=r"containerd 2\.9 ignores the logins"):
        probe(host, cluster=logins, target="kubeadm")


def test_hosts_are_compared_with_each_other(lab, bare):
    others = [lab.boot(name) for name in ("left", "right")]

    def together(*addresses):
        entries = [
            host.entry | {"privateAddress": at} for host, at in zip([bare, *others], addresses, strict=True)
        ]
        *_, check = K3s.checks(parse(lab.stack("k3s", all={"role": "server", "hosts": entries})))
        return check.run()

    assert "the servers reach each other" in together(None, None, None)
    others[1].run("ip address add 192.168.7.7/32 dev eth0")
    with pytest.raises(Failure, match=r"cannot reach 192\.168\.7\.7 .* Servers need a shared network"):
        together(None, None, "192.168.7.7")
