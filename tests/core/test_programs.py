"""Finding and installing programs."""

import pytest

from gpuyard.cli import toolchain
from gpuyard.components.machine import programs
from gpuyard.config.pins.programs import KUSTOMIZE
from gpuyard.config.problems import Failure


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """An empty cache and PATH, and a stand-in for conda-forge that counts its installs."""
    installs = []

    async def stand_in_install(package, prefix):
        installs.append(package.name)
        write_kustomize(prefix / "bin", package.version)

    monkeypatch.setenv("GPUYARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(programs, "_solve_and_link", stand_in_install)
    return installs


def write_kustomize(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kustomize").write_text(f"#!/bin/sh\necho v{version}\n")
    (folder / "kustomize").chmod(0o755)


def ensure():
    return programs.ensure.__wrapped__(KUSTOMIZE)


@pytest.mark.parametrize(("version", "used"), [("5.8.0", True), ("5.7.1", False), ("5.9.0", False)])
def test_a_program_on_path_is_used_if_it_is_suitable(machine, tmp_path, version, used):
    write_kustomize(tmp_path / "path", version)
    assert (ensure() == tmp_path / "path") == used
    assert machine == ([] if used else ["kustomize"])


def test_an_install_is_done_once_and_again_if_it_was_cut_off_or_is_corrupt(machine):
    folder = ensure()
    ensure()
    assert len(machine) == 1
    (folder.parent / ".complete").unlink()
    ensure()
    (folder / "kustomize").write_bytes(b"\0corrupt")
    assert programs.version_of(KUSTOMIZE, ensure()) == (5, 8)
    assert len(machine) == 3


def test_a_failed_install_names_the_other_way(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUYARD_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GPUYARD_CONDA_CHANNEL", (tmp_path / "empty").as_uri())
    with pytest.raises(Failure, match=r"put kustomize 5\.8 or later on PATH"):
        ensure()


def test_a_corrupt_provider_is_not_taken_for_a_built_one(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path))
    built = toolchain._built_provider()
    write_kustomize(built.parent, "4.25.0")
    (built.parent / "kustomize").rename(built)
    assert "built from its Go module" in toolchain.find_provider()
    built.write_bytes(b"\0corrupt")
    assert toolchain.find_provider() is None
