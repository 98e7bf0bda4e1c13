"""A sandbox stack whose state is private to this machine, so that it needs no account or passphrase."""

import json
import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil
import yaml

from ..components.machine.places import write_private
from ..components.sandbox.folders import stack_folder
from ..config.problems import Failure
from . import toolchain

# Pulumi would write its own into the user's file.
_ENCRYPTION_KEYS = ("encryptionsalt", "secretsprovider", "encryptedkey")


@dataclass(frozen=True)
class LocalStack:
    project_dir: Path
    name: str

    @property
    def file(self) -> Path:
        return self.project_dir / f"Pulumi.{self.name}.yaml"

    @property
    def folder(self) -> Path:
        return stack_folder(self.project_dir, self.name)

    @property
    def exists(self) -> bool:
        return (self.folder / "salt.yaml").exists()

    @cached_property
    def env(self) -> dict[str, str]:
        env = toolchain.environment() | {
            "PULUMI_BACKEND_URL": (self.folder / "state").as_uri(),
            "PULUMI_CONFIG_PASSPHRASE_FILE": str(self.folder / "passphrase"),
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_IGNORE_AMBIENT_PLUGINS": "false",
            # Every write of the state would otherwise leave a copy behind.
            "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
        }
        env.pop("PULUMI_CONFIG_PASSPHRASE", None)
        return env

    @property
    def config_file(self) -> Path:
        """The user's stack file under this state's salt. Pulumi reads and writes this copy."""
        return self.folder / "config.yaml"

    def prepare(self) -> None:
        """Make the stack if it is new, and bring the copy of its file up to date."""
        if not self.exists:
            self._initialise()
        root = yaml.compose(self.file.read_bytes(), yaml.CSafeLoader) if self.file.exists() else None
        own = ""
        if isinstance(root, yaml.MappingNode):
            root.value = [(key, value) for key, value in root.value if key.value not in _ENCRYPTION_KEYS]
            root.flow_style = False
            own = yaml.serialize(root, Dumper=yaml.CSafeDumper)
        write_private(self.config_file, (self.folder / "salt.yaml").read_text() + own)

    def pulumi(self, *args: str, **run_args: Any) -> subprocess.CompletedProcess[str]:
        run_args.setdefault("cwd", self.project_dir)
        command = ["pulumi", *args, "--stack", self.name]
        return subprocess.run(command, env=self.env, text=True, check=False, **run_args)

    def deploy(self, verb: str, *args: str, **run_args: Any) -> subprocess.CompletedProcess[str]:
        """Run `up`, `preview`, `refresh` or `destroy`."""
        return self.pulumi(verb, "--config-file", str(self.config_file), *args, **run_args)

    def recover(self) -> None:
        """Undo what a killed run left behind. A run that is still going keeps its lock."""
        from ..components.sandbox.control_plane import ControlPlane
        from . import recovery

        locks = list(self.folder.glob("state/.pulumi/locks/**/*.json"))
        if any(map(_is_held, locks)):
            raise Failure(f"Another run is at work on stack {self.name}. Wait for it to end.")
        if locks:
            for plane in map(ControlPlane, self.folder.glob("sandboxes/*")):
                plane.start()
            # Pulumi rewrites these in place, and cannot read a state whose own is empty.
            cut_off = [file for file in self.folder.glob("state/**/*.attrs") if not file.stat().st_size]
            for file in [*cut_off, *locks]:
                file.unlink()
            recovery.recover(self.pulumi)

    def remove(self) -> None:
        """Stop every sandbox of the stack, whether or not its state knows of it, and forget the stack."""
        from ..components.sandbox.control_plane import ControlPlane

        for folder in self.folder.glob("sandboxes/*"):
            ControlPlane(folder).remove()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _initialise(self) -> None:
        project_file = self.project_dir / "Pulumi.yaml"
        if not project_file.exists():
            raise Failure(f"{self.project_dir} has no Pulumi.yaml. Run `gpuyard init` to make a project.")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        (self.folder / "state").mkdir()
        write_private(self.folder / "passphrase", secrets.token_urlsafe(32))
        with tempfile.TemporaryDirectory() as scratch:
            project = {"name": yaml.safe_load(project_file.read_bytes())["name"], "runtime": "python"}
            Path(scratch, "Pulumi.yaml").write_text(yaml.safe_dump(project))
            init = ("stack", "init", "--no-select", "--secrets-provider", "passphrase")
            result = self.pulumi(*init, cwd=scratch, capture_output=True)
            if result.returncode:
                raise Failure(f"Pulumi could not make the stack: {result.stderr.strip()}")
            write_private(self.folder / "salt.yaml", Path(scratch, self.file.name).read_bytes())


def _is_held(lock: Path) -> bool:
    try:
        holder = psutil.Process(json.loads(lock.read_text())["pid"])
        return "pulumi" in holder.name() and holder.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, OSError, ValueError):
        return False
