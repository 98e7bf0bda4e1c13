"""A disposable machine as the only host of a k3s stack. `run(script)` gives a script's output there."""

import shlex
from contextlib import contextmanager

from ..command_line import checks
from ..hosts import new_key

DECLARATION = "GPUYARD_DISPOSABLE"
_KEYS = "~/.ssh/authorized_keys"


class NotDisposable(Exception):
    pass


def require_disposable(run, declared):
    """The declaration is the machine's own name, so that one left in a profile harms no other machine."""
    if declared != (name := run("uname -n")):
        raise NotDisposable(
            "This installs k3s and Kubeflow on this machine as root, and changes its network settings. "
            f"If {name} will be thrown away afterwards, run `make test-live {DECLARATION}={name}`."
        )


@contextmanager
def k3s_stack(run, declared, folder):
    """Yields the stack's `cluster` and `pools`, while the machine admits a key that was made for it."""
    require_disposable(run, declared)
    key = shlex.quote(new_key(folder / "live-key"))
    run("sudo -n systemctl start ssh")
    address = run("ip -4 -o route get $(ip -4 -o route show default | awk '{print $3; exit}')").split(
        " src "
    )[1]
    host = {
        "address": address.split()[0],
        "hostKey": run("sudo -n ssh-keygen -y -f /etc/ssh/ssh_host_ed25519_key | cut -d' ' -f1,2"),
    }
    ssh = {"user": run("id -un"), "privateKeyPath": str(folder / "live-key")}
    # sshd ignores the keys of a home that others can write to.
    run(f"umask 077; mkdir -p ~/.ssh; chmod go-w ~; printf '\\n%s\\n' {key} >>{_KEYS}")
    try:
        yield {
            "cluster": {"target": "k3s", "ssh": ssh},
            "pools": {"all": {"role": "server", "hosts": [host]}},
        }
    finally:
        run(f'kept=$(grep -vxF {key} {_KEYS} || true); echo "$kept" >{_KEYS}')


def not_passed(verify, required):
    """The checks of `gpuyard verify --json` that failed, and the required ones that did not pass."""
    found = dict.fromkeys(required, ("missing", "it did not run")) | checks(verify)
    return {
        name: detail
        for name, (status, detail) in found.items()
        if status == "failed" or (name in required and status != "passed")
    }
