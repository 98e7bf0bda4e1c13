"""How a step reads the state that another release wrote."""

import sys

import pytest

from gpuyard.components.addons.kubeflow.passwords import PasswordStep
from gpuyard.components.aws.keys import SshKeyStep
from gpuyard.components.dynamic import Step
from gpuyard.components.generated import SecretStep


class ThirdVersion(Step):
    """Version 2 renamed `host` to `address`, and version 3 added `port`."""

    inputs = ("address", "port")
    state_version = 3

    def migrate(self, state, version):
        return {"address": state["host"]} if version == 1 else state | {"port": 22}

    def apply(self, inputs, previous):
        return {"was": previous}

    def remove(self, state):
        self.removed = state


TODAY = {"address": "a", "port": 22}


@pytest.mark.parametrize(
    "stored", [{"host": "a"}, {"address": "a", "stateVersion": 2.0}, TODAY | {"stateVersion": 3.0}]
)
def test_every_operation_sees_old_state_in_todays_form(stored):
    step = ThirdVersion()
    assert not step.diff("id", stored, TODAY).changes
    assert step.diff("id", stored, TODAY | {"port": 2222}).changes
    assert step.update("id", stored, TODAY).outs == TODAY | {"was": TODAY, "stateVersion": 3}
    step.delete("id", stored)
    assert step.removed == TODAY


def test_state_of_a_newer_release_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "tracebacklimit", 1000, raising=False)
    step, stored = ThirdVersion(), TODAY | {"stateVersion": 4.0}
    for operation, arguments in ((step.diff, [TODAY]), (step.update, [TODAY]), (step.delete, [])):
        with pytest.raises(RuntimeError, match="Upgrade gpuyard"):
            operation("id", stored, *arguments)


@pytest.mark.parametrize("step", [SecretStep(), PasswordStep(), SshKeyStep()], ids=lambda s: type(s).__name__)
def test_a_secret_is_made_again_only_by_a_replacement(step):
    stored, longer = step.create({"length": 32}).outs, {"length": 40}
    assert not step.diff("id", stored, longer).changes
    assert step.update("id", dict(stored), longer).outs == stored
    assert step.create({"length": 32}).outs != stored
