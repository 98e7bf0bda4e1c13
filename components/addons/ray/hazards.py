"""The hazards of Ray and its operator."""

from collections.abc import Iterator

from ...changes.diff import NAMESPACE, RELEASE, Change
from ...changes.hazards import Context, Hazard, Hazards, Kind


def _ray_cluster(change: Change, context: Context) -> Iterator[Hazard]:
    if change.ends and change.new:
        yield Hazard(Kind.RESTART, "Restarts the Ray cluster, which ends the jobs that run on it.")
    elif change.ends:
        yield Hazard(Kind.NOTICE, "Deletes the Ray cluster, which ends the jobs that run on it.")


HAZARDS = Hazards(stateless=(NAMESPACE, RELEASE), rules={"kubernetes:ray.io/v1:RayCluster": _ray_cluster})
