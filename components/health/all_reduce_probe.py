"""The all-reduce that `gpuyard verify` runs across nodes: one process for each GPU, under torchrun.

It runs in the user's image, so it needs PyTorch alone. Usage: REPORT_FILE any|efa [MIB]
It writes one line to REPORT_FILE, and exits 1 if a sum is wrong or EFA was asked for and not used.
"""

import os
import re
import sys
import tempfile
import time
from datetime import timedelta
from importlib import import_module
from pathlib import Path
from typing import Any

WARM_UPS, ROUNDS = 2, 5
DEFAULT_MIB = 256
# A prime, so that a block that arrives at the wrong offset does not match.
PERIOD = 251


def network_of(log: str) -> str:
    """The network that NCCL's log says it uses between nodes."""
    used = re.findall(r"Using network (.+)", log)
    provider = re.findall(r"(?i)Selected provider is (\w+)", log)
    if not used:
        return "an unknown network"
    name = str(used[-1]).strip()
    if name == "Socket":
        return "TCP"
    # The plugin may find EFA, fail later, and leave NCCL to another network.
    return str(provider[-1]).upper() if provider and re.search("(?i)libfabric|ofi", name) else name


def verdict(ranks: list[dict[str, Any]], size: int, expected: str) -> tuple[bool, str]:
    """Whether the check passed, and why. Each rank has its `wrong` values, `seconds` and `network`."""
    count, networks = len(ranks), sorted({rank["network"] for rank in ranks})
    if wrong := [str(number) for number, rank in enumerate(ranks) if rank["wrong"]]:
        return False, f"The sums are wrong on rank {', '.join(wrong)} of {count}: a card or a link is faulty."
    bandwidth = size / max(rank["seconds"] for rank in ranks) * 2 * (count - 1) / count / 1e9
    found = f"{count} ranks over {' and '.join(networks)}, {bandwidth:.2f} GB/s of bus bandwidth"
    if expected == "efa" and networks != ["EFA"]:
        return False, f"NCCL did not use EFA: {found}. The image must hold libfabric and aws-ofi-nccl."
    return True, f"right sums on {found}"


def measure(size: int, log: Path) -> list[dict[str, Any]]:
    """Every rank's result of summing `size` bytes."""
    torch, distributed = import_module("torch"), import_module("torch.distributed")
    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if on_gpu else "gloo", timeout=timedelta(minutes=5))
    rank, count = distributed.get_rank(), distributed.get_world_size()
    pattern = (torch.arange(size // 4, device=device) % PERIOD).float()
    right = pattern * count + count * (count - 1) // 2
    wrong, seconds = 0, []
    for _ in range(WARM_UPS + ROUNDS):
        values = pattern + rank
        distributed.barrier()
        start = time.perf_counter()
        distributed.all_reduce(values)
        if on_gpu:
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        wrong += int((values != right).sum())
    network = network_of(log.read_text()) if on_gpu else "TCP, on CPUs"
    ranks: list[Any] = [None] * count
    own = {"wrong": wrong, "seconds": sum(seconds[WARM_UPS:]) / ROUNDS, "network": network}
    distributed.all_gather_object(ranks, own)
    distributed.destroy_process_group()
    return ranks


def main(report: str, expected: str, mib: str = str(DEFAULT_MIB)) -> int:
    size = int(mib) * 2**20
    with tempfile.NamedTemporaryFile() as file:
        log = Path(file.name)
        os.environ |= {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,NET", "NCCL_DEBUG_FILE": str(log)}
        try:
            passed, line = verdict(measure(size, log), size, expected)
        except Exception as error:
            warnings = re.findall(r"NCCL WARN (.+)", log.read_text())
            passed, line = False, " ".join([f"{type(error).__name__}: {error}"[:600], *warnings[-2:]])
    print(line)
    Path(report).write_text(line)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
