"""The logic of `make test-live`, on a test host and stand-in sites. Its stack's add-ons do not run here."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from live.test_live import ADDONS

from gpuyard.config.pins import hosts as pins
from support.hosts import Lab
from support.live import published
from support.live.machine import DECLARATION, NotDisposable, k3s_stack, not_passed
from support.paths import GPUYARD
from support.stacks import planned
from support.stand_ins import download_sites


@pytest.mark.parametrize("declared", [None, "", "true", "yesterdays-runner"])
def test_a_machine_that_is_not_declared_by_name_is_refused_untouched(declared, tmp_path):
    scripts = []

    def laptop(script):
        scripts.append(script)
        return "laptop"

    with pytest.raises(NotDisposable, match=f"{DECLARATION}=laptop"), k3s_stack(laptop, declared, tmp_path):
        pass
    assert scripts == ["uname -n"]


def test_the_add_ons_fit_a_runner():
    pools = {"all": {"role": "server", "cpus": 4, "memoryGiB": 16, "hosts": ["192.0.2.1"]}}
    graph = planned({"cluster": {"target": "k3s", "ssh": {"user": "runner"}}, "pools": pools, **ADDONS})
    assert graph.one("RayCluster") and "istio" in " ".join(graph.releases)


@pytest.mark.hosts
def test_a_declared_machine_becomes_a_k3s_host_and_is_left_as_it_was(project, tmp_path):
    with Lab(tmp_path) as lab:
        runner = lab.boot("runner")
        lab.attach(project)
        with k3s_stack(runner.run, "runner", tmp_path) as stack:
            offline = lab.stack("k3s")
            offline["cluster"] |= stack["cluster"]
            project.configure(offline | {"pools": stack["pools"]}).up()
            verify = lab.run(GPUYARD, "verify", "--json", cwd=project.folder, env=project.env, check=False)
            verify.output = verify.stderr
            assert not_passed(verify, ("nodes", "Ray job")) == {"Ray job": "it did not run"}
            project.destroy()
        assert runner.run("cat ~/.ssh/authorized_keys") == ""
        assert not runner.has("/etc/gpuyard")


@pytest.mark.hosts
def test_the_pins_are_looked_for_where_hosts_get_them(tmp_path):
    """The stand-in sites, which hosts install from, have the pinned k3s, toolkit, driver and containerd."""
    download_sites.build(tmp_path)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        Thread(target=server.serve_forever).start()
        try:
            sites = {name: f"http://127.0.0.1:{server.server_port}/{name}" for name in published.SITES}
            files = "\n".join(published.missing_files(published.pinned_files(sites)))
            packages = "\n".join(published.missing_packages(published.pinned_packages(sites)))
        finally:
            server.shutdown()
    assert "kind-linux-amd64: 404" in files and "v1.36/deb/Release.key: 404" in files
    assert not any(found in files for found in ("/k3s: ", "gpgkey", "3bf863cc", "debian/gpg", "v1.34/deb"))
    assert f"'kubelet', '{pins.KUBEADM_RELEASES['1.34'][1:]}-'): the index does not list it" in packages
    assert not any(found in packages for found in ("toolkit", "driver", "bookworm"))
