"""The real scripts and the real kind, on a stand-in workstation."""

import hashlib
import subprocess

import pytest
import yaml

from gpuyard.components.checks import Concern
from gpuyard.components.clusters.kind import Kind, shell
from gpuyard.components.clusters.kind.shape import Shape
from gpuyard.components.machine.programs import program
from gpuyard.config import parse
from gpuyard.config.pins import kind as pins
from gpuyard.config.pins.programs import Package
from gpuyard.config.problems import Failure
from support.paths import ROOT
from support.stand_ins.workstation import FRESH, READY, Workstation, need_mount_namespaces
from support.tools import shellcheck

pytestmark = pytest.mark.contract

KUBEADM = Package("kubernetes-node", "1.34.3", ("kubeadm",), (1, 34), (1, 37), ("version", "-o", "short"))
GPUS = {"workers": {"count": 2, "gpu": {"count": 1}}}
CPUS = {"cpu": {}}


def stack(pools=GPUS, **cluster):
    return parse({"cluster": {"target": "kind", "name": "lab", **cluster}, "pools": pools})


def host(machine, verb, pools=GPUS):
    return machine.run(shell.host_script(stack(pools)), verb, "me", "lab")


def cluster(machine, verb, owner="me", pools=CPUS, kind=None, **settings):
    script = shell.cluster_script(
        Shape("main", stack(pools, **settings)), str(program(pins.KIND)) if kind is None else kind
    )
    return machine.run(script, verb, owner, "lab")


def succeeds(result):
    assert result.returncode == 0, result.stdout
    return result.stdout


def fails(result):
    assert result.returncode, result.stdout
    return result.stdout


def test_shellcheck_finds_nothing():
    scripts = list((ROOT / "components/clusters/kind/scripts").glob("*.sh"))
    assert scripts
    succeeds(subprocess.run([shellcheck(), *scripts], capture_output=True, text=True, check=False))


def test_a_fresh_machine_is_not_touched_and_the_printed_commands_mend_it(tmp_path):
    machine = Workstation(tmp_path, **FRESH)
    commands = [line for line in fails(host(machine, "check")).splitlines() if line.startswith("  sudo ")]
    assert machine.facts == READY | FRESH
    succeeds(machine.run("\n".join(commands)))
    assert succeeds(host(machine, "check")) == ""


def test_configuring_changes_only_what_is_amiss_and_only_once(tmp_path):
    higher = {"fs.inotify.max_user_watches": 999999, "systemContainerd": False}
    machine = Workstation(tmp_path, **FRESH | higher)
    assert "warning:   sudo systemctl restart docker" in succeeds(host(machine, "look"))
    assert machine.calls("sudo") == []
    succeeds(host(machine, "configure"))
    succeeds(host(machine, "configure"))
    assert machine.facts == READY | higher | {"containerdConfigured": "runc"}
    assert machine.calls("systemctl restart") == ["systemctl restart docker"]


def test_containerds_default_never_blocks_and_is_not_asked_for_where_it_has_no_effect(tmp_path):
    machine = Workstation(tmp_path, containerdConfigured="runc")
    assert "warning:   - nvidia is not containerd's default" in succeeds(host(machine, "check"))
    machine.change(disabledPlugins=["cri"])
    assert succeeds(host(machine, "configure")) == "" and machine.calls("sudo") == []


def test_without_gpus_low_limits_are_a_warning_and_nvidia_is_never_asked(tmp_path):
    machine = Workstation(tmp_path, **FRESH, cards=[])
    assert "warning:   - fs.inotify.max_user_instances is 128" in succeeds(host(machine, "check", CPUS))
    assert machine.calls("nvidia") == []


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"dockerRuns": False}, "group docker"),
        ({"cgroups": 1}, "needs cgroup v2"),
        ({"security": "name=rootless"}, "Rootless"),
        ({"cards": []}, "Install NVIDIA's driver"),
        ({"cards": READY["cards"][:1]}, "shareCards: true"),
        (FRESH | {"sudo": False}, "sudo asks for a password"),
    ],
)
def test_what_configuring_cannot_mend_is_named(tmp_path, facts, message):
    assert message in fails(host(Workstation(tmp_path, **facts), "configure"))


