"""The base of the resources that gpuyard implements itself, in Pulumi's Python provider.

Pulumi stores each provider as a reference to its class. The module and name of every `Step` subclass are
therefore part of users' state: a class that moves must stay importable from its old place.
"""

import os
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

from pulumi import dynamic

from ..config.problems import Failure

Props = dict[str, Any]
T = TypeVar("T")

# State without this key is of version 1.
VERSION_KEY = "stateVersion"


class Step(dynamic.ResourceProvider):
    """Something that one idempotent `apply` brings about, at creation and at every change."""

    # It holds no data, so a preview need not hide it.
    serialize_as_secret_always = False
    inputs: ClassVar[tuple[str, ...]] = ()
    replaced_by: ClassVar[tuple[str, ...]] = ()
    # Raised, with a case in `migrate`, when a stored key is added, renamed or given another meaning.
    state_version: ClassVar[int] = 1

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        """Return the outputs. `previous` has the last inputs and outputs, or is None at creation."""
        return {}

    def remove(self, state: Props) -> None:
        """Undo `apply`, where there is anything to undo."""

    def drifted(self, state: Props) -> bool:
        """Whether `apply` is due although no input has changed."""
        return False

    def refuse(self, old: Props, new: Props) -> None:
        """Raise `Failure` for an edit that cannot be made. It runs in previews too."""

    def changed(self, state: Props, inputs: Props) -> list[str]:
        """The keys whose change makes `apply` due."""
        return [key for key in self.inputs if state.get(key) != inputs.get(key)]

    def migrate(self, state: Props, version: int) -> Props:
        """State of `version`, in the form of the next version."""
        raise NotImplementedError(f"{type(self).__name__} has no migration from version {version}.")

    def current(self, stored: Props) -> Props:
        """Stored state in today's form. Pulumi keeps the old form until the step next runs."""
        state: Props = _whole(stored)
        written = state.pop(VERSION_KEY, 1)
        if written > self.state_version:
            raise Failure("A newer gpuyard wrote this stack's state. Upgrade gpuyard, and run this again.")
        for version in range(written, self.state_version):
            state = self.migrate(state, version)
        return state

    def create(self, props: Props) -> dynamic.CreateResult:
        with without_traceback():
            return dynamic.CreateResult(str(uuid.uuid4()), self._applied(props, None))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        with without_traceback():
            return dynamic.UpdateResult(self._applied(_news, self.current(_olds)))

    def delete(self, _id: str, _props: Props) -> None:
        with without_traceback():
            if not self._given_up(state := self.current(_props)):
                self.remove(state)

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        with without_traceback():
            state, inputs = self.current(_olds), _whole(_news)
            self.refuse(state, inputs)
            changed = self.changed(state, inputs)
            return dynamic.DiffResult(
                changes=bool(changed) or self.drifted(state),
                replaces=[key for key in changed if key in self.replaced_by],
            )

    def _given_up(self, state: Props) -> bool:
        """Whether the step's cluster is gone, and the Kubernetes provider's switch for that case is set."""
        if os.environ.get("PULUMI_K8S_DELETE_UNREACHABLE") != "true" or "kubeconfig" not in self.inputs:
            return False
        from .kube import Kube

        return not Kube(state["kubeconfig"], timeout=10).answers("/version")

    def _applied(self, props: Props, previous: Props | None) -> Props:
        inputs: Props = _whole(props)
        return inputs | self.apply(inputs, previous) | {VERSION_KEY: self.state_version}


@contextmanager
def without_traceback() -> Iterator[None]:
    """Have Pulumi print a `Failure` as its message alone, which a traceback would bury."""
    try:
        yield
    except Failure as error:
        sys.tracebacklimit = 0
        raise RuntimeError(str(error)) from None


def plainly(action: Callable[[], T]) -> T:
    """The former name and form of `without_traceback`."""
    with without_traceback():
        return action()


def _whole(value: Any) -> Any:
    """The value with its whole numbers as integers. Every number arrives from the engine as a float."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
