"""One k3s server and its workers, through failures and edits. Each test goes on from the one before."""

import json
import re
import threading
from base64 import b64encode

import pytest
import yaml
from cryptography.hazmat.primitives import serialization as keys

from gpuyard.components.hosts.watchdog import SILENCE_VARIABLE
from gpuyard.components.kube import wait_for
from support.hosts import AMPERE, LAB_ADDRESS, USER, Lab, new_key
from support.hosts_site import Site, taints

pytestmark = [pytest.mark.engine, pytest.mark.hosts]

REGISTRY_PASSWORD, PROXY_PASSWORD = "planted-registry-password", "planted-proxy-password"


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_project):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        server, worker = lab.boot("server"), lab.boot("worker", gpus=[AMPERE], driver=True)
        pools = {
            "control": {"role": "server", "hosts": [server.entry]},
            "a100": {"gpu": {"count": 1}, "hosts": [worker.entry]},
        }
        site = Site(lab, new_project(), "k3s", cluster={"registries": {"ghcr": {"username": "me"}}}, **pools)
        site.secrets = {
            "gpuyard:cluster.registries.ghcr.password": REGISTRY_PASSWORD,
            "gpuyard:cluster.proxy.url": f"http://me:{PROXY_PASSWORD}@{LAB_ADDRESS}:8000",
        }
        yield site


def starts(host):
    return host.run("grep -c '^k3s started' /var/log/stand-ins.log")


def test_one_unfit_host_stops_every_change(site):
    site.pools["a100"]["gpu"]["count"] = 2
    assert "It has 1 NVIDIA GPUs, and its pool declares 2" in site.refused()
    assert {call["name"].rpartition("-")[2] for call in site.ssh} == {"probe"}
    site.pools["a100"]["gpu"]["count"] = 1


def test_nodes_have_what_their_pools_declare(site):
    site.up()
    assert site.ready() == {"server", "worker"}
    nodes, worker = site.kubectl.nodes(), site.lab.hosts["worker"]
    assert taints(nodes["server"]) == set()
    assert taints(nodes["worker"]) == {"nvidia.com/gpu=present:NoSchedule"}
    assert yaml.safe_load(worker.run("cat /etc/rancher/k3s/config.yaml"))["default-runtime"] == "nvidia"
    assert worker.run("nvidia-smi") == "570.1.2", "a working driver is kept"
    assert all(PROXY_PASSWORD in request for request in site.lab.requests())
    pod = site.start_pod("cuda", {"resources": {"limits": {"nvidia.com/gpu": 1}}}, nodeName="worker")
    assert "nvidia.com/gpu" in [toleration["key"] for toleration in pod["spec"]["tolerations"]]


def test_a_worker_never_holds_the_server_token(site):
    token = site.lab.hosts["server"].run("cat /var/lib/rancher/k3s/server/token").rpartition(":")[2]
    assert site.lab.hosts["worker"].run(f"grep -rl {token} /etc /var/lib/rancher /var/log", check=False) == ""


def test_an_unchanged_up_opens_no_connection_and_mends_a_label(site):
    site.kubectl("label", "node", "worker", "gpuyard.io/pool-", "mine=kept")
    site.up()
    assert site.ssh == []
    assert {"gpuyard.io/pool": "a100", "mine": "kept"}.items() <= site.kubectl.nodes()["worker"]["metadata"][
        "labels"
    ].items()


def test_a_second_host_of_one_name_is_refused(site):
    site.pools["cpu"] = {"hosts": [site.lab.boot("extra", hostname="worker").entry]}
    assert "are both named worker" in site.refused()
    site.pools["cpu"]["hosts"][0] |= {"nodeName": "extra"}


def test_a_host_that_drops_during_its_install_fails_the_run(site):
    extra = site.lab.hosts["extra"]
    hold = site.lab.site / f"hold-{extra.address}"
    hold.touch()

    def drop():
        wait_for(
            lambda: any(f"{extra.address} " in line and "/k3s " in line for line in site.lab.requests()), 300
        )
        extra.power_off()
        hold.unlink()

    dropper = threading.Thread(target=drop)
    dropper.start()
    assert re.search(rf"Command .*{extra.address}-(prepare|install).* failed", site.refused())
    dropper.join()
    extra.start()
    extra.wait()


def test_a_failed_join_shows_the_journal_and_no_secret(site):
    server, extra = site.lab.hosts["server"], site.lab.hosts["extra"]
    extra.run("touch /etc/stand-in-blurts")
    site.cluster["joinTimeoutSeconds"] = 10
    output = site.refused()
    assert "blurted its settings" in output and "k3s has not started" in output
    join = yaml.safe_load(server.run("cat /etc/rancher/k3s/config.yaml.d/*"))
    client_key = yaml.safe_load(site.project.outputs()["kubeconfig"])["users"][0]["user"]["client-key-data"]
    ssh_key = site.lab.key.read_text().splitlines()[2]
    # sudo writes every command line to the journal.
    commands = [host.run("journalctl --all _COMM=sudo; ps -eww -o args") for host in (server, extra)]
    stored = [file.read_text(errors="replace") for file in site.project.local.folder.rglob("*.json")]
    preview = json.dumps(site.project.preview())
    assert all("gpuyard-install" in text for text in commands)
    for secret in (
        REGISTRY_PASSWORD,
        PROXY_PASSWORD,
        join["token"],
        join["agent-token"],
        client_key,
        ssh_key,
    ):
        for text in (output, preview, *commands, *stored):
            assert secret not in text and b64encode(secret.encode()).decode() not in text


def test_the_next_up_finishes_the_join(site):
    site.lab.hosts["extra"].run("rm /etc/stand-in-blurts")
    del site.cluster["joinTimeoutSeconds"]
    site.up()
    assert site.ready() == {"server", "worker", "extra"}