def test_doctor_and_the_preflight_report_the_machine_and_change_nothing(tmp_path, monkeypatch):
    machine = Workstation(tmp_path, **FRESH, toolkit="1.17.8")
    for name, value in machine.env.items():
        monkeypatch.setenv(name, value)
    (problem,) = Kind.problems(stack())
    assert "sudo nvidia-ctk runtime configure --runtime=docker" in problem.message
    assert list(Kind.problems(stack(configureHost=True))) == []
    (check,) = Kind.checks(stack(configureHost=True))
    with pytest.raises(Concern, match=r"(?s)1\.17\.8 lets containers escape.*`up` runs"):
        check.run()
    assert machine.calls("sudo") == []


def test_doctor_reaches_another_machine(tmp_path):
    machine = Workstation(tmp_path)
    with machine.over_ssh() as access:
        (check,) = Kind.checks(stack(**access))
        assert "suit kind" in check.run()
        (check,) = Kind.checks(stack({"many": {"count": 4, "gpu": {}}}, **access))
        with pytest.raises(Failure, match="need card 3"):
            check.run()
    (problem,) = Kind.problems(stack(host="127.0.0.1", ssh={"privateKeyPath": str(tmp_path / "none")}))
    assert problem.path == ("cluster", "ssh", "privateKeyPath")


