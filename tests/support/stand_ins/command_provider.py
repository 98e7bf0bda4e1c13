"""`pulumi-resource-command` for tests: the real one where it is on PATH, and otherwise a stand-in for 1.2.1.

The stand-in really runs `remote.Command` (through OpenSSH's client) and `local.Command`, with that release's
rules for diffs, previews, updates, stdin, logging, keys, dialling and error text. It has no password login,
no assets and no file copies. The real one runs behind a relay, so that both log the commands that they run.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from google.protobuf import empty_pb2, json_format, struct_pb2
from pulumi.runtime import proto, rpc
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, provider_pb2_grpc

REMOTE, LOCAL = "command:remote:Command", "command:local:Command"
PROGRAM = "pulumi-resource-command"
LOG_VARIABLE = "COMMAND_STAND_IN_LOG"
DIAL_DEFAULTS = {"user": "root", "port": 22, "dialErrorLimit": 10, "perDialTimeout": 15}
UNLIMITED = [("grpc.max_receive_message_length", -1)]
_KIND = proto.PropertyDiff.Kind


def install(project):
    """Put the provider on a project's PATH. Returns a function that lists the commands run so far."""
    folder, log = project.folder / ".command-stand-in", project.folder / ".command-stand-in.jsonl"
    folder.mkdir(exist_ok=True)
    log.touch()
    program, real = folder / PROGRAM, shutil.which(PROGRAM) or ""
    # Python runs it under this name, by which gpuyard finds the provider's process.
    program.write_text(
        f"#!{sys.executable} -P\nimport runpy\nrunpy.run_path({__file__!r})['serve']({real!r})\n"
    )
    program.chmod(0o755)
    project.env |= {"PATH": f"{folder}{os.pathsep}{project.env['PATH']}", LOG_VARIABLE: str(log)}
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


class CommandError(Exception):
    pass


def secret(value):
    return value if is_secret(value) else {rpc._special_sig_key: rpc._special_secret_sig, "value": value}


def is_secret(value):
    return isinstance(value, dict) and value.get(rpc._special_sig_key) == rpc._special_secret_sig


def plain(value):
    if is_secret(value):
        return plain(value["value"])
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def _read(struct):
    return json_format.MessageToDict(struct)


def _struct(value):
    return json_format.ParseDict(value, struct_pb2.Struct())


def _kind(urn):
    return urn.split("::")[2].split("$")[-1]


def _with_defaults(connection):
    if is_secret(connection):
        return secret(_with_defaults(connection["value"]))
    if not isinstance(connection, dict):
        return connection
    proxy = {"proxy": _with_defaults(connection["proxy"])} if "proxy" in connection else {}
    return DIAL_DEFAULTS | connection | proxy


def _ssh_config(alias, hop, folder):
    """One hop as OpenSSH spells it. Without a host key nothing is verified, and no user file is read."""
    agent = hop.get("agentSocketPath") or os.environ.get("SSH_AUTH_SOCK")
    if agent and not Path(agent).is_socket():
        raise CommandError(f"dial unix {agent}: connect: no such file or directory")
    known = folder / f"{alias}.known"
    known.write_text(f"{alias} {hop['hostKey']}\n" if hop.get("hostKey") else "")
    options = {
        "HostName": hop["host"],
        "Port": int(hop["port"]),
        "User": hop["user"],
        "BatchMode": "yes",
        "HostKeyAlias": alias,
        "UserKnownHostsFile": known,
        "GlobalKnownHostsFile": "/dev/null",
        "StrictHostKeyChecking": "yes" if hop.get("hostKey") else "no",
        "IdentityAgent": "none" if hop.get("privateKey") else agent or "none",
        "IdentityFile": _key_file(hop, folder / f"{alias}.key") if hop.get("privateKey") else "none",
        "KexAlgorithms": "curve25519-sha256",
        "LogLevel": "ERROR",
    }
    return f"Host {alias}\n" + "".join(f"  {key} {value}\n" for key, value in options.items())


def _key_file(hop, path):
    from cryptography.hazmat.primitives import serialization as keys

    text, password = hop["privateKey"].encode(), hop.get("privateKeyPassword")
    if b"BEGIN ENCRYPTED PRIVATE KEY" in text:
        raise CommandError("ssh: not an encrypted key" if password else "ssh: unsupported key type")
    load = keys.load_ssh_private_key if b"OPENSSH" in text else keys.load_pem_private_key
    try:
        key = load(text, password.encode() if password else None)
    except (TypeError, ValueError) as error:
        raise CommandError(f"ssh: {error}") from None
    path.touch(mode=0o600)
    path.write_bytes(key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.OpenSSH, keys.NoEncryption()))
    return path


