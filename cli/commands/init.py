"""`init`: a new Pulumi project."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
import yaml

from ...config.problems import Failure
from .schema import schema_text

TEMPLATES = Path(__file__).parent.parent / "templates"


def init(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="Where to write it.")] = Path(),
) -> None:
    """Write a Pulumi project with a sandbox stack. It overwrites nothing."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "-", folder.resolve().name).strip("-.")[:100] or "gpuyard"
    runtime: dict[str, object] = {"name": "python"}
    if sys.prefix != sys.base_prefix:
        venv, home = Path(sys.prefix), folder.resolve()
        runtime["options"] = {
            "virtualenv": str(venv.relative_to(home) if venv.is_relative_to(home) else venv)
        }
    files = {
        "Pulumi.yaml": yaml.safe_dump({"name": name, "runtime": runtime}),
        "__main__.py": "from gpuyard.components.program import main\n\nmain()\n",
        "Pulumi.dev.yaml": (TEMPLATES / "sandbox.yaml").read_text(),
        "stack.schema.json": schema_text(),
    }
    if taken := [file for file in files if (folder / file).exists()]:
        raise Failure(
            f"{folder} already has {', '.join(taken)}. Name an empty folder: `gpuyard init FOLDER`."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for file, content in files.items():
        (folder / file).write_text(content)
    print(f"Wrote {', '.join(files)} in {folder.resolve()}. Run `gpuyard up` there.")


COMMANDS = {"init": init}
