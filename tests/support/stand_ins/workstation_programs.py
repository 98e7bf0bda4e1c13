"""Recording stand-ins for docker, NVIDIA's tools and the programs that would change a machine.

Run as `workstation_programs.py FOLDER PROGRAM ARGUMENT...`. The machine is `FOLDER/machine.json`, and each
node a folder. Only gpuyard's own script really runs in a node: in a mount namespace, over that folder.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER, PROGRAM, *ARGS = Path(sys.argv[1]), *sys.argv[2:]
MACHINE = json.loads((FOLDER / "machine.json").read_text())
NODES = FOLDER / "nodes"
# Set while a node's script runs.
NODE = os.environ.get("STAND_IN_NODE")

ENTER = r"""
set -e
for dir in etc run usr/sbin usr/local/sbin usr/share/keyrings proc/driver; do
  mount --bind "$0/$dir" "/$dir"
done
mount --bind /dev/null "$0/dev/null"
mount --rbind "$0/dev" /dev
sh -e "$0/injection.sh"
status=0
"$@" || status=$?
cat /proc/driver/nvidia/params > "$0/params-seen"
exit $status
"""
# What each generation of the machine's toolkit leaves in a node that it has given cards.
INJECTIONS = {
    "hook": "d=/proc/driver/nvidia; mount -t tmpfs none $d; echo 'ModifyDeviceFiles: 1' > $d/params",
    "cdi": "",
    "masking": "echo 'ModifyDeviceFiles: 0' > /run/p; mount --bind /run/p /proc/driver/nvidia/params",
}


def save(**changes):
    (FOLDER / "machine.json").write_text(json.dumps(MACHINE | changes))


def option(name):
    return next((arg.split("=", 1)[1] for arg in ARGS if arg.startswith(f"{name}=")), None)


def container(name):
    if not (NODES / name).exists():
        sys.exit(f"Error: No such container: {name}")
    return json.loads((NODES / name / "container.json").read_text())


def docker():
    verb, text = ARGS[0], " ".join(ARGS)
    if not MACHINE["dockerRuns"]:
        sys.exit("Cannot connect to the Docker daemon")
    if verb == "info":
        facts = f"{MACHINE['cgroups']} {MACHINE['dockerRuntime']} [{MACHINE['security']}]"
        return facts if "CgroupVersion" in text else '{"CgroupVersion": "2"}'
    if verb == "network":
        return '[{"Id": "net"}]' if ARGS[1:] == ["inspect", "net"] else "net" if ARGS[1] == "ls" else "1500"
    if verb == "ps":
        label = ARGS[ARGS.index("--filter") + 1].removeprefix("label=")
        return "\n".join(sorted(n.name for n in NODES.iterdir() if label in container(n.name)["labels"]))
    if verb == "rm":
        return "\n".join(shutil.rmtree(NODES / name) or name for name in ARGS[1:] if name[0] != "-")
    simple = {"-v": "Docker version 28.0.0", "logs": "Reached target Multi-User System", "start": ""}
    if verb == "port":
        return f"{container(ARGS[1])['publish'][0].split(':')[0]}:{MACHINE['apiPort']}"
    return simple[verb] if verb in simple else {"run": run, "inspect": inspect, "exec": execute}[verb]()


def run():
    def given(flag):
        spaced = [ARGS[n + 1] for n, arg in enumerate(ARGS) if arg == flag]
        return spaced + [arg.split("=", 1)[1] for arg in ARGS if arg.startswith(f"{flag}=")]

    mounts = [volume.split(":")[1] for volume in given("--volume") if ":" in volume]
    facts = {"labels": given("--label"), "mounts": mounts, "publish": given("--publish"), "image": ARGS[-1]}
    node = FOLDER / f"making-{ARGS[2]}"
    folders = "dev run kind usr/sbin usr/local/sbin usr/share/keyrings proc/driver/nvidia etc/systemd/system"
    for folder in (*folders.split(), "etc/apt/sources.list.d", "etc/nvidia-container-runtime"):
        (node / folder).mkdir(parents=True)
    for name in ("null", "nvidiactl", *(f"nvidia{card['minor']}" for card in MACHINE["cards"])):
        (node / "dev" / name).touch()
    (node / "proc/driver/nvidia/params").write_text("ResmanDebugLevel: 0\nModifyDeviceFiles: 1\n")
    (node / "injection.sh").write_text(INJECTIONS[MACHINE["injection"]])
    (node / "container.json").write_text(json.dumps(facts))
    node.rename(NODES / ARGS[2])


def inspect():
    if "--type=image" in ARGS:
        return ""
    facts, template = container(ARGS[-1]), ARGS[2]
    answers = {
        ".Mounts": "\n".join(facts["mounts"]),
        "kind.role": next((label.split("=")[1] for label in facts["labels"] if "kind.role" in label), ""),
        "IPAddress": "198.18.0.2,",
        "desktop.docker.io": " ",
        "HostPort": f"127.0.0.1\t{MACHINE['apiPort']}",
    }
    return next(answer for sign, answer in answers.items() if sign in template).strip(" ") or "\n"


def execute():
    name, *command = ARGS[next(n for n, arg in enumerate(ARGS) if n and arg[0] != "-") :]
    facts, node = container(name), NODES / name
    if command[:2] == ["bash", "-c"] and MACHINE["nodeScriptsRun"]:
        enter = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", ENTER, node, *command]
        sys.exit(subprocess.run(enter, env=os.environ | {"STAND_IN_NODE": name}, check=False).returncode)
    if command[:2] == ["cp", "/dev/stdin"]:
        (node / command[2].lstrip("/")).write_text(sys.stdin.read())
    elif "command -v nvidia-smi" in command:
        sys.exit(MACHINE["dockerRuntime"] != "nvidia" or len(facts["mounts"]) < 3)
    elif command[:2] == ["kubeadm", "init"] and MACHINE["kubeadmFails"]:
        sys.exit("kubeadm failed")
    elif command[0] == "cat":
        version = re.search(r":(v[\d.]+)", facts["image"])[1]
        return {"/kind/version": version, "/etc/kubernetes/admin.conf": MACHINE["adminConf"]}.get(command[1])
    return None


def nvidia_smi():
    cards = dict(enumerate(MACHINE["cards"]))
    if not cards:
        sys.exit("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.")
    if NODE:
        # As the real library does, unless the driver tells it not to.
        if "ModifyDeviceFiles: 1" in Path("/proc/driver/nvidia/params").read_text():
            for card in cards.values():
                Path(f"/dev/nvidia{card['minor']}").touch()
        cards = {n: card for n, card in cards.items() if Path(f"/dev/nvidia{card['minor']}").exists()}
    chosen = {n: card for n, card in cards.items() if option("--id") in (None, str(n), card["uuid"])}
    if not chosen:
        sys.exit("No devices were found")
    lines = {"index": "{index}", "uuid": "{uuid}", None: "    Minor Number                : {minor}"}
    return "\n".join(lines[option("--query-gpu")].format(index=n, **card) for n, card in chosen.items())


def nvidia_ctk():
    if NODE:
        if "--set-as-default" in ARGS:
            Path("/etc/containerd-default").write_text("nvidia")
        return None
    if ARGS == ["--version"]:
        return f"NVIDIA Container Toolkit CLI version {MACHINE['toolkit']}\ncommit: 1.2.3"
    if ARGS == ["config"]:
        return (
            f"{'' if MACHINE['volumeMounts'] else '#'}accept-nvidia-visible-devices-as-volume-mounts = true"
        )
    if ARGS[0] == "config":
        return save(volumeMounts=True)
    return save(**{f"{option('--runtime')}Configured": "nvidia"})


def systemctl():
    if ARGS[0] == "show":
        return "ExecStart=dockerd" + " --containerd=/run/containerd.sock" * MACHINE["systemContainerd"]
    if ARGS[0] == "restart" and "docker" in ARGS:
        save(dockerRuntime=MACHINE["dockerConfigured"])
    return None


def containerd():
    default = Path("/etc/containerd-default").read_text() if NODE else MACHINE["containerdConfigured"]
    return f"disabled_plugins = {MACHINE['disabledPlugins']}\n      default_runtime_name = '{default}'"


def sysctl():
    if ARGS[0] == "-n":
        return str(MACHINE[ARGS[1]])
    key, value = Path(ARGS[1]).read_text().split("=")
    return save(**{key: int(value)})


def sudo():
    if not MACHINE["sudo"]:
        sys.exit("sudo: a password is required")
    command = [arg.replace("/etc/sysctl.d", str(FOLDER)) for arg in ARGS if arg != "-n"]
    os.execvp(command[0], command)


def curl():
    Path(ARGS[ARGS.index("--output") + 1]).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(MACHINE["download"] or __file__, ARGS[ARGS.index("--output") + 1])


def apt_get():
    if "install" in ARGS:
        Path("/etc/installed").write_text(f"install ok installed {option('nvidia-container-toolkit')}")
        Path("/etc/nvidia-container-runtime/config.toml").write_text(f'ldconfig = "{MACHINE["ldconfig"]}"\n')


PROGRAMS = {
    "apt-get": apt_get,
    "containerd": containerd,
    "curl": curl,
    "docker": docker,
    "dpkg": lambda: None,
    "dpkg-query": lambda: Path("/etc/installed").read_text() if Path("/etc/installed").exists() else None,
    "id": lambda: "1000",
    "nvidia-ctk": nvidia_ctk,
    "nvidia-smi": nvidia_smi,
    "sudo": sudo,
    "sysctl": sysctl,
    "systemctl": systemctl,
}

with (FOLDER / "calls.jsonl").open("a") as log:
    log.write(json.dumps({"node": NODE, "line": " ".join([PROGRAM, *ARGS])[:300]}) + "\n")
if output := PROGRAMS[PROGRAM]():
    print(output.removesuffix("\n"))