def _connect_error(hop):
    try:
        socket.create_connection((hop["host"], int(hop["port"])), hop["perDialTimeout"]).close()
    except OSError as error:
        return f"dial tcp: {error}"


class Run:
    """One command of one resource."""

    def __init__(self, engine, urn, command, props):
        self.engine, self.urn, self.command, self.props = engine, urn, command, props

    def remote(self):
        connection = self.props["connection"]
        for name in self.props.get("environment") or {}:
            raise CommandError(f'could not set environment variable "{name}": ssh: setenv failed')
        for name in self._previous():
            self._log(f"Unable to set '{name}'.", engine_pb2.WARNING, ephemeral=False)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            config = _ssh_config("target", connection, folder)
            config += f"  PermitLocalCommand yes\n  LocalCommand touch {folder}/dialled\n"
            if "proxy" in connection:
                config += f"  ProxyCommand ssh -F {folder}/config -E {folder}/log -W %h:%p proxy\n"
                config += _ssh_config("proxy", connection["proxy"], folder)
            (folder / "config").write_text(config)
            status, streams = self._dial(folder, connection)
        if status == 255:
            return self._result("wait: remote command exited without exit status or exit signal", streams)
        return self._result(status and f"Process exited with status {status}", streams)

    def local(self):
        arguments = [*(self.props.get("interpreter") or ["/bin/sh", "-c"]), self.command]
        env = os.environ | (self.props.get("environment") or {}) | self._previous()
        try:
            status, streams = self._execute(arguments, env=env, cwd=self.props.get("dir"))
        except OSError as error:
            return self._result(error, {"both": []})
        return self._result(status and f"exit status {status}", streams)

    def _dial(self, folder, connection):
        """Every failure to log in is tried again, a wrong key included.

        The timeout is for the TCP connection alone. Through a bastion, the first connection that opens is the
        only one, so a login that fails on it fails each time.
        """
        first, limit = connection.get("proxy", connection), connection["dialErrorLimit"]
        failures, delay, is_spent = 0, 0.1, False
        ssh = ["ssh", "-T", "-F", folder / "config", "-E", folder / "log", "target", self.command]
        while True:
            if not is_spent and not (reason := _connect_error(first)):
                (folder / "log").write_text("")
                result = self._execute(ssh)
                if (folder / "dialled").exists():
                    return result
                reason = (folder / "log").read_text()
                is_spent = "proxy" in connection and "forwarding failed" not in reason
            if failures >= limit > -1:
                raise CommandError(f"after {failures} failed attempts: {reason}")
            failures, delay = failures + 1, min(delay * 1.5, 5)
            time.sleep(delay)

    def _previous(self):
        if self.props.get("addPreviousOutputInEnv") is False:
            return {}
        streams = [name for name in ("stdout", "stderr") if self.props.get(name)]
        return {f"PULUMI_COMMAND_{name.upper()}": self.props[name] for name in streams}

    def _execute(self, arguments, **options):
        streams = {"stdout": [], "stderr": [], "both": []}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(arguments, text=True, errors="replace", **pipes, **options) as process:
            readers = [
                threading.Thread(target=self._collect, args=(name, getattr(process, name), streams))
                for name in ("stdout", "stderr")
            ]
            for reader in readers:
                reader.start()
            try:
                with process.stdin:
                    process.stdin.write(self.props.get("stdin") or "")
            except BrokenPipeError:
                pass
            for reader in readers:
                reader.join()
        return process.returncode, streams

    def _collect(self, name, pipe, streams):
        for line in pipe:
            streams[name].append(line)
            streams["both"].append(line)
            if self.props.get("logging", "stdoutAndStderr") in (name, "stdoutAndStderr"):
                self._log(line.rstrip("\n"), engine_pb2.INFO, ephemeral=True)

    def _log(self, message, severity, ephemeral):
        request = engine_pb2.LogRequest(severity=severity, message=message, urn=self.urn, ephemeral=ephemeral)
        self.engine.Log(request)

    def _result(self, fault, streams):
        if fault:
            # The whole command and all of its output, whatever `logging` says.
            raise CommandError(f"{fault}: running {json.dumps(self.command)}:\n{''.join(streams['both'])}")
        return {name: "".join(streams[name]).removesuffix("\n") for name in ("stdout", "stderr")}


