"""The add-ons' own programs, built from the Go modules in tests/tools into the cache on first use."""

import hashlib
import os
import re
import subprocess

from filelock import FileLock

from gpuyard.components.machine.places import cache_dir
from gpuyard.components.machine.programs import program
from gpuyard.config.pins.programs import GO

from .paths import ROOT

KUBERAY = "github.com/ray-project/kuberay/ray-operator"
# Unoptimised, they compile in about half the time. With these tags, builds with cgo share the others' cache.
_FLAGS = ("-mod=readonly", "-trimpath", "-buildvcs=false", "-tags=netgo,osusergo")
_UNOPTIMISED = "-gcflags=all=-N -l -dwarf=false"


def module_version(path, module="pods"):
    """The version of a Go module that tests build."""
    pins = (ROOT / "tests/tools" / module / "go.mod").read_text()
    return re.search(rf"^(?:require)?\s+{re.escape(path)} (v\S+)", pins, re.MULTILINE)[1]


def go_program(package, *, module="pods", linker_flags="", cgo=False):
    """The path of the built program. `module` is a folder of tests/tools."""
    source = ROOT / "tests/tools" / module
    inputs = [(source / "go.sum").read_text(), *(file.read_text() for file in sorted(source.rglob("*.go")))]
    digest = hashlib.sha256(repr((package, linker_flags, inputs)).encode()).hexdigest()[:12]
    output = cache_dir() / "tests" / f"go-{digest}" / package.rpartition("/")[2]
    output.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{output}.lock"):
        if not output.exists():
            partial, flags = f"{output}.partial", (*_FLAGS, _UNOPTIMISED, f"-ldflags=-s -w {linker_flags}")
            env = os.environ | {"CGO_ENABLED": str(int(cgo)), "GOWORK": "off"}
            subprocess.run(
                [program(GO), "build", *flags, "-o", partial, package], cwd=source, env=env, check=True
            )
            output.with_name(f"{output.name}.partial").replace(output)
    return output
