"""The table of inputs that replace an AWS resource, held to the real Terraform AWS provider.

For each input that gpuyard sets, on each type, the provider plans against a state that differs in it.
"""

import copy
import json

import pytest

from gpuyard.components.changes.forcing import AWS_RULES
from support.moto_server import running_moto
from support.stand_ins.aws_account import EVERY_SETTING, MARKER, StandInAccount, acceptance
from support.terraform import SOURCE, Terraform, field_name

pytestmark = pytest.mark.contract

# The range of a subnet follows from its zone, and a plan does not always know the zone.
IMPLIED = {("ec2:Subnet", "availabilityZone")}


def known(inputs):
    """The inputs with a value in place of each that only AWS can give."""

    def value(marker):
        return (
            "arn:aws:iam::123456789012:role/known"
            if marker[3] == "arn"
            else "lt-12345678"
            if marker[1].endswith(":LaunchTemplate")
            else "known-12345678"
        )

    return json.loads(MARKER.sub(value, json.dumps(inputs)))


def leaves(block, inputs):
    """The path of each input, in Pulumi's spelling and in the provider's."""
    for key, value in inputs.items():
        name = field_name(block, key)
        if nested := block.get("block_types", {}).get(name):
            for first in (value if isinstance(value, list) else [value])[:1]:
                yield from (
                    ((key, *ours), (name, 0, *theirs)) for ours, theirs in leaves(nested["block"], first)
                )
        else:
            yield (key,), (name,)


def differing(state, path):
    state = holder = copy.deepcopy(state)
    for part in path[:-1]:
        holder = holder[part]
    value = holder[path[-1]]
    if isinstance(value, bool) or value in ("true", "false"):
        holder[path[-1]] = not value if isinstance(value, bool) else str(value == "false").lower()
    elif isinstance(value, dict):
        holder[path[-1]] = value | {"other": "other"}
    elif isinstance(value, list):
        holder[path[-1]] = [*value, "other"]
    else:
        holder[path[-1]] = value + ("0" if isinstance(value, str) else 1)
    return state


def plan(terraform, resources):
    terraform.write({"resource": resources})
    terraform.run("plan", "-refresh=false", "-out=plan", "-no-color")
    return {
        each["name"]: each["change"]
        for each in json.loads(terraform.run("show", "-json", "plan"))["resource_changes"]
    }


@pytest.fixture(scope="module")
def terraform(tmp_path_factory):
    with running_moto(tmp_path_factory.mktemp("moto")) as env:
        yield Terraform(tmp_path_factory.mktemp("terraform"), env)


def test_the_table_has_exactly_the_inputs_that_the_provider_replaces_for(terraform):
    cases, resources, vms = {}, {}, acceptance("ec2-k3s")
    for stack in (EVERY_SETTING, acceptance("eks-data"), vms):
        account = StandInAccount(with_addons=stack is not vms)
        for made in (each for each in account.up(stack).plan.resources if each.type.startswith("aws:")):
            row = "{}:{}".format(made.type.split(":")[1].partition("/")[0], made.type.split(":")[2])
            kind, block = terraform.kind_and_block(made.type)
            for ours, theirs in leaves(block, inputs := known(account.inputs[made.type, made.name])):
                if (row, ".".join(ours)) not in cases:
                    cases[row, ".".join(ours)] = (name := f"case{len(cases)}", kind, theirs)
                    resources.setdefault(kind, {})[name] = terraform.body(block, inputs)
    new = plan(terraform, resources)
    stored = [
        {
            "mode": "managed",
            "type": kind,
            "name": name,
            "provider": f'provider["{SOURCE}"]',
            "instances": [
                {
                    "schema_version": terraform.schema["resource_schemas"][kind]["version"],
                    "attributes": differing(new[name]["after"] | {"id": "known"}, path),
                }
            ],
        }
        for name, kind, path in cases.values()
    ]
    (terraform.folder / "terraform.tfstate").write_text(
        json.dumps({"version": 4, "serial": 1, "resources": stored})
    )
    changes = plan(terraform, resources)

    def replaces(name, _, path):
        spelt = [
            [part for part in each if isinstance(part, str)]
            for each in [path, *changes[name].get("replace_paths", ())]
        ]
        return any(each == spelt[0][: len(each)] for each in spelt[1:])

    by_provider = {case for case, where in cases.items() if replaces(*where)}
    by_table = {
        (row, key) for row, key in cases if any(f"{key}.".startswith(f"{rule}.") for rule in AWS_RULES[row])
    }
    assert len(cases) > 150 and len({row for row, _ in cases}) > 25
    assert by_provider == by_table | IMPLIED


def test_every_input_in_the_table_is_one_of_the_providers(terraform):
    for row, rules in AWS_RULES.items():
        module, name = row.split(":")
        for rule in rules:
            block = terraform.kind_and_block(f"aws:{module}/{name.lower()}:{name}")[1]
            *outer, last = rule.split(".")
            for key in outer:
                block = block["block_types"][field_name(block, key)]["block"]
            assert field_name(block, last), (row, rule)
