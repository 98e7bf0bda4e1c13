"""The base of the resources that gpuyard implements itself, in Pulumi's Python provider.

Pulumi stores each provider as a reference to its class. The module and name of every `Step` subclass are
therefore part of users' state: a class that moves must stay importable from its old place.
"""

import os
import sys
import uuid
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from pulumi import dynamic

from ..config.problems import Failure

Props = dict[str, Any]
T = TypeVar("T")


class Step(dynamic.ResourceProvider):
    """Something that one idempotent `apply` brings about, at creation and at every change."""

    # It holds no data, so a preview need not hide it.
    serialize_as_secret_always = False
    inputs: ClassVar[tuple[str, ...]] = ()
    replaced_by: ClassVar[tuple[str, ...]] = ()

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        """Return the outputs. `previous` has the last inputs and outputs, or is None at creation."""
        raise NotImplementedError

    def remove(self, state: Props) -> None:
        """Undo `apply`, where there is anything to undo."""

    def drifted(self, state: Props) -> bool:
        """Whether `apply` is due although no input has changed."""
        return False

    def create(self, props: Props) -> dynamic.CreateResult:
        return dynamic.CreateResult(str(uuid.uuid4()), self._applied(props, None))

    def update(self, _id: str, _olds: Props, _news: Props) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(self._applied(_news, _whole(_olds)))

    def delete(self, _id: str, _props: Props) -> None:
        if not self._given_up(_props):
            plainly(lambda: self.remove(_whole(_props)))

    def diff(self, _id: str, _olds: Props, _news: Props) -> dynamic.DiffResult:
        changed = [key for key in self.inputs if _olds.get(key) != _news.get(key)]
        return dynamic.DiffResult(
            changes=bool(changed) or plainly(lambda: self.drifted(_whole(_olds))),
            replaces=[key for key in changed if key in self.replaced_by],
        )

    def _given_up(self, state: Props) -> bool:
        """The Kubernetes provider's switch for a cluster that is gone counts for steps that act on one."""
        if os.environ.get("PULUMI_K8S_DELETE_UNREACHABLE") != "true" or "kubeconfig" not in self.inputs:
            return False
        from .kube import Kube

        return not plainly(lambda: Kube(state["kubeconfig"], timeout=10).answers("/version"))

    def _applied(self, props: Props, previous: Props | None) -> Props:
        inputs: Props = _whole(props)
        return inputs | plainly(lambda: self.apply(inputs, previous))


def plainly(action: Callable[[], T]) -> T:
    """Pulumi prints a provider's errors with their traceback, which would bury a message meant for users."""
    try:
        return action()
    except Failure as error:
        sys.tracebacklimit = 0
        raise RuntimeError(str(error)) from None


def _whole(value: Any) -> Any:
    """Every number arrives from the engine as a float."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
