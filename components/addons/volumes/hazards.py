"""The hazards of shared volumes. The releases are drivers, and every volume outlives its claim."""

from collections.abc import Iterator

from ...changes.diff import CLAIM, RELEASE, Change, namespace_of, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind

SOURCE, USERS = step_type("VolumeSource"), step_type("ClaimUsers")


def _source(change: Change, context: Context) -> Iterator[Hazard]:
    """What counts is `deleteData` as it was deployed, as Pulumi goes by the option that it stored."""
    old, name = change.previous.inputs, (change.previous.inputs["volume"],)
    if change.ends and old["madeByStack"] and not old["deleteData"]:
        sentence = "Leaves the EFS file system{s} of volume{s} {} behind, with all files, and still billed."
        yield Hazard(Kind.NOTICE, sentence, name)
    elif change.resource.inputs["deleteData"] and not old["deleteData"]:
        yield Hazard(Kind.NOTICE, "From now on, removing volume{s} {} deletes all files there.", name)


def _claim(change: Change, context: Context) -> Iterator[Hazard]:
    if change.ends:
        sentence = "Takes a shared volume from namespace{s} {}, if no pod mounts it. Finished pods go too."
        yield Hazard(Kind.RESTART, sentence, (namespace_of(change.previous),))


HAZARDS = Hazards(
    stateless=(RELEASE, USERS, "aws:efs/*:AccessPoint", "aws:efs/*:MountTarget"),
    rules={SOURCE: _source, CLAIM: _claim},
    titles={SOURCE: "volume location", USERS: "check of a volume's users"},
)