def test_a_move_to_another_pool_needs_no_ssh(site):
    site.pools["batch"] = site.pools.pop("cpu") | {"labels": {"tier": "low"}, "taints": ["batch:NoSchedule"]}
    site.up()
    assert site.ssh == []
    node = site.kubectl.nodes()["extra"]
    assert {"gpuyard.io/pool": "batch", "tier": "low"}.items() <= node["metadata"]["labels"].items()
    assert taints(node) == {"batch=:NoSchedule"}


def test_a_new_ssh_key_and_a_bastion_restart_nothing(site):
    hosts, public = site.lab.hosts.values(), new_key(site.lab.folder / "new-key")
    before = [starts(host) for host in hosts]
    for host in hosts:
        host.run(f"echo {public} > ~{USER}/.ssh/authorized_keys")
    site.cluster["ssh"] = {"user": USER, "bastion": site.lab.hosts["server"].entry}
    # The provider cannot read this format itself.
    key = keys.load_ssh_private_key((site.lab.folder / "new-key").read_bytes(), None)
    locked = key.private_bytes(
        keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.BestAvailableEncryption(b"open")
    )
    site.secrets |= {
        "gpuyard:cluster.ssh.privateKey": locked.decode(),
        "gpuyard:cluster.ssh.passphrase": "open",
    }
    assert {op for op, _, _ in site.save().changes()} == {"update"}
    site.up()
    assert [starts(host) for host in hosts] == before
    assert "cuda" in site.kubectl.pods()


def test_a_disruption_budget_holds_up_a_removal_and_the_host_is_kept(site):
    site.start_pod("guarded", labels={"app": "guarded"}, nodeName="extra")
    site.kubectl(
        "create", "poddisruptionbudget", "guard", "--selector", "app=guarded", "--min-available", "1"
    )
    site.cluster["drainTimeoutSeconds"] = 3
    site.up()
    del site.pools["batch"]
    assert "default/guarded is held by its disruption budget" in site.refused()
    assert site.ssh == []


def test_a_removed_host_is_drained_uninstalled_and_forgotten(site):
    site.kubectl("delete", "poddisruptionbudget", "guard")
    site.kubectl("delete", "pod", "guarded")
    site.up()
    assert site.reached == {"extra"}
    assert site.kubectl.nodes().keys() == {"server", "worker"}
    assert not site.lab.hosts["extra"].has("/var/lib/rancher/k3s")


def test_another_machine_cannot_take_the_place_of_the_only_server(site):
    kept, site.pools["control"]["hosts"] = site.pools["control"]["hosts"], [site.lab.hosts["extra"].entry]
    site.pools["control"]["hosts"][0]["nodeName"] = "extra"
    assert "No server of the cluster would be left" in site.refused()
    assert site.ready() == {"server", "worker"}
    site.pools["control"]["hosts"] = kept


def test_a_host_that_sends_no_banner_is_given_up(site):
    late = site.lab.boot("late", gpus=[AMPERE])
    site.pools["a100"]["hosts"].append(late.entry)
    site.project.env[SILENCE_VARIABLE] = "16"
    late.run(f"cat > ~{USER}/.ssh/authorized_keys", input=(site.lab.folder / "new-key.pub").read_text())
    late.run("systemctl kill --signal STOP ssh")
    assert f"{late.address}: Gave up on its probe" in site.refused()
    late.run("systemctl kill --signal CONT ssh")


def test_a_host_that_drops_off_behind_the_bastion_is_given_up(site):
    late = site.lab.hosts["late"]
    hold = site.lab.site / f"hold-{late.address}"
    hold.touch()

    def unplug():
        wait_for(
            lambda: any(f"{late.address} " in line and ".deb" in line for line in site.lab.requests()), 300
        )
        site.lab.network.ip(f"link set {late.port} nomaster")

    dropper = threading.Thread(target=unplug, daemon=True)
    dropper.start()
    assert f"{late.address}: Gave up on its prepare" in site.refused()
    dropper.join()
    hold.unlink()
    late.power_off()
    site.lab.network.ip(f"link set {late.port} master lab")
    late.start()
    late.wait()
    del site.project.env[SILENCE_VARIABLE]


def test_a_host_behind_the_bastion_joins_after_a_slow_reboot_with_its_data_on_another_disk(site):
    late = site.lab.hosts["late"]
    slow = "/etc/systemd/system/systemd-user-sessions.service.d/slow.conf"
    late.run(f"install -D -m 644 /dev/stdin {slow}", input="[Service]\nExecStartPre=/bin/sleep 8")
    late.run("install -D /dev/stdin /etc/rancher/k3s/config.yaml.d/mine.yaml", input="data-dir: /srv/big")
    late.run("mkdir -p /srv/big/agent/containerd; touch /srv/big/mine")
    site.up()
    assert "late" in site.ready() and late.run("grep -c ^boot /var/log/stand-ins.log") == "3"
    assert late.has("/var/lib/rancher/k3s/agent/kubelet.kubeconfig"), "where add-ons look"
    late.run("cd /srv/big/agent; mount -t tmpfs tmpfs containerd; touch containerd/image")


def test_destroy_uninstalls_every_host(site):
    site.save().destroy()
    left = site.lab.hosts["late"].run("mountpoint -q /srv/big/agent/containerd; cd /srv/big; find . -type f")
    assert set(left.split()) - {"./ca.crt"} == {"./mine"}, "only the stand-in keeps a file at the top"
    for host in site.lab.hosts.values():
        assert not host.has("/usr/local/bin/k3s") and not host.has("/etc/rancher/k3s")
        assert host.run("pgrep --list-name 'k3s|kube|etcd'", check=False) == ""
