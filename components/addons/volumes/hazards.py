"""The hazards of shared volumes. The releases are drivers, and every volume outlives its claim."""

from ...changes.diff import RELEASE, step_type
from ...changes.hazards import Hazards

SOURCE = step_type("VolumeSource")
HAZARDS = Hazards(
    stateless=(RELEASE, SOURCE, "aws:efs/*:AccessPoint", "aws:efs/*:MountTarget"),
    titles={SOURCE: "volume location"},
)
