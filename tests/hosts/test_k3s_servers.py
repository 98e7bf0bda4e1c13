"""Three k3s servers on real etcd. Each test goes on from the one before."""

import pytest

from gpuyard.components.kube import wait_for
from gpuyard.config.pins.hosts import K3S_RELEASES
from support.hosts import Lab
from support.hosts_site import Site

pytestmark = [pytest.mark.engine, pytest.mark.hosts]

SERVERS, WORKERS = ("s1", "s2", "s3"), ("w1", "w2")


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_project):
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        for host in [lab.boot(name, wait=False) for name in (*SERVERS, *WORKERS)]:
            host.wait()
        # The founder does not sort first, so that the order of names cannot stand in for seniority.
        pools = {
            "control": {"role": "server", "hosts": entries(lab, "s2")},
            "cpu": {"hosts": entries(lab, *WORKERS)},
        }
        site = Site(lab, new_project(), "k3s", cluster={"maxUnavailable": 1}, **pools)
        site.up()
        yield site


def entries(lab, *names):
    return [dict(lab.hosts[name].entry) for name in names]


def etcd_members(host):
    return {line.split(", ")[2] for line in host.run("/opt/real/etcdctl member list").splitlines()}


def span(site, name):
    """From the start of a host's first change in the last run to the end of its last."""
    address = site.lab.hosts[name].address
    calls = [
        call for call in site.ssh if call["host"] == address and call["name"].endswith(("prepare", "install"))
    ]
    return min(call["start"] for call in calls), max(call["end"] for call in calls)


def test_workers_are_prepared_beside_the_server(site):
    assert max(span(site, name)[0] for name in WORKERS) < span(site, "s2")[1]


def test_one_server_grows_to_three_and_no_other_host_is_changed(site):
    site.pools["control"]["hosts"] = entries(site.lab, *SERVERS)
    commands = [name for _, kind, name in site.save().changes() if kind == "command:remote:Command"]
    assert {name.split("-")[1] for name in commands if not name.endswith("-peers")} == {
        site.lab.hosts[name].address for name in ("s1", "s3")
    }
    site.up()
    assert site.reached == set(SERVERS)
    assert etcd_members(site.lab.hosts["s1"]) == set(SERVERS)


def test_the_order_of_hosts_does_not_matter(site):
    for pool in site.pools.values():
        pool["hosts"].reverse()
    assert site.save().changes() == []


def test_a_skipped_minor_is_refused_by_the_preview_and_by_the_hosts(site):
    site.cluster["version"] = "1.36"
    assert "skips a minor" in site.save().run("preview", check=False).output
    assert f"The cluster runs {K3S_RELEASES['1.34']}" in site.refused()
    assert {call["name"].rpartition("-")[2] for call in site.ssh} == {"probe"}


def test_an_upgrade_takes_the_servers_and_then_each_drained_worker_in_turn(site):
    site.start_pod("job", nodeName="w2")
    site.cluster["version"] = "1.35"
    site.up()
    times = [time for name in ("s2", "s1", "s3", "w1", "w2") for time in span(site, name)]
    assert times == sorted(times)
    nodes = site.kubectl.nodes().values()
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in nodes} == {K3S_RELEASES["1.35"]}
    assert site.kubectl.pods() == {}
    assert not any(node["spec"].get("unschedulable") for node in nodes)


def test_a_downgrade_is_refused(site):
    site.cluster["version"] = "1.34"
    assert "cannot be downgraded" in site.save().run("preview", check=False).output
    site.cluster["version"] = "1.35"


def test_a_dead_founder_and_a_dead_worker_are_dropped(site):
    site.start_pod("stranded", nodeName="w1")
    for name, pool in (("s2", "control"), ("w1", "cpu")):
        site.lab.hosts[name].power_off()
        next(h for h in site.pools[pool]["hosts"] if h["address"] == site.lab.hosts[name].address)["dead"] = (
            True
        )
    assert not [change for change in site.save().changes() if "replace" in change[0]]
    site.up()
    assert site.kubectl.nodes().keys() == {"s1", "s3", "w2"}
    assert etcd_members(site.lab.hosts["s1"]) == {"s1", "s3"}


def test_the_reimaged_founder_joins_and_founds_nothing(site):
    site.lab.hosts["s2"].reimage()
    site.pools["control"]["hosts"] = entries(site.lab, *SERVERS)
    site.pools["cpu"]["hosts"] = entries(site.lab, "w2")
    site.up()
    assert site.reached == {"s2"}
    assert etcd_members(site.lab.hosts["s2"]) == set(SERVERS)


def test_a_server_that_leaves_etcd_and_is_not_uninstalled_stays_out_until_it_is_listed_again(site):
    """As a VM on EC2 runs on until it is terminated."""
    leaver, entry = site.lab.hosts["s2"], site.pools["control"]["hosts"][1]
    entry["dead"] = True
    site.up()
    assert wait_for(lambda: leaver.run("systemctl is-active k3s", check=False) == "inactive", 120, 1)
    assert etcd_members(site.lab.hosts["s1"]) == {"s1", "s3"}
    del entry["dead"]
    site.up()
    assert etcd_members(site.lab.hosts["s1"]) == set(SERVERS)


def test_three_servers_shrink_to_one_that_was_not_the_lead(site):
    site.pools["control"]["hosts"] = entries(site.lab, "s3")
    site.up()
    assert site.ready() == site.kubectl.nodes().keys() == {"s3", "w2"}
    assert etcd_members(site.lab.hosts["s3"]) == {"s3"}
    assert not site.lab.hosts["s1"].has("/var/lib/rancher/k3s")


def test_a_reimaged_lone_server_does_not_found_an_empty_cluster(site):
    site.lab.hosts["s3"].reimage()
    site.cluster["renewCertificates"] = 1
    assert "This server has lost its data" in site.refused()
    site.project.destroy()
    assert not site.lab.hosts["w2"].has("/var/lib/rancher/k3s")
