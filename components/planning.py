"""Run a Pulumi program with no engine, and record what it registers."""

import asyncio
import contextvars
import hashlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pulumi
from google.protobuf.json_format import MessageToDict
from pulumi.runtime import mocks, rpc, settings
from pulumi.runtime.proto import resource_pb2
from pulumi.runtime.stack import wait_for_rpcs

from ..config.problems import KeyPath
from . import mode

SECRET, UNKNOWN = "[secret]", "[unknown]"
STACK_TYPE = "pulumi:pulumi:Stack"

_OPTIONS = (
    "additionalSecretOutputs",
    "aliases",
    "customTimeouts",
    "deleteBeforeReplace",
    "deletedWith",
    "ignoreChanges",
    "protect",
    "replaceOnChanges",
    "retainOnDelete",
)


@dataclass(frozen=True)
class Planned:
    urn: str
    type: str
    name: str
    # False for a component, which only groups other resources.
    custom: bool
    parent: str | None
    inputs: dict[str, Any]
    depends_on: tuple[str, ...]
    options: dict[str, Any]
    # For each input that is made of other resources' outputs, their URNs.
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # A digest of each secret input. It is never to be shown or stored.
    digests: dict[KeyPath, str] = field(default_factory=dict, repr=False)
    # A dynamic resource's provider, pickled as Pulumi stores it.
    implementation: str | None = field(default=None, repr=False)
    # The value of each secret input, by which two plans are compared. Neither is this to be shown or stored.
    secrets: dict[KeyPath, Any] = field(default_factory=dict, repr=False)


@dataclass
class Plan:
    resources: list[Planned] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    outputs: dict[str, Any] = field(default_factory=dict)


class EchoMocks(mocks.Mocks):
    """A resource's outputs are its inputs, and the rest are unknown."""

    def new_resource(self, args: mocks.MockResourceArgs) -> tuple[str | None, dict[str, Any]]:
        return None, args.inputs

    def call(self, args: mocks.MockCallArgs) -> tuple[dict[str, Any], list[tuple[str, str]] | None]:
        raise RuntimeError(f"{args.token} needs a provider. A target calls it in `look`, and not in `build`.")


def record(
    program: Callable[[], object],
    *,
    stack: str = "plan",
    project: str = "gpuyard",
    answers: mocks.Mocks | None = None,
) -> Plan:
    """Plan a program. Given `answers`, it runs as an update would instead, with them as its providers."""
    plan = Plan()

    async def run() -> None:
        # A program that failed leaves tasks behind, of an event loop that is closed by now.
        settings.SETTINGS.outputs.clear()
        settings.SETTINGS.rpc_manager.clear()
        # An error is raised once from here. Every output that it reached would also log it.
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        settings.set_root_resource(None)  # type: ignore[arg-type]
        logger = logging.Logger("plan", logging.WARNING)
        logger.addHandler(_Collector(plan.warnings))
        monitor = _Recorder(answers or EchoMocks(), plan)
        mocks.set_mocks(monitor.mocks, project, stack, answers is None, logger, monitor)
        try:
            program()
            root = settings.get_root_resource()
            assert isinstance(root, pulumi.runtime.stack.Stack)
            plan.outputs = _shown(MessageToDict(await rpc.serialize_properties(root.outputs, {})))
        finally:
            await wait_for_rpcs()

    with mode.plan_only(answers is None):
        contextvars.copy_context().run(asyncio.run, run())
    plan.resources.sort(key=lambda resource: resource.urn)
    return plan


def make_urn(prefix: str, parent: str | None, type_: str, name: str) -> str:
    """`prefix` is the part that names the stack and the project."""
    lineage = parent.split("::")[2] if parent else STACK_TYPE
    qualified = type_ if lineage == STACK_TYPE else f"{lineage}${type_}"
    return f"{prefix}::{qualified}::{name}"


class _Collector(logging.Handler):
    def __init__(self, messages: list[str]) -> None:
        super().__init__()
        self._messages = messages

    def emit(self, record: logging.LogRecord) -> None:
        self._messages.append(record.getMessage())


class _Recorder(mocks.MockMonitor):
    """Pulumi's mock monitor drops dependencies and options, and shortens URNs."""

    def __init__(self, answers: mocks.Mocks, plan: Plan) -> None:
        super().__init__(answers)
        self._plan = plan
        self._urns: set[str] = set()

    def make_urn(self, parent: str, type_: str, name: str) -> str:
        return make_urn(f"urn:pulumi:{pulumi.get_stack()}::{pulumi.get_project()}", parent, type_, name)

    def RegisterResource(self, request: Any) -> Any:
        urn = self.make_urn(request.parent, request.type, request.name)
        if urn in self._urns:
            raise RuntimeError(f"Two resources are named {urn}")
        self._urns.add(urn)
        if request.type != STACK_TYPE:
            self._plan.resources.append(_planned(urn, request))
        if isinstance(self.mocks, EchoMocks):
            return resource_pb2.RegisterResourceResponse(urn=urn, object=request.object)
        return super().RegisterResource(request)  # type: ignore[no-untyped-call]


def _planned(urn: str, request: Any) -> Planned:
    fields = MessageToDict(request)
    given = fields.get("object", {})
    implementation = given.pop("__provider", None)
    options = {key: fields[key] for key in _OPTIONS if fields.get(key)}
    waits = set(request.dependencies)
    if request.provider:
        options["provider"] = request.provider.rpartition("::")[0]
        waits.add(options["provider"])
    parent = None if f"::{STACK_TYPE}::" in request.parent else request.parent
    secrets = dict(_secrets(given, ()))
    return Planned(
        urn,
        request.type,
        request.name,
        request.custom,
        parent,
        _shown(given),
        tuple(sorted(waits)),
        options,
        {key: tuple(sorted(of.urns)) for key, of in request.propertyDependencies.items() if of.urns},
        {path: hashlib.sha256(repr(value).encode()).hexdigest() for path, value in secrets.items()},
        implementation["value"] if _is_secret(implementation) else implementation,
        secrets,
    )


def _is_secret(value: Any) -> bool:
    return isinstance(value, dict) and value.get(rpc._special_sig_key) == rpc._special_secret_sig


def _secrets(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if _is_secret(value):
        yield path, _shown(value.get("value"), reveal=True)
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secrets(item, (*path, key))


def _shown(value: Any, *, reveal: bool = False) -> Any:
    if _is_secret(value):
        return _shown(value.get("value"), reveal=True) if reveal else SECRET
    if isinstance(value, dict):
        return {key: _shown(item, reveal=reveal) for key, item in sorted(value.items())}
    if isinstance(value, list):
        return [_shown(item, reveal=reveal) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return UNKNOWN if value == rpc.UNKNOWN else value
