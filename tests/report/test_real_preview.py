"""`gpuyard report` on a deployed sandbox, with secrets planted in it."""

import base64
import json
import os

import pytest

from gpuyard.components.changes.preview import FLAGS, read_preview
from support.report import GONE, edited, gpuyard, operations, report_on, write_stack
from support.stacks import sandbox

pytestmark = pytest.mark.engine

SECRETS = ("planted-before", "planted-after", "planted-unmarked", "planted-then-marked")
EDIT = {
    "pools.l4": {"count": 3, "gpu": {"count": 2}},
    "gpu.stack": "operator",
    "ray.env": {"MODE": "second"},
    "ray.values": {"logging": {"stdoutEncoder": "console"}},
    "storage.enabled": False,
}


@pytest.fixture(scope="module")
def base(data_mirror):
    return sandbox(
        mirror=str(data_mirror),
        ray={"enabled": True, "env": {"MODE": "first"}},
        dashboard={"enabled": True, "values": {"config": {"oidc": {"clientID": "planted-then-marked"}}}},
        metricsServer={"enabled": False},
    )


@pytest.fixture(scope="module")
def deployed(new_project, base):
    project = new_project().configure(base)
    project.set_secret("gpuyard:gpu.values.nameOverride", "planted-before")
    project.up()
    return project


def report(project, *args, env=None, **run_args):
    return gpuyard("report", *args, cwd=project.folder, env=env or os.environ, **run_args)


@pytest.fixture(scope="module")
def planted(deployed, base):
    """The user's file with new secrets, encrypted as `pulumi config set` leaves them, and its preview."""
    unmarked = {"ray.values": {"adminPassword": "planted-unmarked"}, "pools.l4.count": 2}
    deployed.configure(edited(base, unmarked))
    deployed.set_secret("gpuyard:gpu.values.nameOverride", "planted-after")
    deployed.set_secret("gpuyard:dashboard.values.config.oidc.clientID", "planted-then-marked")
    file = deployed.local.config_file.read_text()
    return file, deployed.run("preview", *FLAGS).stdout


def test_no_secret_appears(deployed, base, planted, tmp_path):
    file, preview = planted
    deployed.local.file.write_text(file)
    assert "planted-unmarked" in preview and "planted-then-marked" in preview
    old = write_stack(tmp_path / "old.yaml", base)
    text = report(deployed, "--against", old)
    document = report(deployed, "--preview", "-", "--json", input=preview)
    assert (text.returncode, document.returncode) == (0, 0), text.stderr + document.stderr

    token = base64.b64decode(deployed.kube().get("/api/v1/namespaces/ray/secrets/ray")["data"]["auth_token"])
    key = deployed.outputs()["kubeconfig"].split("client-key-data: ")[1][:40]
    output = text.stdout + text.stderr + document.stdout + document.stderr
    for secret in (*SECRETS, token.decode(), key):
        assert secret not in output
        assert base64.b64encode(secret.encode()).decode() not in output
    assert "!     values.nameOverride: [secret] changes" in text.stdout
    assert '+     values.adminPassword: "[secret]"' in text.stdout
    assert "| GPUs | 1 → 2 (+1) | 1 → 2 (+1) |" in text.stdout
    assert "From `pulumi preview`." in text.stdout
    assert '["headlamp' in text.stdout.partition("```mermaid")[2]
    assert json.loads(document.stdout)["destroys"] is False


def test_the_offline_plan_foretells_the_real_preview(deployed, base):
    new = edited(base, EDIT)
    real = read_preview(deployed.configure(new).run("preview", *FLAGS).stdout)
    offline = report_on(base, new).diff
    assert operations(real) == operations(offline)
    assert {op for op, _, _ in operations(real)} == {"create", "update", "replace", "delete"}


def test_a_new_target_exits_3_with_the_users_own_backend(deployed, base, tmp_path):
    (kubeconfig := tmp_path / "kubeconfig").write_text(deployed.outputs()["kubeconfig"])
    cluster = {"target": "existing", "kubeconfig": str(kubeconfig)}
    deployed.configure(edited(base, {"cluster": cluster, "pools.l4": GONE}))
    deployed.local.file.write_text(deployed.local.config_file.read_text())
    result = report(deployed, env=deployed.env | {"GPUYARD_STATE": str(tmp_path / "other")})
    assert result.returncode == 3, result.stderr
    assert "Destroys the sandbox cluster" in result.stdout.partition("####")[0]


def test_a_failed_preview_gives_no_report(deployed, base, tmp_path):
    deployed.configure(edited(base, {"mirror": str(tmp_path)}))
    result = report(deployed)
    assert (result.returncode, result.stdout) == (1, "")
    assert "The preview failed" in result.stderr and "is not available" in result.stderr


def test_a_preview_that_is_cut_short_gives_no_report(deployed, base, planted):
    result = report(deployed.configure(base), "--preview", "-", input=planted[1][:-200])
    assert (result.returncode, result.stdout) == (1, "")
    assert "not the whole output" in result.stderr
