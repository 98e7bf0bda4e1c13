"""A stand-in for `pulumi-resource-aws`, whose binary no package registry has, in front of `StandInAccount`.

Like the real one, it reports a create or update that fails half-way together with the values that were asked
for, and it sends AWS only what differs from Pulumi's state. The account is kept in a file.
"""

import json
import os
import shlex
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
from google.protobuf import any_pb2, empty_pb2
from google.protobuf.json_format import MessageToDict
from google.rpc import status_pb2
from pulumi.runtime import proto
from pulumi.runtime.proto import provider_pb2, provider_pb2_grpc

from gpuyard.components.changes.forcing import AWS_RULES

from .aws_account import StandInAccount
from .command_provider import _struct, plain

FILE_VARIABLE = "AWS_STAND_IN_ACCOUNT"


def install(project):
    """Put it, and an aws CLI that knows no add-on, on a project's PATH. Returns the account's file."""
    folder = project.folder / ".aws-stand-in"
    folder.mkdir()
    tests = shlex.quote(str(Path(__file__).parents[2]))
    programs = {
        "pulumi-resource-aws": f"PYTHONPATH={tests} exec {shlex.quote(sys.executable)} -m {__name__}",
        "aws": """echo '{"addons": []}'""",
    }
    for name, line in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    (file := folder / "account.json").write_text("{}")
    project.env |= {"PATH": f"{folder}{os.pathsep}{project.env['PATH']}", FILE_VARIABLE: str(file)}
    return file


def _inputs(struct):
    return {key: value for key, value in plain(MessageToDict(struct)).items() if not key.startswith("__")}


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    """The account's `stuck` resources are those whose create or update fails."""

    def __init__(self, file):
        self.file, self.lock = file, threading.Lock()
        self.account = StandInAccount(**json.loads(file.read_text()))

    def GetPluginInfo(self, request, context):
        return proto.PluginInfo(version="7.0.0")

    def Configure(self, request, context):
        return proto.ConfigureResponse()

    def Check(self, request, context):
        return proto.CheckResponse(inputs=request.news)

    def Invoke(self, request, context):
        with self.lock:
            answer, _ = self.account.call(SimpleNamespace(token=request.tok, args=_inputs(request.args)))
        return proto.InvokeResponse(**{"return": _struct(answer)})

    def Diff(self, request, context):
        token = request.urn.split("::")[2].split("$")[-1]
        olds, news = MessageToDict(request.olds)["__asked"], _inputs(request.news)
        changed = {key for key in {*olds, *news} if olds.get(key) != news.get(key)}
        forcing = AWS_RULES[f"{token.split(':')[1].partition('/')[0]}:{token.split(':')[2]}"]
        kind = proto.DiffResponse.DIFF_SOME if changed else proto.DiffResponse.DIFF_NONE
        return proto.DiffResponse(changes=kind, diffs=changed, replaces=changed.intersection(forcing))

    def Create(self, request, context):
        inputs = _inputs(request.properties)
        name, state = self._apply(request.urn, inputs, context, created=True)
        return proto.CreateResponse(id=name, properties=state)

    def Update(self, request, context):
        inputs = _inputs(request.news)
        if MessageToDict(request.olds)["__asked"] == inputs:
            return proto.UpdateResponse(properties=request.olds)
        return proto.UpdateResponse(properties=self._apply(request.urn, inputs, context, created=False)[1])

    def Read(self, request, context):
        state = MessageToDict(request.properties)
        if group := self.account.groups.get(state.get("nodeGroupName")):
            state |= {
                "version": group["version"],
                "__asked": state["__asked"] | {"version": group["version"]},
            }
        return proto.ReadResponse(id=request.id, properties=_struct(state), inputs=request.inputs)

    def Delete(self, request, context):
        with self.lock:
            self.account.groups.pop(MessageToDict(request.properties).get("nodeGroupName"), None)
            self._save()
        return empty_pb2.Empty()

    def _apply(self, urn, inputs, context, *, created):
        *_, lineage, name = urn.split("::")
        token = lineage.split("$")[-1]
        fails = token.endswith(":NodeGroup") and name in self.account.stuck
        with self.lock:
            args = SimpleNamespace(typ=token, name=name, inputs=inputs, resource_id=None)
            identity, outputs = self.account.new_resource(args)
            if fails and created:
                self.account.keep("NodeGroup", inputs | {"status": "CREATE_FAILED"})
            self._save()
        state = _struct(outputs | {"__asked": inputs})
        if fails:
            detail = any_pb2.Any()
            detail.Pack(
                provider_pb2.ErrorResourceInitFailed(
                    id=identity, properties=state, reasons=["NodeCreationFailure"]
                )
            )
            status = status_pb2.Status(code=2, message="NodeCreationFailure", details=[detail])
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
            context.abort(grpc.StatusCode.UNKNOWN, status.message)
        return identity, state

    def _save(self):
        self.file.write_text(
            json.dumps({key: getattr(self.account, key) for key in ("cluster", "groups", "addons")})
        )


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor(64))
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(
        Provider(Path(os.environ[FILE_VARIABLE])), server
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # An engine that was killed cannot stop its providers.
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)
