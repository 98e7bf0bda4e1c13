"""One real kubeadm cluster through its life. Each test goes on from the one before."""

import os
import shutil
from base64 import b64encode
from pathlib import Path

import pytest

from gpuyard.components.helm.charts import archive_name
from gpuyard.components.kube import wait_for
from gpuyard.config.pins.charts import FLANNEL
from support.hosts import AMPERE, Lab
from support.hosts_image import NEXT_RELEASE
from support.hosts_site import Site, taints
from support.report import real_hazards

pytestmark = [pytest.mark.engine, pytest.mark.hosts]


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_project, data_mirror):
    folder = tmp_path_factory.mktemp("lab")
    mirror = shutil.copytree(data_mirror, folder / "mirror")
    # The whole chart where it is at hand. Its images are stand-ins either way.
    if (chart := Path(os.environ.get("GPUYARD_TEST_MIRROR", "/nowhere"), archive_name(FLANNEL))).exists():
        shutil.copy(chart, mirror)
    with Lab(folder) as lab:
        server, worker = lab.boot("server"), lab.boot("worker", gpus=[AMPERE], hostname="Worker")
        pools = {
            "control": {"role": "server", "hosts": [server.entry]},
            "a100": {"gpu": {"count": 1}, "hosts": [worker.entry]},
        }
        registries = {
            "docker.io": {"mirrors": ["https://mirror.test.invalid"], "username": "me", "password": 'p"a\\ss'}
        }
        site = Site(lab, new_project(), "kubeadm", mirror=mirror, cluster={"registries": registries}, **pools)
        site.up()
        yield site


def test_fresh_hosts_become_ready_nodes(site):
    nodes, worker = site.kubectl.nodes(), site.lab.hosts["worker"]
    assert site.ready() == {"server", "worker"}
    assert taints(nodes["server"]) == set()
    assert taints(nodes["worker"]) == {"nvidia.com/gpu=present:NoSchedule"}
    assert {"node-role.kubernetes.io/worker", "gpuyard.io/pool"} <= nodes["worker"]["metadata"][
        "labels"
    ].keys()
    assert worker.run("cat /etc/fstab").startswith("#")
    assert worker.run("grep -c ^boot /var/log/stand-ins.log") == "2", "nouveau needed a reboot"
    assert {"kubelet", "nvidia-container-toolkit"} <= set(worker.run("apt-mark showhold").split())
    assert "bootstrap-token" not in site.kubectl("get", "secrets", "--namespace", "kube-system")


def test_a_pod_that_only_asks_for_a_gpu_runs_on_one_and_others_stay_away(site):
    # The device plugin's part.
    capacity = '{"status": {"capacity": {"nvidia.com/gpu": "1"}}}'
    site.kubectl("patch", "node", "worker", "--subresource", "status", "--type", "merge", "--patch", capacity)
    pod = site.start_pod("cuda", {"resources": {"limits": {"nvidia.com/gpu": 1}}})
    assert pod["spec"]["nodeName"] == "worker"
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    assert container in site.lab.hosts["worker"].run("grep ^nvidia-container-runtime /var/log/stand-ins.log")
    assert site.start_pod("plain")["spec"]["nodeName"] == "server"


def test_an_unchanged_stack_changes_nothing(site):
    assert site.project.changes() == []


def test_a_new_host_and_new_labels_reach_no_other_host(site):
    site.pools["cpu"] = {"hosts": [site.lab.boot("extra").entry]}
    site.pools["a100"] |= {"labels": {"team": "vision"}, "taints": ["spot=yes:PreferNoSchedule"]}
    assert real_hazards(site.save()) == []
    site.up()
    assert site.reached == {"extra"}
    assert len(site.ssh) <= 5
    assert site.ready() == {"server", "worker", "extra"}
    worker = site.kubectl.nodes()["worker"]
    assert worker["metadata"]["labels"]["team"] == "vision"
    assert "spot=yes:PreferNoSchedule" in taints(worker)


def test_a_server_that_is_not_ready_shows_its_journal(site):
    server = site.lab.hosts["server"]
    server.run("mv /etc/cni/net.d/* /root")
    assert wait_for(lambda: "server" not in site.ready(), 120, 2)
    site.cluster["joinTimeoutSeconds"] = 5
    output = site.refused()
    assert "the node is not Ready" in output and "cni plugin not initialized" in output
    # containerd notices a file that is written, and not one that is moved in.
    server.run("cp /root/*.conflist /etc/cni/net.d")
    assert wait_for(lambda: "server" in site.ready(), 120, 2)
    del site.cluster["joinTimeoutSeconds"]
    site.up()


def test_a_removed_host_is_drained_uninstalled_and_forgotten(site):
    site.start_pod("visitor", nodeSelector={"gpuyard.io/pool": "cpu"})
    del site.pools["cpu"]
    assert [kind for kind, _ in real_hazards(site.save())] == ["data"]
    site.up()
    extra = site.lab.hosts["extra"]
    assert site.reached == {"extra"}
    assert site.kubectl.nodes().keys() == {"server", "worker"}
    assert site.kubectl.pods().keys() == {"cuda", "plain"}
    assert not extra.has("/etc/kubernetes") and not extra.has("/etc/gpuyard")
    assert extra.run("cat /etc/fstab").startswith("/swap.img")
    extra.power_off()


def test_an_upgrade_and_a_renewal_keep_the_cluster(site):
    before = site.project.outputs()["kubeconfig"]
    site.cluster |= {"release": NEXT_RELEASE, "renewCertificates": 1}
    site.up()
    nodes = site.kubectl.nodes().values()
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes} == {NEXT_RELEASE}
    assert not any(node["spec"].get("unschedulable") for node in nodes)
    assert site.kubectl.pods() == {}, "both nodes were drained"
    assert site.project.outputs()["kubeconfig"] != before


def test_a_reimaged_server_is_restored_from_its_backup(site):
    server = site.lab.hosts["server"]
    site.kubectl("create", "configmap", "precious")
    # As docs/targets/kubeadm.md has it.
    archive = "tar -C / -czf /root/backup.tgz etc/kubernetes/pki var/lib/etcd"
    server.run(f"pkill -STOP '^etcd'; {archive}; pkill -CONT '^etcd'")
    backup = (server.folder / "disk/upper/root/backup.tgz").read_bytes()
    server.reimage()
    server.run("base64 --decode > /root/backup.tgz", input=b64encode(backup).decode())
    site.cluster["restoreFrom"] = "/root/backup.tgz"
    site.up()
    assert site.reached == {"server"}
    assert "precious" in site.kubectl("get", "configmaps")
    assert site.start_pod("after")["spec"]["nodeName"] == "server"


def test_destroy_leaves_nothing_running(site):
    site.project.destroy()
    assert site.project.resources() == []
    for name in ("server", "worker"):
        host = site.lab.hosts[name]
        assert host.run("pgrep --list-name 'kube|etcd|shim'", check=False) == ""
        assert not host.has("/var/lib/kubelet") and not host.has("/var/lib/etcd")
