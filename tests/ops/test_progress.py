"""What `gpuyard up` makes of Pulumi's events."""

from gpuyard.cli.progress import Progress

STACK = "urn:pulumi:dev::lab::pulumi:pulumi:Stack::lab-dev"
RELEASE = "urn:pulumi:dev::lab::kubernetes:helm.sh/v3:Release::main-ray"


def said(severity, message, urn=""):
    return {"diagnosticEvent": {"severity": severity, "message": f"<{{%reset%}}>{message}\n", "urn": urn}}


def test_only_the_programs_warnings_are_kept_and_each_once(tmp_path):
    progress = Progress(tmp_path / "log")
    progress.follow(
        [
            said("warning", "using pulumi-resource-kubernetes from $PATH"),
            said("warning", "resource plugin kubernetes is expected to have version >=4.34.2", STACK),
            said("warning", "a provider's own", RELEASE),
            *[said("warning", "Pool gpu has no GPUs.")] * 2,
        ]
    )
    assert progress.warnings == ["Pool gpu has no GPUs."]


def test_a_failure_names_its_resource_and_hides_a_credential(tmp_path):
    progress = Progress(tmp_path / "log")
    progress.follow([said("error", "no https://me:hunter2@charts", RELEASE), said("error", "update failed")])
    assert progress.failure().splitlines()[:-1] == ["main-ray: no https://[secret]@charts"]


def test_a_failure_before_any_event_is_told_from_the_log(tmp_path):
    (tmp_path / "log").write_text("error: no stack named dev\n")
    assert Progress(tmp_path / "log").failure().startswith("error: no stack named dev")
