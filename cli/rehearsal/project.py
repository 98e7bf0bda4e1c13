"""The throwaway project and its sandbox. Nothing of either outlives the rehearsal."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml
from filelock import FileLock, Timeout

from ...components import mode
from ...components.changes.diff import RELEASE
from ...components.machine import interrupts
from ...components.machine.places import state_dir
from ...components.program import PLATFORM_NAME
from ...components.sandbox.control_plane import ControlPlane
from ...components.sandbox.folders import folder_for
from ...config import Problem, StackError
from ...config.aws.catalogue import PROJECT_FOLDER as CATALOGUE
from ...config.problems import Failure
from ..local_stack import LocalStack
from ..toolchain import say
from .inputs import Inputs

STACK = "rehearsal"
INPUTS, OUTCOME, LOG = "inputs.json", "outcome.json", "pulumi.log"
# What would let a mistake reach the stack's real accounts, hosts or cluster.
_CREDENTIALS = re.compile(r"AWS_|SSH_A|KUBECONFIG$|PULUMI_ACCESS_TOKEN$")
_NO_ACCOUNT = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
}
_OVERLOADED = re.compile(r"Timeout: request|request timed out|deadline exceeded")


@dataclass(frozen=True)
class ThrowawayProject:
    folder: Path

    @property
    def local(self) -> LocalStack:
        return LocalStack(self.folder, STACK)

    @property
    def plane(self) -> ControlPlane:
        return ControlPlane(folder_for(self.folder, STACK, PLATFORM_NAME))

    def start(self, inputs: Inputs) -> None:
        """The sandbox is started here, not by Pulumi, so that its processes are this one's children."""
        runtime: dict[str, object] = {"name": "python"}
        if sys.prefix != sys.base_prefix:
            runtime["options"] = {"virtualenv": sys.prefix}
        (self.folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "rehearsal", "runtime": runtime}))
        (self.folder / "__main__.py").write_text(f"from {__package__}.program import main\n\nmain()\n")
        (self.folder / INPUTS).write_text(inputs.dumps())
        (self.folder / CATALOGUE).symlink_to(inputs.project / CATALOGUE)
        self.local.prepare()
        self.plane.start()
        self.plane.set_nodes(inputs.simulated(inputs.stack.layout))

    def deploy(self, origin: str, seconds: float, meanwhile: Callable[[], None]) -> list[str]:
        """Run `pulumi up` for the project at `origin`. Returns the charts that were left out."""
        deadline = time.monotonic() + seconds
        status = self._up(origin, deadline, meanwhile)
        if status and _OVERLOADED.search((self.folder / LOG).read_text()):
            say("The sandbox was too slow to answer. Going on from there.")
            status = self._up(origin, deadline, meanwhile)
        return self._outcome(status)

    def _up(self, origin: str, deadline: float, meanwhile: Callable[[], None]) -> int:
        local = self.local
        env = {key: value for key, value in local.env.items() if not _CREDENTIALS.match(key)}
        env |= {"KUBECONFIG": str(self.plane.kubeconfig_path), "PULUMI_PYTHON_CMD": sys.executable}
        # An add-on of the user's is imported from their project, which is to stay as it is.
        env |= {"PYTHONDONTWRITEBYTECODE": "1", mode.REHEARSAL_VARIABLE: origin, **_NO_ACCOUNT}
        command = ["pulumi", "up", "--yes", "--skip-preview", "--non-interactive", "--color=never"]
        command += ["--suppress-outputs", f"--stack={STACK}", f"--config-file={local.config_file}"]
        with (self.folder / LOG).open("w") as log, (self.folder / LOG).open() as progress:
            pulumi = subprocess.Popen(
                command,
                cwd=self.folder,
                env=env | {"TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            while pulumi.poll() is None:
                if time.monotonic() > deadline:
                    raise Failure("The add-ons were not deployed in time. Raise --timeout.")
                time.sleep(1)
                for name in re.findall(
                    rf"{re.escape(RELEASE)} {PLATFORM_NAME}-(\S+) created", progress.read()
                ):
                    say(f"  installed {name}")
                meanwhile()
        return pulumi.returncode

    def clear(self) -> None:
        # Only this project's Pulumi has that argument. A rehearsal can be killed before it could note an id.
        for process in psutil.process_iter(["cmdline"]):
            if f"--config-file={self.local.config_file}" in (process.info["cmdline"] or ()):
                _kill_with_children(process)
        self.local.remove()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _outcome(self, status: int) -> list[str]:
        file = self.folder / OUTCOME
        outcome = json.loads(file.read_text()) if file.exists() else {}
        if "problems" in outcome:
            raise StackError(Problem((), problem) for problem in outcome["problems"])
        if status:
            said = (self.folder / LOG).read_text().rpartition("Diagnostics:")[2].partition("\nResources:")[0]
            raise Failure(f"The add-ons could not be deployed. Pulumi says:\n{said.strip()[-4000:]}")
        return list(outcome["leftOut"])


@contextmanager
def throwaway() -> Iterator[ThrowawayProject]:
    home = state_dir() / "rehearsals"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(f"{home}.lock"):
        _clear_abandoned(home)
        project = ThrowawayProject(Path(tempfile.mkdtemp(dir=home)))
        in_use = FileLock(project.folder / "lock")
        in_use.acquire()
    earlier = set(psutil.Process().children())
    try:
        with interrupts.like_ctrl_c():
            yield project
    finally:
        with interrupts.held_off():
            for child in set(psutil.Process().children()) - earlier:
                _kill_with_children(child)
            project.clear()
            in_use.release()


def _clear_abandoned(home: Path) -> None:
    """What a rehearsal left when it was killed outright."""
    for folder in home.iterdir():
        with suppress(Timeout), FileLock(folder / "lock", timeout=0):
            ThrowawayProject(folder).clear()


def _kill_with_children(process: psutil.Process) -> None:
    """It is stopped first, so that it starts no child after they were listed."""
    with suppress(psutil.Error):
        process.suspend()
        for child in process.children():
            _kill_with_children(child)
        process.kill()
