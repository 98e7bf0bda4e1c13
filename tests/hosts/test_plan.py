"""The resources of k3s and kubeadm stacks, and what they put on hosts."""

import base64
import gzip
import json
import shlex
import subprocess
import tomllib
from base64 import b64decode
from hashlib import sha256

import pytest
import yaml
from pulumi.runtime import resource_cycle_breaker

from gpuyard.components.clusters import k3s, kubeadm
from gpuyard.components.hosts import pacing, registries, scripts
from gpuyard.components.hosts.node_api import settled
from gpuyard.components.hosts.rollout import Rollout
from gpuyard.components.hosts.roster import RosterStep
from gpuyard.components.hosts.scripts import packed
from gpuyard.components.machine.programs import program
from gpuyard.config import load_file, parse
from gpuyard.config.pins.programs import KUBERNETES_SERVER
from gpuyard.config.problems import Failure
from support.paths import ROOT, STACKS
from support.stacks import planned
from support.tools import shellcheck
from support.upstream import check_values

TARGETS = ("k3s", "kubeadm")
CA = "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----"
REGISTRIES = {
    "docker.io": {"mirrors": ["https://cache:5000/v2/hub"], "username": "me", "password": 'p"a\\s$ś'},
    "cache:5000": {"ca": CA},
}


def stack(target, workers=2, **cluster):
    pools = {
        "control": {"role": "server", "hosts": ["10.0.0.1"]},
        "l4": {"gpu": {"count": 1}, "hosts": [f"gpu{number}" for number in range(workers)]},
    }
    return {"cluster": {"target": target, **cluster}, "pools": pools}


@pytest.mark.parametrize("name", ["k3s-ray-kubeflow", "kubeadm-lab", "ec2-k3s"])
def test_every_add_on_of_an_acceptance_stack_waits_for_every_node(name):
    graph = planned(load_file(STACKS / f"{name}.yaml"))
    releases = [release for name, release in graph.releases.items() if name != "flannel"]
    assert releases and len(graph.all("gpuyard:Node")) >= 3
    assert all(graph.waits_for(release, node) for release in releases for node in graph.all("gpuyard:Node"))


@pytest.mark.parametrize("target", TARGETS)
def test_only_a_command_that_nothing_can_replace_uninstalls(target):
    for command in planned(stack(target)).all("remote:Command"):
        uninstalls = command.name.endswith("-uninstall")
        assert ("delete" in command.inputs, "create" in command.inputs) == (uninstalls, not uninstalls)
        assert not {"triggers", "environment"} & command.inputs.keys()
        assert command.inputs["addPreviousOutputInEnv"] is False


@pytest.mark.parametrize("target", TARGETS)
def test_nothing_changes_before_every_probe_and_new_workers_do_not_wait_for_each_other(target):
    graph = planned(stack(target))
    prepare, other = graph.one("Command", "main-gpu0-prepare"), graph.one("Command", "main-gpu1-install")
    assert graph.waits_for(prepare, graph.one("Command", "main-gpu1-probe"))
    assert not graph.waits_for(prepare, graph.one("Command", "main-10.0.0.1-install"))
    assert not graph.waits_for(other, prepare)


def test_the_command_that_reads_the_kubeconfig_is_the_released_one():
    """While it changes, a preview knows nothing of the cluster."""
    line = planned(stack("k3s")).one("Command", "main-access").inputs["create"]
    assert sha256(line.encode()).hexdigest().startswith("f3fb75ebe9e70b0e")


def test_a_host_is_drained_for_a_toolkit_or_a_card_that_the_stack_names_and_gets_its_cards_driver():
    config = stack("k3s", nvidia={"toolkitVersion": "1.20.1"})
    config["pools"]["l4"]["gpu"]["model"] = "rtx-pro-4500-server"
    config["pools"]["l4"]["hosts"][1] = {"address": "gpu1", "excludeGpus": ["01:00.0"]}
    graph = planned(config)
    plain, excluding = (graph.one("Enrolment", f"main-gpu{n}-enrolment").inputs["restartsOn"] for n in "01")
    assert plain["toolkit"] == "1.20.1" and plain["settings"] != excluding["settings"]
    assert "DRIVER_BRANCH=595" in graph.one("Command", "main-gpu0-prepare").inputs["create"]


