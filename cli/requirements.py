"""A new project's requirements.txt, which installs this very gpuyard on another machine."""

import json
import os
from base64 import urlsafe_b64encode
from hashlib import sha256
from importlib.metadata import Distribution, distribution
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

_PACKAGE = Path(__file__).parent.parent
_WHEEL = "Wheel-Version: 1.0\nGenerator: gpuyard\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def requirement_files() -> dict[str, bytes]:
    """Files by their paths. They name a git address where gpuyard came from one, and else hold a wheel.

    A bare name would have pip install whatever a package index has under it.
    """
    installed = distribution("gpuyard")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if (vcs := origin.get("vcs_info")) and not origin["url"].startswith("file:"):
        return {"requirements.txt": f"gpuyard @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}\n".encode()}
    wheel = f"vendor/gpuyard-{installed.version}-py3-none-any.whl"
    return {"requirements.txt": f"./{wheel}\n".encode(), wheel: _wheel(installed)}


def _wheel(installed: Distribution) -> bytes:
    # In a checkout, the package's own files have a folder beside the others.
    top = _PACKAGE / "package" if (_PACKAGE / "package").is_dir() else _PACKAGE
    files = {f"gpuyard/{name}": (top / name).read_bytes() for name in ("__init__.py", "py.typed")}
    paths = []
    for folder in ("cli", "components", "config"):
        for parent, _, names in os.walk(_PACKAGE / folder, followlinks=True):
            paths += [Path(parent, name) for name in names if not name.endswith(".pyc")]
    files |= {f"gpuyard/{path.relative_to(_PACKAGE)}": path.read_bytes() for path in sorted(paths)}
    info = f"gpuyard-{installed.version}.dist-info"
    files |= {
        f"{info}/METADATA": (
            installed.read_text("METADATA") or installed.read_text("PKG-INFO") or ""
        ).encode(),
        f"{info}/entry_points.txt": (installed.read_text("entry_points.txt") or "").encode(),
        f"{info}/WHEEL": _WHEEL.encode(),
    }
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    with ZipFile(packed := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=")
