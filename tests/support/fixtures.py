import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """No test sees the user's own sandboxes or kubeconfig."""
    folder = tmp_path_factory.mktemp("state")
    os.environ |= {"GPUYARD_STATE": str(folder), "KUBECONFIG": str(folder / "no-kubeconfig")}
    return folder


def pytest_sessionstart():
    if os.environ.get("GPUYARD_TEST_CURRENT_CLI"):
        from gpuyard.components.machine.programs import ensure

        from .tools import current_pulumi

        os.environ["PATH"] = f"{current_pulumi()}{os.pathsep}{os.environ['PATH']}"
        ensure.cache_clear()


@pytest.fixture(scope="session")
def data_mirror(tmp_path_factory):
    from .upstream import build_data_mirror

    return build_data_mirror(tmp_path_factory.mktemp("mirror"))


def _projects(tmp_path_factory):
    from .engine import Project

    made = []

    def make(**arguments):
        made.append(Project(tmp_path_factory.mktemp("project"), **arguments))
        return made[-1]

    yield make
    for project in made:
        project.local.remove()


@pytest.fixture
def project(tmp_path_factory):
    """An empty project. Its sandboxes are stopped afterwards."""
    for make in _projects(tmp_path_factory):
        yield make()


@pytest.fixture(scope="module")
def new_project(tmp_path_factory):
    """Makes projects that last as long as the test module."""
    yield from _projects(tmp_path_factory)


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """A running sandbox with no nodes, shared by a test module. See `clusters.set_pools`."""
    from .clusters import running_sandbox

    with running_sandbox(tmp_path_factory.mktemp("plane")) as running:
        yield running
