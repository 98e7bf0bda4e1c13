"""Give a program's AWS resources to the Terraform provider that pulumi-aws wraps.

That checks the provider's rules, and not Pulumi's bridge to it. An input with no counterpart is an error.
"""

import json
import re
import subprocess
from functools import cache

from filelock import FileLock

from gpuyard.components.machine import programs
from gpuyard.components.machine.places import cache_dir
from gpuyard.config.pins.programs import Package

from .stand_ins.aws_account import MARKER

TOFU = Package("opentofu", "1.11.5", ("tofu",), oldest=(1, 9), version_args=("version",))
PROVIDER = Package("terraform-provider-aws", "6.46.0", (), oldest=(6, 46))
SOURCE = "registry.terraform.io/hashicorp/aws"

_BASE = {
    "terraform": {"required_providers": {"aws": {"source": SOURCE}}},
    "provider": {
        "aws": {
            "region": "us-east-1",
            "max_retries": 1,
            "skip_metadata_api_check": True,
            "skip_credentials_validation": True,
        }
    },
}


@cache
def _plugins():
    """The package has no program to run, so `programs.ensure` could not tell that it is installed."""
    prefix = programs._prefix(PROVIDER)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / ".complete").exists():
            programs._install(PROVIDER, prefix)
    return prefix / "plugins"


class Terraform:
    def __init__(self, folder, env):
        self.folder = folder
        mirror = (
            f"provider_installation {{\n  filesystem_mirror {{ path = {json.dumps(str(_plugins()))} }}\n}}\n"
        )
        (folder / "tofurc").write_text(mirror)
        self._env = env | {"TF_CLI_CONFIG_FILE": str(folder / "tofurc"), "CHECKPOINT_DISABLE": "1"}
        self.write({})
        self.run("init")
        self.schema = self._schema()

    def write(self, document):
        (self.folder / "main.tf.json").write_text(
            json.dumps(_BASE | {k: v for k, v in document.items() if v})
        )

    def run(self, *args, check=True):
        command = [programs.program(TOFU), *args]
        result = subprocess.run(
            command, cwd=self.folder, env=self._env, capture_output=True, text=True, timeout=1500
        )
        assert not check or result.returncode == 0, result.stderr + result.stdout[-3000:]
        return result.stdout

    def errors(self, document):
        """What validation refuses or calls deprecated, as (address, text)."""
        self.write(document)
        found = json.loads(self.run("validate", "-json", check=False))["diagnostics"]
        return [(each.get("address"), f"{each['summary']} {each['detail']}") for each in found]

    def state(self):
        resources = json.loads((self.folder / "terraform.tfstate").read_text())["resources"]
        return {f"{each['type']}.{each['name']}": each["instances"][0]["attributes"] for each in resources}

    def resources(self, graph, account, label, leave_out=()):
        """A run's resources, with the order and the ignored inputs that Pulumi was told."""
        everything = {r.urn: r for r in graph.plan.resources}
        ours = {urn: r for urn, r in everything.items() if r.type.startswith("aws:")}
        kept = {urn: r for urn, r in ours.items() if not r.type.endswith(tuple(leave_out))}
        converted = {}
        for resource in kept.values():
            kind, name = self.address(resource.type, resource.name, label).split(".")
            block = self.schema["resource_schemas"][kind]["block"]
            body = self._block(block, account.inputs[resource.type, resource.name], label)
            earlier = [kept[urn] for urn in sorted(_nearest(resource, everything, kept))]
            body["depends_on"] = [self.address(other.type, other.name, label) for other in earlier]
            ignored = [_path(block, path) for path in resource.options.get("ignoreChanges", ())]
            converted.setdefault(kind, {})[name] = body | {"lifecycle": {"ignore_changes": ignored}}
        return converted

    def data(self, invokes):
        """Each invoke as a data source. The stand-in's answer may have only fields that the real one has."""
        converted = {}
        for index, (token, arguments, answer) in enumerate(invokes):
            kind = self._kind(token, "data_source_schemas")
            block = self.schema["data_source_schemas"][kind]["block"]
            for key in answer:
                field_name(block, key)
            named = json.loads(MARKER.sub("name", json.dumps(arguments)))
            converted.setdefault(kind, {})[f"call{index}"] = self._block(block, named, "")
        return converted

    def kind_and_block(self, token):
        kind = self._kind(token, "resource_schemas")
        return kind, self.schema["resource_schemas"][kind]["block"]

    def body(self, block, inputs):
        return self._block(block, inputs, "")

    def address(self, token, name, label):
        return f"{self._kind(token, 'resource_schemas')}.{label}_{re.sub(r'[^A-Za-z0-9-]', '_', name)}"

    def _kind(self, token, section):
        module, name = re.fullmatch(r"aws:(\w+)/\w+:(?:get)?(\w+)", token).groups()
        by_folded = {_folded(kind): kind for kind in self.schema[section]}
        name = "GroupTag" if (module, name) == ("autoscaling", "Tag") else name
        return by_folded.get(_folded(f"aws{module}{name}")) or by_folded[_folded(f"aws{name}")]

    def _block(self, block, inputs, label):
        body = {}
        for key, value in inputs.items():
            name = field_name(block, key)
            if nested := block.get("block_types", {}).get(name):
                items = value if isinstance(value, list) else [value]
                body[name] = [self._block(nested["block"], item, label) for item in items]
            else:
                body[name] = self._value(value, label)
        return body

    def _value(self, value, label):
        if isinstance(value, dict):
            return {key: self._value(item, label) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, label) for item in value]
        if not isinstance(value, str):
            return value
        literal = value.replace("${", "$${").replace("%{", "%%{")
        return MARKER.sub(lambda m: f"${{{self.address(m[1], m[2], label)}.{m[3]}}}", literal)

    def _schema(self):
        saved = cache_dir() / "tests" / f"{PROVIDER.name}-{PROVIDER.version}.json"
        saved.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{saved}.lock"):
            if not saved.exists():
                saved.write_text(self.run("providers", "schema", "-json"))
        return json.loads(saved.read_bytes())["provider_schemas"][SOURCE]


def merged(*sections):
    kinds = {kind for section in sections for kind in section}
    return {kind: {k: v for section in sections for k, v in section.get(kind, {}).items()} for kind in kinds}


def field_name(block, key):
    """Pulumi spells in camelCase, and puts a repeated block in the plural."""
    names = {_folded(name): name for name in (*block.get("attributes", ()), *block.get("block_types", ()))}
    return names.get(_folded(key)) or names[_folded(key).removesuffix("s")]


def _nearest(resource, everything, kept):
    """What it waits for among the kept resources, directly or through those left out."""
    through = (_nearest(everything[urn], everything, kept) for urn in resource.depends_on if urn not in kept)
    return (set(resource.depends_on) & kept.keys()).union(*through)


def _path(block, path):
    head, _, rest = path.partition(".")
    name = field_name(block, head)
    return f"{name}[0].{_path(block['block_types'][name]['block'], rest)}" if rest else name


def _folded(name):
    return name.replace("_", "").lower()
