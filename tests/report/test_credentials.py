"""Credentials that nobody marked secret."""

from base64 import b64decode, b64encode

import pytest

from gpuyard.config.credentials import hide, hide_text


@pytest.mark.parametrize(
    "value",
    [
        *({key: "hunter2"} for key in ("adminPassword", "AWS_SECRET_ACCESS_KEY", "DB_PASS", "GF_SMTP_PWD")),
        *({key: "hunter2"} for key in ("routing_key", "OPENAI_KEY", "dbPass", "tls.key", "passwordHash")),
        {"credentials": {"user": "hunter2"}},
        {"secret": {"key": "hunter2"}},
        {"env": [{"name": "HF_TOKEN", "value": "hunter2"}]},
        {"args": ["--password", "hunter2"]},
        {"args": ["--db.token=hunter2"]},
        {"kind": "Secret", "stringData": {"a": "hunter2"}},
        "https://hooks.slack.com/services/T0/B0/hunter2",
        "https://hunter2@github.com/a/b",
        "postgres://app:a@hunter2@db/app",
        "redis://:hunter2@cache",
        "https://example.com/blob?sv=1&sig=hunter2",
        "https://example.com/hook?access_token=hunter2",
        "curl -H 'Authorization: Basic hunter2' example.com",
        "curl -u me:hunter2 example.com",
        "Bearer hunter2",
        "echo hunter2 | docker login -u a --password-stdin",
        "docker login -u a -p hunter2",
        "wandb login hunter2",
        "hf auth login --token hunter2",
        "export HF_TOKEN='two hunter2'",
        "a: 1\npassword: two hunter2\nb: 2",
        "a:\n  password: |\n    one\n    hunter2\n  b: 2",
        "[smtp]\npassword = hunter2",
        '{"apiKey": "hunter2"}',
        "Unknown key `password:hunter2`.",
        "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----",
        "run hf_hunter2hunter2hunter2hunter2",
    ],
    ids=str,
)
def test_a_credential_is_hidden(value):
    assert "hunter2" not in str(hide(value)) and "[secret]" in str(hide(value))
    assert hide(hide(value)) == hide(value)


@pytest.mark.parametrize(
    "value",
    [
        {"admin": {"existingSecret": "grafana-admin", "passwordKey": "password"}},
        {"imagePullSecrets": [{"name": "registry"}], "automountServiceAccountToken": False},
        {"secret": {"secretName": "ray"}, "httpTokens": "required", "bypass": "cache"},
        {"tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}]},
        {"valueFrom": {"secretKeyRef": {"name": "ray", "key": "auth_token"}}},
        "ssh://git@github.com/a/b",
        'k3s agent --token "$TOKEN" TOKEN=$(cat file)',
        "gpuyard:cluster.kubeconfig: No such file.",
        "gpuyard:cluster.ssh.password: Unknown key.",
        "Run `pulumi config set --secret --path gpuyard:monitoring.alerts.slack`.",
    ],
    ids=str,
)
def test_what_only_names_a_secret_stays(value):
    assert hide(value) == value


def test_the_rest_of_a_text_stays():
    assert hide_text("a: 1\npassword: |\n  x\nb: 2") == "a: 1\npassword: |\n[secret]\nb: 2"


def test_a_boot_script_is_read_through_its_base64():
    hidden = hide({"userData": b64encode(b"export HF_TOKEN=hunter2\nreboot").decode()})
    assert b64decode(hidden["userData"]) == b"export HF_TOKEN=[secret]\nreboot"
