"""The hazards of tenants."""

from collections.abc import Iterator

from ...changes.diff import NAMESPACE, RELEASE, Change, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind

REMOVES = "Removes the virtual cluster{s} of tenant{s} {}, and stops the pods there. The volumes are kept."
DESTROYS = "Destroys the virtual cluster{s} of tenant{s} {}, with all volumes there."


def _home(change: Change, context: Context) -> Iterator[Hazard]:
    name, keeps = (change.previous.inputs["tenant"],), change.previous.inputs["keepData"]
    if change.ends:
        yield Hazard(Kind.TENANT, REMOVES if keeps else DESTROYS, name)
    elif change.touches("keepData") and keeps:
        yield Hazard(Kind.NOTICE, "From now on, removing tenant{s} {} deletes the volumes there.", name)


HAZARDS = Hazards(rules={step_type("TenantHome"): _home})
CLUSTER_API_HAZARDS = Hazards(stateless=(NAMESPACE, RELEASE, "kubernetes:operator.cluster.x-k8s.io/*"))
