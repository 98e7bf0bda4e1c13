"""The program of `verify`'s Ray job. It runs on Ray's head, and is given the CUDA probe's text.

The GPU is asked for by a task, not by the job: stopping the job then withdraws the demand at once, where a
job that is still waiting for its GPU cannot be stopped.
"""

import sys
from importlib import import_module
from typing import Any

MARK = "gpuyard-verify: "


def on_worker(source: str) -> tuple[bool, str]:
    probe: dict[str, Any] = {"__name__": "probe"}
    exec(source, probe)
    try:
        return True, probe["run"]()
    except probe["CheckFailed"] as failure:
        return False, str(failure)


def main(source: str | None = None) -> int:
    ray = import_module("ray")
    ray.init()
    if source:
        passed, verdict = ray.get(ray.remote(num_gpus=1, num_cpus=0)(on_worker).remote(source))
    else:
        passed, verdict = True, ray.get(ray.remote(lambda: "a task ran on a worker").remote())
    print(MARK + verdict, flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