def test_the_search_for_cycles_grows_in_step_with_the_hosts(monkeypatch):
    starts, search = [], resource_cycle_breaker._reachable

    def noted(from_resource, to_resource):
        starts.append(from_resource)
        return search(from_resource, to_resource)

    def visits(workers):
        """In the finished graph: how much of it a search meets depends on the order of the SDK's tasks."""
        starts.clear()
        planned(stack("k3s", workers))
        return sum(len([*resource_cycle_breaker._with_transitive_deps(start, set())]) for start in starts)

    monkeypatch.setattr(resource_cycle_breaker, "_reachable", noted)
    few, more, most = visits(2), visits(6), visits(10)
    assert most - more == more - few > 0


def test_the_state_grows_in_step_with_the_hosts():
    def size(workers):
        resources = planned(stack("kubeadm", workers)).plan.resources
        return len(json.dumps([(resource.inputs, resource.depends_on) for resource in resources]))

    few, more, most = size(2), size(5), size(8)
    assert most - more == pytest.approx(more - few, rel=0.001)
    assert (most - more) / 3 < 31_000


def unpacked(text):
    return gzip.decompress(base64.b64decode(text)).decode()


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_packed_script_gets_its_values_and_stdin_and_a_damaged_one_fails(shell):
    def run(line, stdin):
        result = subprocess.run([shell, "-c", line], input=stdin, capture_output=True, text=True)
        return result.returncode, result.stdout

    text, values = 'echo "$0 $1 $(cat)"', {"A": "it's $HOME"}
    line = scripts.command("x", text, values, pack=True)
    assert run(line, "in") == (0, "gpuyard-x A=it's $HOME in\n")
    assert run(scripts.command("x", None, values), packed(text)) == (0, "gpuyard-x A=it's $HOME \n")
    assert run(line.replace("echo H4sI", "echo AAAA"), "") == (1, "")


def test_a_script_is_packed_alike_on_every_machine():
    """Otherwise two colleagues' `up`s would take turns to run every host's scripts again."""
    text = "".join(f"echo {number * number}\n" for number in range(2000))
    assert sha256(packed(text).encode()).hexdigest().startswith("5337d43fd1936cec")


@pytest.mark.parametrize("target", TARGETS)
def test_hosts_that_are_previewed_in_batches_give_the_same_plan(target, monkeypatch):
    whole, registered = planned(stack(target, 5)).plan, []
    in_batches, sync_await, waits = pacing.in_batches, pacing._sync_await, []

    def noted(items, declare):
        made = []

        def one(item):
            registered.extend(latest._data.done() for latest in made[-1:])
            made.append(declare(item))
            return made[-1]

        in_batches(items, one)
        registered.append(made[-1]._data.done())

    monkeypatch.setattr(pacing, "BATCH", 2)
    monkeypatch.setattr(pacing, "in_batches", noted)
    monkeypatch.setattr(pacing, "_sync_await", lambda work: waits.append(sync_await(work)))
    assert planned(stack(target, 5)).plan == whole
    assert registered[-5:] == [False, True, False, True, False]
    assert len(waits) == 2, "one for each batch takes quadratic time"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.contract
