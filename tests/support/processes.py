import subprocess
from contextlib import suppress

import psutil


def naming(folder):
    """The live processes whose command line names a folder."""
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        if any(str(folder) in argument for argument in process.info["cmdline"] or ())
    ]


def kill_at(command, marks, count, **arguments):
    """Run a command, and kill it and all that it started at the `count`th line that has one of the marks.

    Returns that line, or None if the command ended first.
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes, **arguments) as running:
        marked = (line for line in running.stdout if any(mark in line for mark in marks))
        line = next((line for seen, line in enumerate(marked, 1) if seen == count), None)
        if line is not None:
            kill_family(running.pid)
        return line


def kill_family(pid):
    parent = psutil.Process(pid)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
