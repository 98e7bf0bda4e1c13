"""The hazards of Kubeflow."""

from collections.abc import Iterator

from ....config.addons.kubeflow import NAMESPACE_PREFIX
from ...changes.diff import RELEASE, Change
from ...changes.hazards import Context, Hazard, Hazards, Kind


def _release(change: Change, context: Context) -> Iterator[Hazard]:
    """What counts is `keepData` as it was deployed, since Helm uninstalls from its own record."""
    old = change.previous
    keeps, name = old.inputs.get("values", {}).get("keepData"), old.inputs["name"].removeprefix("kubeflow-")
    is_user = name.startswith("user-")
    what = "the Kubeflow user{s} with namespace{s} {}" if is_user else "Kubeflow's {}"
    subject = (name.replace("user-", NAMESPACE_PREFIX, 1) if is_user else name,)
    if change.ends and keeps:
        yield Hazard(Kind.NOTICE, f"Removes {what}. The volumes are kept.", subject)
    elif change.ends and keeps is False:
        yield Hazard(Kind.DATA, f"Deletes {what}, with the volumes and all data on them.", subject)
    elif keeps and not change.resource.inputs["values"]["keepData"]:
        yield Hazard(Kind.NOTICE, "From now on, removing a Kubeflow user or component deletes its volumes.")


HAZARDS = Hazards(overrides={RELEASE: _release})
