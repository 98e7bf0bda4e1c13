"""Processes that outlive the command that started them, known by a file each."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ...config.problems import Failure
from ..kube import wait_for

_INHERITED = ("PATH", "HOME", "LANG", "PYTHONPATH", "GPUYARD_CACHE", "XDG_CACHE_HOME")
# At Go's usual pace, collecting garbage takes a fifth of the API server's time while it takes in large CRDs.
_SETTINGS = {"ETCD_UNSUPPORTED_ARCH": "arm64", "GOGC": "300", "GOMEMLIMIT": "2GiB"}


@dataclass(frozen=True)
class Daemon:
    folder: Path
    name: str

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def _pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"

    def running(self) -> psutil.Process | None:
        """Ids are reused, so a process counts as ours only if its command line names our folder."""
        with suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int(self._pid_file.read_text()))
            if any(str(self.folder) in argument for argument in process.cmdline()):
                return process
        return None

    def require_running(self) -> None:
        if not wait_for(self.running, 1, 0.05):
            raise Failure(f"The sandbox's {self.name} stopped. {self.log} ends:\n{self.log_tail()}")

    def start(self, command: Sequence[str | Path]) -> None:
        # No credential or proxy setting of the caller's stays behind in a long-lived process.
        env = {key: os.environ[key] for key in _INHERITED if key in os.environ}
        with self.log.open("wb") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=env | _SETTINGS,
                start_new_session=True,
            )
        self._pid_file.write_text(str(process.pid))
        # It is never waited for here, and Python would warn of that.
        process.returncode = 0

    def stop(self) -> None:
        """A kill is safe for all of them: etcd has every acknowledged write on disk."""
        if process := self.running():
            with suppress(psutil.Error):
                process.kill()
            # Not `process.wait`: in a container nothing may ever reap it.
            wait_for(lambda: not self.running(), 30, 0.02)
        self._pid_file.unlink(missing_ok=True)

    def log_tail(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-8:])


def daemons_in(folder: Path) -> list[psutil.Process]:
    """The daemons at or below a folder, found without their files, which may be lost."""
    return [process for process in psutil.process_iter() if _is_daemon_in(process, folder)]


def stop_all_in(folder: Path) -> None:
    found = daemons_in(folder)
    for process in found:
        with suppress(psutil.Error):
            process.kill()
    wait_for(lambda: not any(_is_daemon_in(process, folder) for process in found), 30, 0.02)


def _is_daemon_in(process: psutil.Process, folder: Path) -> bool:
    """Whether it leads a session, runs in the folder and names it. A user's shell or pager does not."""
    with suppress(OSError, psutil.Error):
        leads = os.getsid(process.pid) == process.pid
        runs_there = leads and Path(process.cwd()).is_relative_to(folder.resolve())
        return runs_there and any(str(folder) in argument for argument in process.cmdline())
    return False
