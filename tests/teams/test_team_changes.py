"""What the report says of a change to teams."""

import pytest

from support.report import GONE, edited, report_on
from support.stacks import sandbox

STACK = sandbox(
    pools={"cpu": {}, "l4": {"count": 4, "gpu": {}}},
    ray={"enabled": True},
    teams={name: {"members": [f"{name}@example.com"], "gpus": {"l4": 2}} for name in "ab"},
)


def said(old, changes):
    return {(str(hazard.kind), str(hazard)) for hazard in report_on(old, edited(old, changes)).hazards}


def test_a_lower_share_is_told_with_the_restart_of_that_teams_ray_alone():
    assert said(STACK, {"teams.a.gpus.l4": 1}) == {
        ("notice", "Lowers the share of team `a`. Jobs beyond it can be stopped."),
        ("restart", "Stops the Ray cluster in `team-a`, which ends the jobs there."),
    }


@pytest.mark.parametrize("deletes", [False, True])
def test_removing_a_team_loses_data_only_once_that_is_deployed(deletes):
    kinds = {kind for kind, _ in said(edited(STACK, {"teams.a.deleteData": deletes}), {"teams.a": GONE})}
    assert ("data" in kinds) == deletes
    assert not kinds & {"unknown", "detached"}