def test_shellcheck_passes_the_scripts_as_hosts_get_them(target, tmp_path):
    graph = planned(stack(target))
    (tmp_path / "probe").write_text(unpacked(graph.one("Command", "main-gpu0-probe").inputs["stdin"]))
    for step in ("gpu0-prepare", "gpu0-install", "access", *["10.0.0.1-ready"] * (target == "kubeadm")):
        text = shlex.split(graph.one("Command", f"main-{step}").inputs["create"])[2]
        (tmp_path / step).write_text(unpacked(text.split()[1]) if text.startswith("$(echo") else text)
    first = next(shlex.shlex((tmp_path / "gpu0-install").read_text(), posix=True, punctuation_chars=True))
    assert first.startswith("UNINSTALL=#!/bin/bash")
    (tmp_path / "uninstall").write_text(first.removeprefix("UNINSTALL="))
    # Each script leaves some of the shared variables and functions unused, and gets its values as arguments.
    whole = ["--shell=bash", "--exclude=SC2016,SC2034,SC2153,SC2329", *tmp_path.iterdir()]
    parts = [*ROOT.glob("components/hosts/shell/*.sh"), *ROOT.glob("tests/support/stand_ins/hosts/*.sh")]
    for arguments in (whole, parts):
        result = subprocess.run([shellcheck(), *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout


@pytest.mark.contract
def test_kubeadm_accepts_both_of_its_configs(tmp_path):
    settings = parse(stack("kubeadm", version="1.34", apiAddress="api.example.com")).cluster
    worker = kubeadm.worker_config()[0] | kubeadm.discovery(
        "10.0.0.1", f"abcdef.{'0' * 16}", f"sha256:{'0' * 64}"
    )
    for documents in (kubeadm.server_config(settings), [worker]):
        text = yaml.safe_dump_all(documents).replace("@NODE_NAME@", "a")
        (tmp_path / "config").write_text(text.replace("@NODE_IP@", "10.0.0.1").replace("@ADDRESS@", "a.test"))
        line = [program(KUBERNETES_SERVER, "kubeadm"), "config", "validate", "--config", tmp_path / "config"]
        result = subprocess.run(line, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


@pytest.mark.contract
def test_flannel_has_the_pod_range_and_only_keys_of_its_chart():
    values = planned(stack("kubeadm", podCidr="10.128.0.0/14")).releases["flannel"].inputs["values"]
    assert values["podCidr"] == "10.128.0.0/14"
    check_values("flannel", values)


def test_the_device_plugin_grants_gpus_by_mounts():
    values = planned(stack("k3s")).releases["nvidia-device-plugin"].inputs["values"]
    assert values["deviceListStrategy"] == "volume-mounts" and "runtimeClassName" not in values


def test_the_device_plugin_names_cards_by_index_where_there_is_a_jetson():
    graph = planned(load_file(STACKS / "kubeadm-lab.yaml"))
    assert graph.releases["nvidia-device-plugin"].inputs["values"]["deviceIDStrategy"] == "index"


def test_k3s_with_wireguard_tells_workers_its_public_address():
    checked = parse(stack("k3s") | {"storage": {"enabled": True}})
    private, public = (k3s.node_config(checked, server=True, gpu=False, wireguard=on) for on in (False, True))
    assert private["advertise-address"] == "@NODE_IP@" and "advertise-address" not in public
    assert (public["flannel-backend"], public["node-external-ip"]) == ("wireguard-native", "@PUBLIC_IP@")
    assert private["disable"] == ["traefik", "servicelb", "local-storage"]


def test_registries_keep_their_text_in_both_formats():
    given = parse(stack("k3s", registries=REGISTRIES)).cluster.registries
    login = {"username": "me", "password": 'p"a\\s$ś'}
    assert yaml.safe_load(registries.k3s_registries(given))["configs"]["registry-1.docker.io"] == {
        "auth": login
    }
    config = tomllib.loads(kubeadm.containerd_config(gpu=True) + registries.containerd_logins(given))
    cri = config["plugins"]["io.containerd.grpc.v1.cri"]
    assert cri["registry"]["configs"] == {"registry-1.docker.io": {"auth": login}}
    files = dict(line.split() for line in registries.containerd_hosts(given).splitlines())
    mirror = tomllib.loads(b64decode(files["docker.io"]).decode())["host"]["https://cache:5000/v2/hub"]
    assert mirror["ca"] == "/etc/gpuyard/ca/cache:5000.crt" and mirror["override_path"]


def test_restarting_workers_go_in_lanes_after_the_lead():
    rollout = Rollout.of("s2", ["s1", "s2", "s3"], ["a", "b", "c", "d", "e", "s2"], width=2)
    assert rollout.after == {"s1": "s2", "s3": "s1", "c": "a", "d": "b", "e": "c"}
    assert rollout.live == set("abcde")


@pytest.mark.parametrize(
    ("edit", "refusal"),
    [
        ({"fixed": {"podCidr": "b"}}, "podCidr: The cluster was made with `a`"),
        ({"servers": {"s": "vm-1", "w": ""}, "workers": []}, "between server and worker"),
        ({"servers": {"s": "vm-2"}}, "No server of the cluster would be left"),
    ],
)
def test_an_edit_that_would_lose_the_cluster_is_refused(edit, refusal):
    old = {"servers": {"s": "vm-1"}, "workers": ["w"], "fixed": {"podCidr": "a"}}
    with pytest.raises(Failure, match=refusal):
        RosterStep().refuse(old, old | edit)


def test_only_the_labels_and_taints_that_a_pool_gave_are_taken_away():
    theirs, ours = {"key": "theirs", "effect": "NoSchedule"}, {"key": "ours", "effect": "NoExecute"}
    node = {"metadata": {"resourceVersion": "1", "labels": {"theirs": ""}}, "spec": {"taints": [theirs]}}
    owned = settled(node, {"ours": "1"}, [ours])["metadata"]["annotations"]["gpuyard.io/owned"]
    node["metadata"] |= {"labels": {"theirs": "", "ours": "1"}, "annotations": {"gpuyard.io/owned": owned}}
    node["spec"] = {"taints": [ours, theirs], "unschedulable": True}
    assert settled(node, {"ours": "1"}, [ours]) == {}
    patch = settled(node, {}, [])
    assert (patch["metadata"]["labels"], patch["spec"]) == ({"ours": None}, {"taints": [theirs]})
