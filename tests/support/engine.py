"""A Pulumi project in a scratch folder, driven by the real CLI."""

import json
import sys

import yaml

from gpuyard.cli.local_stack import LocalStack
from gpuyard.components.kube import Kube

PROGRAM = "from gpuyard.components.program import main\n\nmain()\n"


class Project:
    def __init__(self, folder, program=PROGRAM):
        folder.mkdir(parents=True, exist_ok=True)
        runtime = {"name": "python", "options": {"virtualenv": sys.prefix}}
        (folder / "Pulumi.yaml").write_text(yaml.safe_dump({"name": "test", "runtime": runtime}))
        (folder / "__main__.py").write_text(program)
        self.folder = folder
        self.local = LocalStack(folder, "dev")
        # Tests may add to it: a stand-in on PATH, for one.
        self.env = self.local.env

    def configure(self, config):
        keyed = {key if ":" in key else f"gpuyard:{key}": value for key, value in config.items()}
        self.local.file.write_text(yaml.safe_dump({"config": keyed}))
        self.local.prepare()
        return self

    def set_secret(self, path, value):
        """Lasts until the next `configure`."""
        self.run("config", "set", "--secret", "--path", path, input=value)

    def run(self, *args, check=True, **run_args):
        """Returns the result, with both streams in `output`."""
        options = ("--non-interactive", "--config-file", str(self.local.config_file))
        result = self.local.pulumi(*args, *options, capture_output=True, timeout=1800, **run_args)
        result.output = result.stdout + result.stderr
        assert not check or result.returncode == 0, result.output[-12000:]
        return result

    def up(self, *args, check=True):
        return self.run("up", "--yes", "--skip-preview", *args, check=check)

    def destroy(self, *args, check=True):
        return self.run("destroy", "--yes", "--skip-preview", *args, check=check)

    def preview(self):
        return json.loads(self.run("preview", "--json").stdout)

    def changes(self):
        """What the next `up` would do, as (operation, type, name)."""
        steps = [(step["op"], *step["urn"].split("::")[2:]) for step in self.preview()["steps"]]
        return sorted(
            (op, kind.split("$")[-1], name) for op, kind, name in steps if op not in ("same", "read")
        )

    def outputs(self):
        return json.loads(self._stack("output", "--json", "--show-secrets"))

    def state(self):
        """The state as it is stored, with its secrets encrypted."""
        return self._stack("export")

    def resources(self):
        return json.loads(self.state())["deployment"].get("resources") or []

    def kube(self):
        return Kube(self.outputs()["kubeconfig"])

    def _stack(self, *args):
        result = self.local.pulumi("stack", *args, capture_output=True)
        assert result.returncode == 0, result.stderr
        return result.stdout
