"""What a test host needs for the real container toolkit and device plugin to find cards on it."""

import re
import shutil
import subprocess

from .. import hosts_image
from . import programs
from .images import STAND_INS

DRIVER = "580.1.2"


def host_programs(folder):
    """A folder for the hosts' /opt/real: Kubernetes' programs, the toolkit, and the stand-in driver."""
    shutil.copytree(hosts_image.binaries(), folder, symlinks=True, ignore=shutil.ignore_patterns("*.tar"))
    scripts = {name: STAND_INS / name for name in ("host.sh", "cards.sh")}
    for name, path in (programs.toolkit() | scripts).items():
        shutil.copy(path, folder / name)
    _build_driver(folder)
    return folder


def _build_driver(folder):
    """A program dies when it calls a function that the library lacks, so each that they name is there."""
    source = STAND_INS / "driver.c"
    users = (programs.toolkit() | programs.device_plugin()).values()
    symbols = subprocess.run(
        ["nm", "-D", "--undefined-only", *users], capture_output=True, text=True, check=True
    )
    # The bindings fall back on a function's first version when they find no later one.
    named = {name for name in re.findall(r"\bnvml\w+", symbols.stdout) if not re.search(r"_v\d$", name)}
    others = sorted(named - set(re.findall(r"\bnvml\w+", source.read_text())))
    unsupported = "".join(f"int {name}(void) {{ return 3; }}\n" for name in others)
    for library in ("libnvidia-ml.so", "libcuda.so"):
        options = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f"-Wl,-soname,{library}.1", f'-DDRIVER="{DRIVER}"']
        line = ["cc", *options, "-o", folder / f"{library}.{DRIVER}", source, "-x", "c", "-"]
        subprocess.run(line, input=unsupported, text=True, check=True)
