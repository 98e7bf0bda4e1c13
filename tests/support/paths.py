import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GPUYARD = Path(sys.executable).parent / "gpuyard"


def lacking(reason):
    """Skip on a contributor's machine. CI has all it needs, so there this is a failure."""
    if os.environ.get("GPUYARD_TEST_STRICT"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(*parts):
    """Acceptance stacks and upstream chart data, which are kept beside the checkout."""
    folder = Path(os.environ.get("GPUYARD_TEST_SHARED", ROOT.parent / "shared"))
    if not folder.is_dir():
        lacking(f"needs {folder}, or GPUYARD_TEST_SHARED")
    return folder.joinpath(*parts)


def full_mirror(*files):
    """A mirror of the published charts, as `gpuyard mirror` fills it."""
    folder = os.environ.get("GPUYARD_TEST_MIRROR")
    if not folder or not all(any(Path(folder).glob(file)) for file in files):
        pytest.skip(f"needs GPUYARD_TEST_MIRROR with {', '.join(files)}")
    return Path(folder)
