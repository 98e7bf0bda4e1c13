"""Where tests find their inputs, and what happens when one is missing."""

import os
import sys
from pathlib import Path

import pytest

from . import tiers

ROOT = Path(__file__).parents[2]
STACKS = ROOT / "tests/stacks"
GPUYARD = Path(sys.executable).parent / "gpuyard"


def lacking(reason):
    """Skip the test. In the unit tier and under GPUYARD_TEST_STRICT, `tiers` makes that a failure."""
    pytest.skip(reason)


def shared(*parts):
    """A path in the folder of upstream's data that may lie beside the checkout. It may not exist."""
    tiers.refuse_in_unit_test("../shared")
    return Path(os.environ.get("GPUYARD_TEST_SHARED", ROOT.parent / "shared")).joinpath(*parts)


def mirror_folder():
    """Where the published charts are, if anywhere. `make test-all` fills the default."""
    return Path(os.environ.get("GPUYARD_TEST_MIRROR") or ROOT / ".gpuyard/test-mirror").absolute()


def full_mirror(*files):
    """The mirror of the published charts, if it has these files. For tests marked `upstream`."""
    tiers.require_marker("upstream", "the full charts")
    if not all(any(mirror_folder().glob(file)) for file in files):
        lacking(f"needs GPUYARD_TEST_MIRROR with {', '.join(files)}")
    return mirror_folder()
