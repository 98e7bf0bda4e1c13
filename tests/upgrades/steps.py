"""What gpuyard's own resources keep in a user's state, and what today's code makes of that."""

import hashlib
from unittest.mock import patch

from pulumi import dynamic

from gpuyard.components import planning
from gpuyard.components.changes.forcing import step_of

LONGEST_SHOWN = 60


def plan(program):
    """The program's resources. A step's `options` also list its outputs, which a plan leaves out."""
    declared, initialise = {}, dynamic.Resource.__init__

    def noting(self, provider, name, props, opts=None):
        declared[type(provider), name] = sorted(key for key, value in props.items() if value is None)
        initialise(self, provider, name, props, opts)

    with patch.object(dynamic.Resource, "__init__", noting):
        resources = planning.record(program).resources
    for resource in resources:
        if step_of(resource):
            resource.options["outputs"] = declared[type(step_of(resource)), resource.name]
    return resources


def describe(resource):
    return {
        "version": getattr(step_of(resource), "state_version", 1),
        "inputs": _shortened(resource.inputs),
        "outputs": resource.options["outputs"],
    }


def differences(recorded, resource):
    """Each key by which today's step would misread the recorded state or run again, and how."""
    step, today = step_of(resource), describe(resource)
    stored = dict.fromkeys(recorded["outputs"]) | recorded["inputs"] | {"stateVersion": recorded["version"]}
    state = _shortened(step.current(stored))
    for key in sorted({*today["inputs"], *today["outputs"]}):
        if key in step.inputs and state.get(key) != today["inputs"].get(key):
            yield key, f"would run again for its {key}"
        elif key not in state and key not in step.inputs:
            yield key, f"has no {key} in users' state"
    for key in sorted({*step.inputs} & state.keys() - today["inputs"].keys()):
        if state[key] is not None:
            yield key, f"would run again for its {key}"


def _shortened(value):
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    if isinstance(value, str) and len(value) > LONGEST_SHOWN:
        return f"sha256:{hashlib.sha256(value.encode()).hexdigest()[:12]}"
    return value
