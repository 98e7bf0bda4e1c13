from base64 import b64encode

import pytest
import yaml

from gpuyard.components.kube.kubeconfigs import Kubeconfig, cluster_identity
from gpuyard.config.problems import Failure


def document(name, server="https://127.0.0.1:1", **user):
    return yaml.safe_dump(
        {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {"server": server, "certificate-authority-data": "Y2E="}}],
            "users": [{"name": name, "user": user or {"token": f"token-of-{name}"}}],
        }
    )


def test_one_context_is_cut_out_of_several_files_with_its_key_inside(tmp_path, monkeypatch):
    (tmp_path / "a").write_text(document("a"))
    (tmp_path / "b").write_text(document("b", **{"client-key": "b.key"}))
    (tmp_path / "b.key").write_text("key")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/a:{tmp_path}/missing:{tmp_path}/b")
    merged = Kubeconfig.load(None)
    assert merged.current == "a"
    only = merged.only("b")
    assert "token-of-a" not in only
    assert yaml.safe_load(only)["users"][0]["user"] == {"client-key-data": b64encode(b"key").decode()}


def test_a_new_address_or_token_is_still_the_same_cluster():
    moved = document("a", server="https://127.0.0.1:2", token="new")
    assert cluster_identity(moved) == cluster_identity(document("a"))
    assert cluster_identity(moved.replace("Y2E=", "Y2I=")) != cluster_identity(moved)


@pytest.mark.parametrize(
    ("given", "context", "cause"),
    [
        (document("production"), "prodution", "Did you mean `production`"),
        ("/nowhere/hunter2", None, "no readable kubeconfig at this path"),
        ("token: hunter2\n  oops: [\n", None, "not a kubeconfig"),
        (document("a", **{"client-key": "/nowhere"}), None, "client-key, /nowhere: No such file"),
    ],
)
def test_what_is_wrong_is_named_without_quoting_a_secret(given, context, cause):
    with pytest.raises(Failure, match=cause) as raised:
        Kubeconfig.load(given).only(context)
    assert "hunter2" not in str(raised.value)