def test_kind_takes_our_configuration_and_kubeadm_takes_kinds(tmp_path):
    machine = Workstation(tmp_path)
    pools = {"cpu": {}, "gpus": {"gpu": {"count": 2}, "cards": [2, 0]}}
    succeeds(cluster(machine, "create", pools=pools, version="1.34"))
    nodes = machine.nodes()
    assert list(nodes) == list(Shape("main", stack(pools)).nodes())
    cards = [[mount for mount in node["mounts"] if "nvidia" in mount] for node in nodes.values()]
    assert cards == [[], [], [f"/var/run/nvidia-container-devices/{card}" for card in (0, 2)]]
    assert {node["image"] for node in nodes.values()} == {pins.NODE_IMAGES["1.34"]}
    assert nodes["lab-control-plane"]["publish"][0].startswith("127.0.0.1:")
    assert list((tmp_path / "home").iterdir()) == []

    file = tmp_path / "nodes/lab-worker2/kind/kubeadm.conf"
    documents = {document["kind"]: document for document in yaml.safe_load_all(file.read_text())}
    token = documents["JoinConfiguration"]["discovery"]["bootstrapToken"]["token"]
    assert documents["InitConfiguration"]["bootstrapTokens"] == [{"token": token}]
    assert "ExtendedResourceToleration" in str(documents["ClusterConfiguration"]["apiServer"]["extraArgs"])
    assert token != "abcdef.0123456789abcdef"
    # kind leaves `metadata` in, for its patches to match on, and kubeadm only warns of that.
    file.write_text(
        yaml.safe_dump_all({k: v for k, v in d.items() if k != "metadata"} for d in documents.values())
    )
    validate = [program(KUBEADM), "config", "validate", "--config", file]
    succeeds(
        subprocess.run(validate, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    )


def test_a_cluster_of_the_same_name_is_neither_taken_nor_deleted(tmp_path):
    machine = Workstation(tmp_path)
    succeeds(cluster(machine, "create", owner="someone-else"))
    theirs = machine.nodes()
    for result in (host(machine, "check"), cluster(machine, "create"), cluster(machine, "keep")):
        assert "this stack did not make it" in fails(result)
    assert "left alone" in succeeds(cluster(machine, "delete"))
    assert machine.nodes() == theirs and machine.calls("docker rm") == []


def test_a_create_that_failed_or_was_cut_short_can_be_run_again(tmp_path):
    machine = Workstation(tmp_path, kubeadmFails=True)
    assert "kubeadm failed" in fails(cluster(machine, "create"))
    machine.change(kubeadmFails=False)
    succeeds(cluster(machine, "create"))
    succeeds(cluster(machine, "create"))
    assert len(machine.nodes()) == 2


def test_delete_fails_while_docker_is_down_and_keep_when_the_cluster_is_gone(tmp_path):
    machine = Workstation(tmp_path, dockerRuns=False)
    fails(cluster(machine, "delete"))
    machine.change(dockerRuns=True)
    succeeds(cluster(machine, "delete"))
    assert "is gone" in fails(cluster(machine, "keep"))


def test_a_host_without_kind_runs_only_the_pinned_download(tmp_path, monkeypatch):
    machine = Workstation(tmp_path, download=str(program(pins.KIND)))
    (machine.bin / "kind").write_text("#!/bin/sh\necho kind version 0.20.0\n")
    (machine.bin / "kind").chmod(0o755)
    assert "pinned checksum" in fails(cluster(machine, "create", kind=""))
    assert machine.nodes() == {}
    for arch in pins.KIND_SHA256:
        monkeypatch.setitem(
            pins.KIND_SHA256, arch, hashlib.sha256(program(pins.KIND).read_bytes()).hexdigest()
        )
    succeeds(cluster(machine, "create", kind=""))
    assert len(machine.nodes()) == 2


def set_up_worker(machine, node="lab-worker"):
    shape = Shape("main", stack())
    return machine.run(shell.worker_script(shape.settings, shape.workers[node]), node)


@pytest.mark.parametrize(
    ("injection", "ldconfig"),
    [("hook", "@/sbin/ldconfig.real"), ("cdi", "@/sbin/ldconfig"), ("masking", "@/sbin/ldconfig")],
)
def test_a_worker_keeps_its_own_card_under_each_generation_of_toolkit(tmp_path, injection, ldconfig):
    need_mount_namespaces()
    machine = Workstation(tmp_path, injection=injection, ldconfig=ldconfig, nodeScriptsRun=True)
    succeeds(cluster(machine, "create", pools=GPUS))
    succeeds(set_up_worker(machine))
    node = tmp_path / "nodes/lab-worker"
    assert machine.devices("lab-worker") == ["nvidia2"]
    assert "ModifyDeviceFiles: 0" in (node / "params-seen").read_text()
    assert (node / "run/gpuyard-nvidia-params").exists() == (injection != "masking")
    assert (node / "usr/sbin/ldconfig.real").is_symlink() == ldconfig.endswith(".real")

    succeeds(set_up_worker(machine))
    assert len([line for line in machine.calls("apt-get", "lab-worker") if " install " in line]) == 1

    # A restart brings every device file back, and the unit then runs.
    (node / "dev/nvidia0").touch()
    unit = (node / "etc/systemd/system/gpuyard-cards.service").read_text()
    succeeds(machine.run(f"docker exec lab-worker bash -c '{unit.split('ExecStart=')[1].splitlines()[0]}'"))
    assert machine.devices("lab-worker") == ["nvidia2"]


def test_a_worker_whose_card_is_gone_takes_no_other(tmp_path):
    need_mount_namespaces()
    machine = Workstation(tmp_path, nodeScriptsRun=True)
    succeeds(cluster(machine, "create", pools=GPUS))
    succeeds(set_up_worker(machine))
    machine.change(cards=READY["cards"][1:])
    (tmp_path / "nodes/lab-worker/dev/nvidia0").touch()
    boot = "docker exec lab-worker bash -c '/usr/local/sbin/gpuyard-cards GPU-a'"
    assert "should see the cards GPU-a" in fails(machine.run(boot))
    assert machine.devices("lab-worker") == []


def test_a_worker_that_docker_gave_no_driver_is_named(tmp_path):
    machine = Workstation(tmp_path, **FRESH)
    succeeds(cluster(machine, "create", pools=GPUS))
    assert "without NVIDIA's runtime" in fails(set_up_worker(machine))
