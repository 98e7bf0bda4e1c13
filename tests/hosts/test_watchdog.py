"""When a command is given up. Logins are stand-ins here, and so is the clock; test_k3s.py has real ones."""

from types import SimpleNamespace

import pytest

from gpuyard.components.hosts import watchdog
from gpuyard.components.hosts.machine import Login, Machine
from gpuyard.config.problems import Failure

WORKING, IDLE, SILENT = "/proc/7/cmdline", "", None


@pytest.fixture
def lost_after(monkeypatch):
    """The minute at which hosts are given up, and which. Each answers as listed, and then as it last did."""

    def run(may_be_booting=False, **answers):
        clock, lost = SimpleNamespace(minute=0), []

        def login(machine, *_):
            answer = answers[machine.id][min(clock.minute, len(answers[machine.id])) - 1]
            if answer is SILENT:
                raise Failure("No answer.")
            return answer

        monkeypatch.setattr(watchdog, "run_over_ssh", login)
        monkeypatch.setattr(watchdog, "time", SimpleNamespace(monotonic=lambda: clock.minute * 60))
        dog = watchdog.Watchdog(120, lost.extend)
        machines = [Machine(name, "pool", name, Login("root")) for name in answers]
        dog.pending += [watchdog.Pending(machine, "install", may_be_booting) for machine in machines]
        while clock.minute < 60 and not lost:
            clock.minute += 1
            dog.look()
        return (clock.minute, [command.machine.id for command in lost]) if lost else None

    return run


def test_a_silent_host_is_given_up_but_not_while_another_works(lost_after):
    assert lost_after(a=[SILENT]) == (3, ["a"])
    assert lost_after(a=[SILENT], b=[WORKING]) is None


def test_a_command_that_waits_for_its_turn_is_never_at_fault(lost_after):
    assert lost_after(a=[IDLE]) is None
    assert lost_after(a=[SILENT], b=[IDLE]) == (3, ["a"])


def test_a_host_that_is_back_without_its_script_has_lost_the_connection(lost_after):
    assert lost_after(a=[WORKING, IDLE]) == (4, ["a"])
    assert lost_after(a=[WORKING, SILENT, WORKING]) is None


def test_a_rebooting_host_has_longer_until_its_script_has_been_seen(lost_after):
    assert lost_after(may_be_booting=True, a=[SILENT]) == (13, ["a"])
    assert lost_after(may_be_booting=True, a=[WORKING, SILENT]) == (4, ["a"])
