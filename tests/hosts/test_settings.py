"""What a stack may say about hosts, and the keys on this machine."""

import pytest
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gpuyard.components.clusters.k3s import K3s
from gpuyard.components.hosts import listed
from gpuyard.config import parse
from gpuyard.config.hosts.checks import MAX_HOSTS
from support.stacks import problems

KEY = Ed25519PrivateKey.generate()
PUBLIC = KEY.public_key().public_bytes(keys.Encoding.OpenSSH, keys.PublicFormat.OpenSSH).decode()
FIRST = "gpuyard:pools.cpu.hosts[0]"


def private(protection=None):
    return KEY.private_bytes(
        keys.Encoding.PEM, keys.PrivateFormat.OpenSSH, protection or keys.NoEncryption()
    ).decode()


def stack(*workers, servers=("10.0.0.1",), target="k3s", **cluster):
    pools = {"control": {"role": "server", "hosts": list(servers)}, "cpu": {"hosts": list(workers)}}
    return {"cluster": {"target": target, **cluster}, "pools": pools}


def behind(address):
    return [{"address": address, "port": port, "id": f"vm{port}"} for port in (2201, 2202)]


@pytest.mark.parametrize(
    ("config", "key", "cure"),
    [
        (stack("me@10.0.0.2"), f"{FIRST}.address", "goes in `user`"),
        (stack("10.0.0.2:2222"), f"{FIRST}.address", "goes in `port`"),
        (stack("10.0.0.256"), f"{FIRST}.address", "Not an IPv4 address"),
        (stack("2001:db8::1"), f"{FIRST}.address", "IPv6"),
        (stack("a; reboot"), f"{FIRST}.address", "Not an IPv4 address"),
        (stack("10.0.0.1"), FIRST, "List each machine once"),
        (stack({"address": "10.0.0.1", "port": 23}), FIRST, "its own `id`"),
        (
            stack({"address": "a", "hostKey": "SHA256:abc"}),
            f"{FIRST}.hostKey",
            "not an RSA key or a fingerprint",
        ),
        (stack({"address": "a", "hostKey": PUBLIC[:-8]}), f"{FIRST}.hostKey", "the whole"),
        (stack("10.42.0.9"), "gpuyard:cluster.podCidr", "holds 10.42.0.9"),
        (stack(serviceCidr="10.42.0.0/20"), "gpuyard:cluster.serviceCidr", "overlaps"),
        (stack(*(f"h{n}" for n in range(256))), "gpuyard:cluster.podCidr", "room for 256 nodes"),
        (stack(*(f"h{n}" for n in range(MAX_HOSTS + 1))), "gpuyard:pools.cpu.hosts", "The limit is"),
        (stack("a", servers=()), "gpuyard:pools", "no live server"),
        (stack("a", servers=[{"address": "s", "dead": True}]), "gpuyard:pools", "no live server"),
        (stack(servers="ab"), "gpuyard:pools", "Have one, or three"),
        (stack(servers="abc", target="kubeadm"), "gpuyard:pools", "has one server"),
        (stack(servers="abc", restoreFrom="/b"), "gpuyard:cluster.restoreFrom", "lone server"),
        (stack(version="1.36", release="v1.35.1+k3s1"), "gpuyard:cluster.release", "v1.36."),
        (stack(nvidia={"toolkitVersion": "1.17.8"}), "gpuyard:cluster.nvidia.toolkitVersion", "escape"),
        (stack(downloads={"k3s": "https://me:pw@m"}), "gpuyard:cluster.downloads.k3s", "credentials"),
        (stack(proxy={"url": "proxy:3128"}), "gpuyard:cluster.proxy.url", "http://proxy"),
        (stack(registries={"r": {"fallback": False}}), "gpuyard:cluster.registries.r.fallback", "under `*`"),
        (stack({"address": "a", "excludeGpus": [60.0]}), f"{FIRST}.excludeGpus[0]", "in quotes"),
        (stack({"address": "a", "excludeGpus": ["01:00.0"]}), f"{FIRST}.excludeGpus", "no PCI card"),
        (stack(*behind("203.0.113.9")), "gpuyard:pools.cpu.hosts[1]", "a public address of its own"),
        (stack(registries={"r": {"username": "me"}}), "gpuyard:cluster.registries.r", "both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_names_its_key_and_the_cure(config, key, cure):
    assert cure in problems(config)[key]


@pytest.mark.parametrize(
    "text",
    [f"{PUBLIC} root@box\n", f"# box:22\nbox ssh-rsa AAAAB3Nz\nbox {PUBLIC}\n"],
    ids=["key file", "ssh-keyscan"],
)
def test_hosts_are_taken_as_they_are_pasted(text):
    (host,) = parse(stack({"address": " GPU1.Example.com ", "hostKey": text})).pools["cpu"].hosts
    assert (host.identity, host.host_key) == ("gpu1.example.com", PUBLIC)


@pytest.mark.parametrize(
    ("worker", "wireguard"),
    [
        ("192.168.1.2", False),
        ({"address": "192.0.2.2", "privateAddress": "10.0.0.2"}, False),
        ("192.0.2.2", True),
    ],
)
def test_k3s_encrypts_unless_every_host_is_on_a_private_network(worker, wireguard):
    checked = parse(stack(worker))
    assert checked.cluster.uses_wireguard(checked) is wireguard


def test_hosts_may_share_an_address_that_is_only_the_way_to_ssh():
    private = [
        host | {"privateAddress": f"10.0.0.{host['port'] % 100 + 1}"} for host in behind("203.0.113.9")
    ]
    for config in (stack(*private), stack(*behind("127.0.0.1"))):
        assert len(parse(config).pools["cpu"].hosts) == 2


def test_servers_with_only_public_addresses_are_warned_of():
    def warned(*servers):
        return any(
            "Servers need a shared network" in line for line in parse(stack(servers=servers)).warnings()
        )

    assert warned("198.51.100.5", "203.0.113.6", "192.0.2.7")
    assert not warned("198.51.100.5") and not warned("10.0.0.1", "10.0.0.2", "10.0.0.3")


@pytest.mark.parametrize("spelt", ["3B:00.0", "0000:3b:00.0", " 00000000:3B:00.0"])
def test_a_card_is_named_as_any_tool_shows_it(spelt):
    config = stack({"address": "a", "excludeGpus": [spelt]})
    config["pools"]["cpu"]["gpu"] = {}
    assert parse(config).pools["cpu"].hosts[0].exclude_gpus == ("0000:3b:00.0",)


def test_only_hosts_without_a_pinned_key_are_warned_of():
    (warning,) = [
        w for w in parse(stack({"address": "10.0.0.2", "hostKey": PUBLIC})).warnings() if "host key" in w
    ]
    assert "10.0.0.1" in warning and "10.0.0.2" not in warning


@pytest.fixture
def key_problem(monkeypatch, tmp_path):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)

    def find(text, **ssh):
        if text:
            (tmp_path / "key").write_text(text)
        return " ".join(
            map(str, K3s.problems(parse(stack(ssh={"privateKeyPath": str(tmp_path / "key"), **ssh}))))
        )

    return find


def test_a_key_that_cannot_log_in_is_refused_before_any_connection(key_problem, monkeypatch, tmp_path):
    locked = private(keys.BestAvailableEncryption(b"open"))
    assert "No such file" in key_problem(None)
    assert "is it the .pub file" in key_problem(PUBLIC)
    assert "Set `passphrase`" in key_problem(locked)
    assert "passphrase is wrong" in key_problem(locked, passphrase="shut")
    assert key_problem(locked, passphrase="open") == ""
    assert "no key to log in with" in key_problem(None, privateKeyPath=None)
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "gone"))
    assert "agent that is gone" in key_problem(private())


def test_a_key_that_is_still_encrypted_is_no_fault_and_probes_nothing(monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    checked = parse(stack(ssh={"privateKey": "[secret]"}))
    assert list(K3s.problems(checked)) == []
    assert [check.name for check in K3s.checks(checked)] == ["hosts"]


def test_a_key_saved_on_windows_is_the_same_key(tmp_path):
    (tmp_path / "key").write_text(private(), "utf-8-sig", newline="\r\n")
    (machine,) = listed.machines(parse(stack(ssh={"privateKeyPath": str(tmp_path / "key")})))
    assert machine.login.private_key == (tmp_path / "key").read_text("utf-8-sig")


@pytest.mark.parametrize("form", [keys.PrivateFormat.PKCS8, keys.PrivateFormat.OpenSSH])
def test_the_provider_gets_a_key_with_no_passphrase_and_the_same_text_each_time(form):
    locked = KEY.private_bytes(keys.Encoding.PEM, form, keys.BestAvailableEncryption(b"open")).decode()
    (machine,) = listed.machines(parse(stack(ssh={"privateKey": locked, "passphrase": "open"})))
    plain = KEY.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())
    assert machine.login.private_key == plain.decode()
