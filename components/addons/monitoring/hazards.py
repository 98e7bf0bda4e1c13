"""The hazards of monitoring."""

from ...changes.diff import NAMESPACE, RELEASE
from ...changes.hazards import Hazards

HAZARDS = Hazards(stateless=(NAMESPACE, RELEASE))
