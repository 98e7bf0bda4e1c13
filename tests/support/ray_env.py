"""An environment like the one that the examples meet: Ray's image with PyTorch, and a notebook's tools."""

import asyncio
import hashlib
import os
import shutil
import subprocess
from functools import cache

import yaml
from filelock import FileLock

from gpuyard.components.machine.places import cache_dir
from gpuyard.config.pins import images

from .paths import ROOT

TRAINING = ROOT / "examples/ray-train"
# What Kubeflow's notebook images hold.
KFP = "kfp==2.16.1"


@cache
def ray_env():
    """Its `bin` folder. PyTorch comes from conda-forge, whose CPU build needs no gigabytes of CUDA."""
    (torch,) = yaml.safe_load((TRAINING / "runtime-env.yaml").read_bytes())["pip"]
    conda = (
        f"python 3.{images.RAY_PYTHON.removeprefix('py3')}.*",
        f"pytorch {torch.removeprefix('torch')} cpu_generic*",
        "pip",
    )
    pip = (f"ray[default,train]=={images.RAY_VERSION}", KFP, "nbclient", "ipykernel")
    folder = cache_dir() / "tests" / f"ml-{hashlib.sha256(repr((conda, pip)).encode()).hexdigest()[:12]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            asyncio.run(_conda_install(conda, folder))
            subprocess.run([folder / "bin/pip", "install", "--quiet", "--no-compile", *pip], check=True)
            (folder / ".complete").touch()
    return folder / "bin"


async def _conda_install(specs, prefix):
    import rattler

    gateway = rattler.Gateway(cache_dir=cache_dir() / "conda/index")
    channels = [os.environ.get("GPUYARD_CONDA_CHANNEL", "conda-forge")]
    found = await rattler.solve(channels, specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(found, prefix, cache_dir=cache_dir() / "conda/packages", show_progress=False)
