"""One `pulumi up` or `destroy` on a private stack, which leaves no process or file behind however it ends."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import psutil
from filelock import FileLock, Timeout

from ..components.machine.interrupts import held_off, like_ctrl_c
from ..components.machine.places import write_private
from ..config.problems import Failure
from .local_stack import LocalStack
from .progress import Progress
from .toolchain import say

# Helm's wait for pods does not notice Ctrl-C, and may last for minutes.
STOP_SECONDS = 15
# Pulumi's default is four steps for each core, and most steps only wait for pods.
PARALLEL = "--parallel=32"


@contextmanager
def exclusively(local: LocalStack) -> Iterator[None]:
    """Be the only command at work on a stack, and end what an earlier one that was killed left running."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(local.folder / "run.lock", timeout=0))
        except Timeout:
            raise local.busy() from None
        except OSError:
            # A full disk must not keep a sandbox from being removed. Pulumi's own lock still counts.
            pass
        _clear(local)
        if local.state.is_in_use:
            raise local.busy()
        held.enter_context(like_ctrl_c())
        yield


def run(local: LocalStack, verb: str, *, verbose: bool) -> Progress:
    """Call it within `exclusively`. With `verbose`, Pulumi's own output takes the place of the progress."""
    events, progress = local.scratch / "events.json", Progress(local.folder / "pulumi.log", quiet=verbose)
    command = ["pulumi", verb, "--yes", "--skip-preview", "--non-interactive", f"--stack={local.name}"]
    command += [f"--config-file={local.config_file}", f"--event-log={events}", PARALLEL]
    command += ["--suppress-outputs"] if verb == "destroy" else []
    # `--event-log` is what the Automation API uses, and needs this variable.
    env = local.env | {"PULUMI_DEBUG_COMMANDS": "true", "TMPDIR": str(local.scratch)}
    local.scratch.mkdir(exist_ok=True)
    events.write_bytes(b"")
    with progress.log.open("w") as log, events.open("rb") as stream:
        output = None if verbose else log
        # In a session of its own it gets Ctrl-C once, from here, and its plugins can be told from the rest.
        pulumi = subprocess.Popen(
            command,
            cwd=local.project_dir,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            write_private(local.folder / "session", str(pulumi.pid))
            while pulumi.poll() is None:
                time.sleep(0.2)
                progress.follow(_new_events(stream))
            progress.follow(_new_events(stream))
        except KeyboardInterrupt:
            _interrupt(pulumi)
            raise
        finally:
            with held_off():
                pulumi.kill()
                pulumi.wait()
                _clear(local, pulumi.pid)
    progress.succeeded = pulumi.returncode == 0
    return progress


def require_room(local: LocalStack, mebibytes: int) -> None:
    """Pulumi cuts its state and the backup short when the disk fills."""
    folder = next(each for each in (local.folder, *local.folder.parents) if each.exists())
    if (free := shutil.disk_usage(folder).free >> 20) < mebibytes:
        raise Failure(f"{folder} has {free} MiB free, and this needs {mebibytes}. Free some space.")


def _new_events(stream: IO[bytes]) -> Iterator[dict[str, Any]]:
    while line := stream.readline():
        if not line.endswith(b"\n"):
            stream.seek(-len(line), os.SEEK_CUR)
            return
        with suppress(ValueError):
            yield json.loads(line)


def _interrupt(pulumi: "subprocess.Popen[bytes]") -> None:
    with suppress(KeyboardInterrupt, subprocess.TimeoutExpired, OSError):
        pulumi.send_signal(signal.SIGINT)
        say(f"Letting Pulumi finish its steps, for up to {STOP_SECONDS} s. Ctrl-C again stops it now.")
        pulumi.wait(STOP_SECONDS)


def _clear(local: LocalStack, session: int | None = None) -> None:
    """End a run's processes, and delete its temporary files, among which the provider leaves kubeconfigs."""
    with suppress(OSError, ValueError):
        session = session or int((local.folder / "session").read_text())
    if not session:
        return
    ours = [process for process in psutil.process_iter() if _is_of(process, session, local)]
    for process in ours:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + 30
    while any(_is_of(each, session, local) for each in ours) and time.monotonic() < deadline:
        time.sleep(0.05)
    shutil.rmtree(local.scratch, ignore_errors=True)
    (local.folder / "session").unlink(missing_ok=True)


def _is_of(process: psutil.Process, session: int, local: LocalStack) -> bool:
    """Whether it belongs to the run. Ids are reused, so it must also have the run's temporary folder."""
    with suppress(OSError, psutil.Error):
        return os.getsid(process.pid) == session and process.environ().get("TMPDIR") == str(local.scratch)
    return False
