"""A sandbox stack whose state is private to this machine, so that it needs no account or passphrase."""

import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from ..components.machine.places import state_dir, write_private
from ..components.sandbox.folders import mark, stack_folder
from ..config.problems import Failure
from ..config.project import Project
from . import toolchain
from .local_state import LocalState

if TYPE_CHECKING:
    from ..components.sandbox.control_plane import ControlPlane
    from .recovery import Recovery

# Pulumi would write its own into the user's file.
_ENCRYPTION_KEYS = ("encryptionsalt", "secretsprovider", "encryptedkey")


@dataclass(frozen=True)
class LocalStack:
    project_dir: Path
    name: str
    # Its folder, for a stack that was found by that and not by its project.
    found_at: Path | None = None

    @classmethod
    def every(cls) -> "list[LocalStack]":
        """The sandbox stacks of all projects on this machine."""
        folders = sorted(state_dir().glob(f"{'[0-9a-f]' * 12}-*"))
        return [cls(folder, folder.name.partition("-")[2], folder) for folder in folders]

    @property
    def file(self) -> Path:
        project = Project.around(self.project_dir)
        return project.stack_file(self.name) if project else self.project_dir / f"Pulumi.{self.name}.yaml"

    @property
    def folder(self) -> Path:
        return self.found_at or stack_folder(self.project_dir, self.name)

    @property
    def state(self) -> LocalState:
        return LocalState(self.folder / "state")

    @property
    def scratch(self) -> Path:
        """Pulumi's temporary folder. The Kubernetes provider leaves a kubeconfig there on every run."""
        return self.folder / "tmp"

    @property
    def planes(self) -> "list[ControlPlane]":
        from ..components.sandbox.control_plane import ControlPlane

        # A program in a folder below the project's has them elsewhere.
        return list(
            map(ControlPlane, sorted({*self.folder.glob("sandboxes/*"), *self.state.sandbox_folders}))
        )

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
        mark(self.project_dir)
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
        self.scratch.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as scratch:
            return subprocess.run(
                command, env=self.env | {"TMPDIR": scratch}, text=True, check=False, **run_args
            )

    def deploy(self, verb: str, *args: str, **run_args: Any) -> subprocess.CompletedProcess[str]:
        """Run `up`, `preview`, `refresh` or `destroy`."""
        return self.pulumi(verb, "--config-file", str(self.config_file), *args, **run_args)

    def recover(self) -> "Recovery":
        """Undo what a killed run left behind. Killed itself, it goes on the next time."""
        from . import recovery

        if self.state.is_in_use:
            raise self.busy()
        self.state.mend()
        if (deployment := self.state.deployment) is None:
            raise Failure(
                f"The state of stack {self.name} and its backup are damaged, as by a full disk. "
                "`gpuyard down` removes the sandbox, and `gpuyard up` then makes a new one."
            )
        for lock in self.state.locks:
            lock.unlink()
        if not deployment.get("pending_operations"):
            return recovery.Recovery()
        for plane in self.planes:
            plane.start()
        return recovery.recover(self.pulumi)

    def busy(self) -> Failure:
        return Failure(f"Another run is at work on stack {self.name}. Wait for it to end.")

    def remove(self) -> None:
        """Stop every sandbox of the stack, whether or not its files know of it, and forget the stack."""
        from ..components.sandbox.processes import stop_all_in

        for plane in self.planes:
            plane.remove()
        stop_all_in(self.folder / "sandboxes")
        shutil.rmtree(self.folder, ignore_errors=True)

    def _initialise(self) -> None:
        found = Project.around(self.project_dir)
        if not (found and found.name):
            raise Failure(
                f"{self.project_dir} has no Pulumi.yaml with a `name`. Run `gpuyard init` to make a project."
            )
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        (self.folder / "state").mkdir()
        write_private(self.folder / "passphrase", secrets.token_urlsafe(32))
        with tempfile.TemporaryDirectory() as scratch:
            project = {"name": found.name, "runtime": "python"}
            Path(scratch, "Pulumi.yaml").write_text(yaml.safe_dump(project))
            init = ("stack", "init", "--no-select", "--secrets-provider", "passphrase")
            result = self.pulumi(*init, cwd=scratch, capture_output=True)
            if result.returncode:
                raise Failure(f"Pulumi could not make the stack: {result.stderr.strip()}")
            write_private(self.folder / "salt.yaml", Path(scratch, f"Pulumi.{self.name}.yaml").read_bytes())
