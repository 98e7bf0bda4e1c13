import pytest

from gpuyard.config import parse
from gpuyard.config.plain_secrets import plain_secret_warnings
from support.stacks import sandbox

POOLS = {"control": {"role": "server", "hosts": ["10.0.0.1"]}}
LOGIN = {"docker.io": {"username": "me", "password": "hunter2"}}


def k3s(**cluster):
    return {"cluster": {"target": "k3s", **cluster}, "pools": POOLS}


def existing(kubeconfig):
    return {
        "cluster": {"target": "existing", "kubeconfig": kubeconfig},
        "pools": {"cpu": {"nodeSelector": {"a": "b"}}},
    }


@pytest.mark.parametrize(
    ("config", "path"),
    [
        (k3s(registries=LOGIN), """'gpuyard:cluster.registries["docker.io"].password'"""),
        (k3s(proxy={"url": "http://me:hunter2@proxy:3128"}), "gpuyard:cluster.proxy.url"),
        (existing("users: [{user: {token: hunter2}}]\n"), "gpuyard:cluster.kubeconfig"),
        (
            sandbox(monitoring={"alerts": {"slack": "https://example.com/hunter2"}}),
            "gpuyard:monitoring.alerts.slack",
        ),
    ],
)
def test_a_secret_in_plain_text_is_named_with_the_command_that_encrypts_it(config, path):
    (warning,) = plain_secret_warnings(parse(config))
    assert f"--secret --path {path}`" in warning and "hunter2" not in warning


@pytest.mark.parametrize("config", [k3s(proxy={"url": "http://proxy:3128"}), existing("~/.kube/config")])
def test_a_path_and_an_address_with_no_login_are_no_secrets(config):
    assert list(plain_secret_warnings(parse(config))) == []


def test_an_encrypted_one_passes():
    stack = parse(k3s(registries=LOGIN), secrets=[("cluster", "registries", "docker.io", "password")])
    assert list(plain_secret_warnings(stack)) == []
