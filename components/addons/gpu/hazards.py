"""The hazards of the device plugin and GPU Operator."""

from collections.abc import Iterator

from ...changes import paths
from ...changes.diff import NAMESPACE, RELEASE, Change, Op, revealed, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind


def _release(change: Change, context: Context) -> Iterator[Hazard]:
    """GPU Operator drains each node to change its own driver, and restarts containerd for its toolkit."""
    sides, name = (change.previous, change.resource), (change.previous.inputs["name"],)
    for part in ("driver", "toolkit"):
        switch = ("values", part, "enabled")
        managed = any(True in paths.select(revealed(side), switch).values() for side in sides)
        edited = any(edit.path[:2] == ("values", part) for edit in change.edits)
        if managed and (edited or change.ends or change.touches("version")):
            sentence = f"May change the NVIDIA {part} on every GPU node, which restarts the GPU pods there."
            yield Hazard(Kind.RESTART, sentence)
    if change.op == Op.DELETE:
        yield Hazard(Kind.NOTICE, "Removes {}, which makes GPUs schedulable.", name)
    elif change.op == Op.REPLACE:
        yield Hazard(Kind.NOTICE, "Removes {} first: no GPU pod starts until its successor is up.", name)


CHECK = step_type("GpuCheck")
HAZARDS = Hazards(
    stateless=(NAMESPACE, RELEASE, CHECK), rules={RELEASE: _release}, titles={CHECK: "GPU check"}
)