class Provider(provider_pb2_grpc.ResourceProviderServicer):
    def __init__(self, engine):
        self.engine = engine

    def GetPluginInfo(self, request, context):
        return proto.PluginInfo(version="1.2.1")

    def CheckConfig(self, request, context):
        return proto.CheckResponse(inputs=request.news)

    def DiffConfig(self, request, context):
        return proto.DiffResponse(changes=proto.DiffResponse.DIFF_NONE)

    def Configure(self, request, context):
        return proto.ConfigureResponse(acceptSecrets=True, supportsPreview=True)

    def Cancel(self, request, context):
        return empty_pb2.Empty()

    def Check(self, request, context):
        inputs = _read(request.news)
        if _kind(request.urn) not in (REMOTE, LOCAL):
            context.abort(grpc.StatusCode.UNIMPLEMENTED, f"the stand-in has no {_kind(request.urn)}")
        if _kind(request.urn) == REMOTE:
            inputs["connection"] = secret(_with_defaults(inputs["connection"]))
        return proto.CheckResponse(inputs=_struct(inputs))

    def Diff(self, request, context):
        olds, news = plain(_read(request.olds)), plain(_read(request.news))
        keys = (olds.keys() | news.keys()) - {"stdout", "stderr", *request.ignoreChanges}
        changed = sorted(key for key in keys if olds.get(key) != news.get(key))
        kinds = {key: _KIND.UPDATE_REPLACE if key == "triggers" else _KIND.UPDATE for key in changed}
        return proto.DiffResponse(
            changes=proto.DiffResponse.DIFF_SOME if changed else proto.DiffResponse.DIFF_NONE,
            diffs=changed,
            replaces=[key for key in changed if key == "triggers"],
            detailedDiff={key: proto.PropertyDiff(kind=kind) for key, kind in kinds.items()},
            hasDetailedDiff=True,
        )

    def Create(self, request, context):
        state = _read(request.properties) | {"stdout": "", "stderr": ""}
        state |= self._run(request, context, "create", state, request.preview)
        name = request.urn.split("::")[-1]
        return proto.CreateResponse(id=name + secrets.token_hex(4), properties=_struct(state))

    def Update(self, request, context):
        olds = _read(request.olds)
        state = _read(request.news) | {name: olds.get(name, "") for name in ("stdout", "stderr")}
        state |= self._run(
            request, context, "update" if "update" in state else "create", state, request.preview
        )
        return proto.UpdateResponse(properties=_struct(state))

    def Delete(self, request, context):
        self._run(request, context, "delete", _read(request.properties), preview=False)
        return empty_pb2.Empty()

    def Read(self, request, context):
        return proto.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    def _run(self, request, context, verb, state, preview):
        props = plain(state)
        if preview:
            return dict.fromkeys(("stdout", "stderr"), rpc.UNKNOWN)
        if verb not in props:
            return {}
        run, start = Run(self.engine, request.urn, props[verb], props), time.time()
        try:
            return run.remote() if _kind(request.urn) == REMOTE else run.local()
        except CommandError as error:
            context.abort(grpc.StatusCode.UNKNOWN, str(error))
        finally:
            _record(request.urn, verb, props, start)


class Relay(grpc.GenericRpcHandler):
    """Hands every call to the real provider, and logs those that run a command."""

    def __init__(self, program):
        line = ["setpriv", "--pdeathsig", "KILL", program, *sys.argv[1:]]
        port = int(subprocess.Popen(line, stdout=subprocess.PIPE).stdout.readline())
        self.channel = grpc.insecure_channel(f"127.0.0.1:{port}", UNLIMITED)

    def service(self, details):
        def relay(request, context):
            start = time.time()
            try:
                return self.channel.unary_unary(details.method)(request)
            except grpc.RpcError as error:
                context.set_trailing_metadata(error.trailing_metadata())
                context.abort(error.code(), error.details())
            finally:
                self._log(details.method.rpartition("/")[2], request, start)

        return grpc.unary_unary_rpc_method_handler(relay)

    def _log(self, method, data, start):
        if method in ("Create", "Update", "Delete"):
            request = getattr(proto, f"{method}Request").FromString(data)
            props = plain(_read(request.news if method == "Update" else request.properties))
            verb = "create" if method == "Update" and "update" not in props else method.lower()
            if verb in props and not getattr(request, "preview", False):
                _record(request.urn, verb, props, start)


def _record(urn, verb, props, start):
    host = props.get("connection", {}).get("host")
    entry = {"name": urn.split("::")[-1], "verb": verb, "host": host, "start": start, "end": time.time()}
    with Path(os.environ.get(LOG_VARIABLE, os.devnull)).open("a") as log:
        log.write(json.dumps(entry) + "\n")


def serve(real):
    server = grpc.server(ThreadPoolExecutor(256), options=UNLIMITED)
    if real:
        server.add_generic_rpc_handlers([Relay(real)])
    else:
        engine = engine_pb2_grpc.EngineStub(grpc.insecure_channel(sys.argv[-1]))
        provider_pb2_grpc.add_ResourceProviderServicer_to_server(Provider(engine), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # An engine that was killed cannot stop its providers.
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)
