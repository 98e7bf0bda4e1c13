import json
import time
from threading import Barrier

import pytest

from gpuyard.cli.findings import Findings
from gpuyard.components.checks import Check, Concern
from gpuyard.config.problems import Failure
from support.command_line import checks, contents, gpuyard, write_stack
from support.stacks import sandbox


def raising(error):
    def run():
        raise error

    return run


def test_checks_run_side_by_side_and_none_stops_the_others(capsys):
    together = Barrier(20)

    def meet():
        together.wait(60)
        return "met"

    hosts = [Check(f"host {number}", meet) for number in range(20)]
    odd = [Failure("Cure it."), Concern("Mind it."), KeyError("Quota")]
    findings = Findings(as_json=True)
    findings.run([*(Check(f"odd {n}", raising(error)) for n, error in enumerate(odd)), *hosts])
    findings.finish()
    report = json.loads(capsys.readouterr().out)
    assert [(each["status"], each["detail"]) for each in report["checks"]] == [
        ("failed", "Cure it."),
        ("warning", "Mind it."),
        ("failed", "KeyError: 'Quota'"),
        *[("passed", "met")] * 20,
    ]
    assert report["ok"] is False


def test_a_check_that_hangs_fails():
    (finding,) = Findings(as_json=False).run([Check("host", lambda: time.sleep(60))], 0.1)
    assert (finding.status, finding.detail) == (
        "failed",
        "No result in 0.1 s. Raise --timeout if it is only slow.",
    )


def test_an_invalid_stack_exits_2(tmp_path):
    result = gpuyard("doctor", write_stack(tmp_path / "Pulumi.dev.yaml", sandbox(rey={})))
    assert (result.returncode, "Did you mean `ray`?" in result.stderr) == (2, True)


@pytest.mark.engine
def test_a_sandbox_with_a_relative_mirror_from_another_folder(project, data_mirror):
    (project.folder / "charts").symlink_to(data_mirror)
    (project.folder / "src").mkdir()
    write_stack(project.local.file, sandbox(mirror="charts"))
    before = contents(project.folder)
    result = gpuyard("doctor", "--json", cwd=project.folder / "src")
    found = checks(result)
    assert (result.returncode, {status for status, _ in found.values()}) == (0, {"passed"})
    assert found["charts"][1] == "3 from charts"
    assert {"pulumi", "etcd", "kube-apiserver", "Kubernetes provider"} < found.keys()
    assert contents(project.folder) == before
    assert not project.local.folder.exists()


def test_a_machine_with_nothing_right_is_told_every_cure_and_nothing_is_installed(project, tmp_path):
    old = tmp_path / "bin/pulumi"
    old.parent.mkdir()
    old.write_text("#!/bin/sh\necho v3.90.1\n")
    old.chmod(0o755)
    write_stack(project.local.file, sandbox(cluster={"target": "existing"}))
    (project.folder / "Pulumi.yaml").write_text(
        "name: x\nruntime: {name: python, options: {virtualenv: venv}}"
    )
    env = {"PATH": str(old.parent), "GPUYARD_CACHE": str(tmp_path / "cache"), "PULUMI_HOME": str(tmp_path)}
    result = gpuyard("doctor", "--json", cwd=project.folder, env=env)
    found = checks(result)
    assert result.returncode == 1
    for name, status, said in (
        ("pulumi", "failed", "is 3.90, and gpuyard needs 3.125 or later. Run `gpuyard setup`"),
        ("kubectl", "warning", "It is not on PATH."),
        ("project", "failed", "names the virtualenv venv, which has no gpuyard"),
        ("charts", "failed", "are not available. Run `gpuyard mirror FOLDER`"),
        ("target existing", "failed", "gpuyard:cluster.kubeconfig: There is no readable kubeconfig"),
    ):
        assert (found[name][0], said in found[name][1]) == (status, True), found[name]
    assert not (tmp_path / "cache").exists()


@pytest.mark.engine
def test_a_secret_that_the_target_needs_is_decrypted_and_never_shown(project, plane, data_mirror):
    project.configure(sandbox(cluster={"target": "existing"}, mirror=str(data_mirror)))
    project.set_secret("gpuyard:cluster.kubeconfig", plane.kubeconfig_path.read_text())
    project.local.file.write_text(project.local.config_file.read_text())
    before = contents(project.folder)
    result = gpuyard("doctor", "--json", cwd=project.folder, env=project.env)
    found = checks(result)
    assert (result.returncode, found["target existing"][0]) == (0, "passed"), result.output
    assert " at file://" in found["Pulumi backend"][1]
    assert "client-key-data" not in result.output
    assert contents(project.folder) == before

    locked = project.env | {"PULUMI_CONFIG_PASSPHRASE": "wrong"}
    result = gpuyard("doctor", "--json", cwd=project.folder, env=locked)
    found = checks(result)
    assert (result.returncode, found["target existing"][0]) == (1, "skipped")
    assert found["secrets"][1].startswith("Cannot decrypt gpuyard:cluster.kubeconfig. Pulumi says:")


@pytest.mark.engine
def test_a_backend_that_cannot_be_used(project, tmp_path):
    write_stack(project.local.file, sandbox(cluster={"target": "existing"}))
    env = {"PULUMI_BACKEND_URL": (tmp_path / "gone").as_uri()}
    found = checks(gpuyard("doctor", "--json", cwd=project.folder, env=env))
    assert found["Pulumi backend"][0] == "failed"
    assert "Run `pulumi login`" in found["Pulumi backend"][1]
