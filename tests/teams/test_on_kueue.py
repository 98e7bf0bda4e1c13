"""Teams on the real Kueue, KubeRay, API server and scheduler, deployed by the real engine.

The nodes are simulated: a pod that has a node holds its GPUs, and never runs. The tests share one stack,
and the last three change it and take it apart.
"""

import json
import re
import stat
import subprocess
from base64 import urlsafe_b64decode
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import requests
import yaml

from gpuyard.components.addons.teams.checks import checks
from gpuyard.components.addons.teams.dashboard import teams_dashboard
from gpuyard.components.addons.teams.queues import API
from gpuyard.components.addons.teams.steps import answers
from gpuyard.components.deployed import Deployed
from gpuyard.components.kube import Kube
from gpuyard.components.sandbox import nodes
from gpuyard.config import parse
from support.clusters import pool_of
from support.command_line import gpuyard
from support.go_programs import KUBERAY, go_program
from support.paths import full_mirror
from support.queued_jobs import (
    GPU,
    eventually,
    holds,
    jobs,
    placed,
    pod,
    pods,
    refusal,
    starts,
    status,
    submit,
    waits,
)
from support.report import GONE, edited
from support.stand_ins.kueue_chart import NAME, add_templates
from support.stand_ins.kueue_node import sandbox_with_kueue
from support.upstream import build_data_mirror

pytestmark = pytest.mark.engine

ANN, BO, CY = (f"{name}@example.com" for name in ("ann", "bo", "cy"))
POOLS = {
    "cpu": {"count": 1, "cpus": 16, "memoryGiB": 64},
    "big": {"count": 2, "cpus": 16, "memoryGiB": 64, "gpu": {"count": 4}},
    "spot": {"min": 0, "max": 2, "cpus": 8, "memoryGiB": 32, "gpu": {"count": 1}},
}
TEAMS = {
    "language": {"members": [ANN, BO], "gpus": {"big": 6}},
    "vision": {"members": [CY], "gpus": {"big": 2, "spot": 2}, "ray": False, "deleteData": True},
    "guests": {"members": [BO]},
}
LAYOUT = parse({"cluster": {"target": "sandbox"}, "pools": POOLS}).layout
RAY = "/apis/ray.io/v1/namespaces/team-language/rayclusters/ray"


@pytest.fixture(scope="module", params=["stand-in chart", pytest.param("full", marks=pytest.mark.upstream)])
def world(request, tmp_path_factory, new_project):
    if request.param == "full":
        mirror = full_mirror("kueue-*", "kuberay-operator-*")
    else:
        add_templates(mirror := build_data_mirror(tmp_path_factory.mktemp("mirror")))
    with sandbox_with_kueue(tmp_path_factory.mktemp("plane"), LAYOUT) as (plane, node):
        config = {
            "cluster": {"target": "existing", "kubeconfig": str(plane.kubeconfig_path)},
            "pools": POOLS,
            "gpu": {"stack": "none", "check": {"enabled": False}},
            **{section: {"enabled": False} for section in ("metricsServer", "storage")},
            "ray": {"enabled": True, "wait": False, "pools": ["big"]},
            "teams": TEAMS,
            "mirror": str(mirror),
        }
        project = new_project().configure(config)
        project.up()
        world = SimpleNamespace(plane=plane, node=node, project=project, config=config, kube=plane.kube())
        world.full_chart = request.param == "full"
        world.ann, world.bo, world.cy = (signed_in(world, member) for member in (ANN, BO, CY))
        let_pods_end(world, False)
        yield world


@pytest.fixture(autouse=True)
def empty_queues(world):
    yield
    for team in TEAMS:
        world.kube.delete(jobs(team))
        world.kube.delete(f"/apis/apps/v1/namespaces/team-{team}/statefulsets")
        world.kube.delete(pods(team), labelSelector="!ray.io/cluster")
    assert eventually(lambda: not world.kube.items("/api/v1/pods", labelSelector="test"))


def let_pods_end(world, may):
    world.plane.set_nodes(nodes.describe(LAYOUT, 0 if may else 10**6))


def signed_in(world, member):
    result = gpuyard("access", member, "--hours", "2", cwd=world.project.folder)
    assert result.returncode == 0, result.output
    return Kube((world.project.folder / f"{member}.kubeconfig").read_text())


def test_a_team_borrows_idle_gpus_and_gives_them_back_to_the_share(world):
    submit(world.cy, "vision", "own", 1, 2)
    assert starts(world, "own", 1)
    submit(world.cy, "vision", "borrower", 3, 2)
    assert starts(world, "borrower", 3)
    assert holds(world, "vision", 8) == {"pool": "big", "resource": GPU, "share": 2, "used": 8, "borrowed": 6}

    submit(world.ann, "language", "owner", 3, 2, priority="low")
    assert starts(world, "owner", 3)
    assert waits(world, "vision", "borrower", "a team that wanted its share back")
    assert placed(world, "own") == ["big"]

    submit(world.cy, "vision", "pushy", 2, 2, priority="high")
    assert waits(world, "vision", "pushy", "pool big lacks")
    assert len(placed(world, "owner")) == 3


def test_a_gang_waits_whole_and_queue_says_why(world):
    submit(world.cy, "vision", "small", 1, 2)
    assert starts(world, "small", 1) and holds(world, "vision", 2)
    submit(world.ann, "language", "gang", 4, 2)
    submit(world.ann, "language", "giant", 3, 4)
    assert waits(world, "language", "gang", "pool big lacks 2 free GPUs")
    assert waits(world, "language", "giant", "more than the 8 GPUs that all teams together have in pool big")

    shown = gpuyard("queue", "--kubeconfig", f"{ANN}.kubeconfig", cwd=world.project.folder).stdout
    language, vision = shown.split("Team language")[1].split("Team vision")
    assert "Job/gang (8 GPUs, waiting since" in language
    assert "big 2 2 0" in " ".join(vision.split())
    assert "Only its members see its jobs." in vision

    world.cy.delete(f"{jobs('vision')}/small")
    assert starts(world, "gang", 4)


def test_a_higher_priority_goes_first_within_a_team(world):
    submit(world.ann, "language", "usual", 4, 2)
    assert starts(world, "usual", 4)
    submit(world.bo, "language", "urgent", 1, 2, priority="high")
    assert starts(world, "urgent", 1)
    assert waits(world, "language", "usual", "a job of higher priority")


def test_an_admitted_job_wakes_an_empty_pool_and_a_waiting_one_does_not(world):
    submit(world.cy, "vision", "too-many", 3, 1, "spot")
    assert waits(world, "vision", "too-many", "in pool spot")
    assert world.kube.items("/api/v1/nodes", labelSelector="gpuyard.io/pool=spot") == []
    submit(world.cy, "vision", "own", 1, 2)
    assert starts(world, "own", 1)
    # It names no pool. Its share of `spot` comes before borrowing from `big`.
    submit(world.cy, "vision", "waker", 2, 1, None)
    assert eventually(lambda: placed(world, "waker") == ["spot", "spot"])


def test_no_pod_gets_a_gpu_past_the_queue(world):
    admitted = submit(world.ann, "language", "admitted", 1, 4)
    # A notebook is a StatefulSet.
    template = pod("notebook", 4, "big")
    template["spec"]["restartPolicy"] = "Always"
    notebook = {"selector": {"matchLabels": {"test": "notebook"}}, "template": template}
    sets = "/apis/apps/v1/namespaces/team-language/statefulsets"
    world.ann.create(sets, {"metadata": {"name": "notebook"}, "spec": notebook})
    assert starts(world, "admitted", 1) and starts(world, "notebook", 1)
    assert holds(world, "language", 8)

    assert world.ann.create(pods("language"), pod("bare", 1, "big"))["spec"]["schedulingGates"]
    lifted = {"spec": {"schedulingGates": None}}
    assert "Only the queue" in refusal(world.ann.patch, f"{pods('language')}/bare", lifted)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "admitted", "controller": True}
    child = pod("child", 1, ownerReferences=[owner | {"uid": admitted["metadata"]["uid"]}])
    assert "past the team's queue" in refusal(world.ann.create, pods("language"), child)
    job = {"metadata": child["metadata"], "spec": {"template": pod("child", 1)}}
    assert "would not count" in refusal(world.ann.create, jobs("language"), job)
    world.ann.delete(f"{sets}/notebook")
    assert starts(world, "bare", 1)


def test_a_member_works_in_their_own_namespace_and_no_more(world):
    def may(member, verb, resource, namespace="team-language", group=""):
        resource, _, part = resource.partition("/")
        asked = {
            "verb": verb,
            "resource": resource,
            "subresource": part,
            "namespace": namespace,
            "group": group,
        }
        review = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
        return member.create(review, {"spec": {"resourceAttributes": asked}})["status"]["allowed"]

    assert all(may(world.ann, "create", f"pods/{part}") for part in ("exec", "portforward"))
    assert world.ann.get("/api/v1/namespaces/team-language/secrets/ray")["data"]["auth_token"]
    refusal(submit, world.ann, "vision", "stranger", 1, 1)
    for path in (pods("vision"), "/api/v1/nodes", "/api/v1/namespaces/ray/secrets/ray"):
        refusal(world.ann.get, path)
    assert not may(world.ann, "create", "serviceaccounts/token", "gpuyard-members")
    assert not may(world.ann, "create", "rolebindings", group="rbac.authorization.k8s.io")
    assert not any(
        may(world.ann, "patch", kind, group="kueue.x-k8s.io") for kind in ("workloads", "localqueues")
    )
    token = {
        "metadata": {"name": "x", "annotations": {"kubernetes.io/service-account.name": "default"}},
        "type": "kubernetes.io/service-account-token",
    }
    assert "outlive" in refusal(world.ann.create, "/api/v1/namespaces/team-language/secrets", token)
    service = {"metadata": {"name": "x"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}}
    assert "quota" in refusal(world.ann.create, "/api/v1/namespaces/team-language/services", service)


def test_a_members_kubeconfig_is_private_expires_and_has_no_admins_key(world):
    file = world.project.folder / f"{BO}.kubeconfig"
    config = yaml.safe_load(file.read_text())
    ((key, token),) = config["users"][0]["user"].items()
    claims = json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))
    assert (key, claims["exp"] - claims["iat"], stat.S_IMODE(file.stat().st_mode)) == ("token", 7200, 0o600)
    assert [each["context"]["namespace"] for each in config["contexts"]] == ["team-guests", "team-language"]


def test_the_teams_ray_scales_inside_its_share(world):
    def workers():
        found = world.kube.items(pods("language"), labelSelector="ray.io/node-type=worker")
        return [pool_of(world.kube, each) for each in found if each["spec"].get("nodeName")]

    def scale(count):
        """As Ray's autoscaler does."""
        change = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": count}]
        world.kube.patch(RAY, change, "application/json-patch+json")

    def used():
        return status(world.kube, "language")["shares"][0]["used"]

    flags = ["--metrics-addr=0", "--health-probe-bind-address=0", "--enable-leader-election=false"]
    command = [go_program(KUBERAY), f"--kubeconfig={world.plane.kubeconfig_path}", *flags]
    with (
        (world.plane.folder / "kuberay.log").open("w") as log,
        subprocess.Popen([*command, "--watch-namespace=team-language"], stdout=log, stderr=log) as operator,
    ):
        try:
            head = {"labelSelector": "ray.io/node-type=head", "fieldSelector": "spec.nodeName!="}
            assert eventually(lambda: world.kube.items(pods("language"), **head))
            for count in (1, world.kube.get(RAY)["spec"]["workerGroupSpecs"][0]["maxReplicas"]):
                scale(count)
                assert eventually(lambda count=count: workers() == ["big"] * count and used() == 2 * count)
            assert used() == 6
            scale(0)
            world.kube.delete(pods("language"), labelSelector="ray.io/node-type=worker")
            assert eventually(lambda: not workers() and used() == 0)
        finally:
            operator.kill()


def test_verify_sends_a_job_through_a_queue(world):
    (check,) = checks(Deployed(world.project.folder, "dev", world.project.outputs()))
    let_pods_end(world, True)
    try:
        assert check.run() == "all 3 are active, and a job went through that of team guests"
    finally:
        let_pods_end(world, False)
    assert world.kube.items(jobs("guests")) == []


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_kueue_has_the_metrics_that_the_dashboard_reads(world):
    submit(world.cy, "vision", "counted", 1, 2)
    assert starts(world, "counted", 1)
    reader = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:monitoring"}
    subject = {"kind": "ServiceAccount", "name": NAME, "namespace": "kueue-system"}
    binding = {"metadata": {"name": "scraper"}, "roleRef": reader, "subjects": [subject]}
    world.kube.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
    with requests.Session() as session:
        session.trust_env, session.verify = False, False
        session.headers["Authorization"] = f"Bearer {world.node.token(NAME)}"
        url = f"https://127.0.0.1:{world.node.ports['metrics']}/metrics"
        usage = r'kueue_cluster_queue_resource_usage\{cluster_queue="vision",.*flavor="big",.*\} 2\n'
        text = eventually(lambda: re.search(usage, session.get(url, timeout=60).text)).string
    for name in set(re.findall(r"kueue_\w+", json.dumps(teams_dashboard()))):
        assert f'\n{name}{{cluster_queue="vision"' in text


def test_a_second_up_changes_nothing(world):
    assert world.project.changes() == []


def test_a_new_share_reaches_the_queue_and_the_teams_ray(world):
    world.config = edited(world.config, {"teams.language.gpus.big": 4})
    world.project.configure(world.config).up()
    assert holds(world, "language", 0)["share"] == 4
    (group,) = world.kube.get(RAY)["spec"]["workerGroupSpecs"]
    limits = group["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert (group["maxReplicas"], limits[GPU]) == (1, "4")
    assert eventually(lambda: world.kube.get(RAY)["spec"].get("suspend") is False)


def test_a_member_and_a_team_are_removed_even_while_kueue_is_down(world):
    submit(world.bo, "guests", "borrower", 1, 2)
    world.bo.create(pods("guests"), pod("bare", 1, "big"))
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = "/api/v1/namespaces/team-guests/persistentvolumeclaims"
    world.bo.create(claims, {"metadata": {"name": "data"}, "spec": claim})
    assert starts(world, "borrower", 1) and starts(world, "bare", 1)

    with world.node.down():
        assert eventually(lambda: not answers(world.kube))
        # Another release's hook would be a Job like this one.
        outside = {"metadata": {"name": "hook"}, "spec": {"template": pod("hook", 0) | {"metadata": {}}}}
        assert not world.kube.create("/apis/batch/v1/namespaces/default/jobs", outside)["spec"]["suspend"]
        changes = {"teams.guests": GONE, "teams.language.members": [ANN]}
        world.project.configure(edited(world.config, changes)).up()
        assert not answers(world.kube)

    refusal(world.bo.get, pods("language"))
    assert world.ann.get(pods("language")) is not None
    assert world.kube.get(f"{API}/clusterqueues/guests") is None
    assert eventually(lambda: not world.kube.items(pods("guests")))
    assert world.kube.get(f"{claims}/data")
    assert "gpuyard-team-removed" in refusal(world.kube.create, pods("guests"), pod("late", 1))
    assert "in no team" in gpuyard("access", BO, cwd=world.project.folder).output
    assert eventually(lambda: answers(world.kube))


def test_destroy_leaves_only_the_namespaces_that_are_kept(world):
    submit(world.ann, "language", "running", 3, 2)
    submit(world.ann, "language", "waiting", 3, 4)
    world.cy.create(pods("vision"), pod("bare", 1, "big"))
    assert starts(world, "running", 3) and starts(world, "bare", 1)
    # Each chart's run tries one of the two.
    with world.node.down() if world.full_chart else nullcontext():
        assert eventually(lambda: answers(world.kube) != world.full_chart)
        world.project.destroy()

    def names(path):
        return {each["metadata"]["name"] for each in world.kube.items(path)}

    assert world.project.resources() == []
    assert not any("kueue" in name for name in names("/apis/rbac.authorization.k8s.io/v1/clusterroles"))
    left = {name for name in names("/api/v1/namespaces") if not name.startswith(("default", "kube-"))}
    assert left == {"team-guests", "team-language"}
    assert eventually(
        lambda: (
            not any("kueue" in n for n in names("/apis/apiextensions.k8s.io/v1/customresourcedefinitions"))
        )
    )
    for kind in (
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
        "validatingadmissionpolicies",
    ):
        assert names(f"/apis/admissionregistration.k8s.io/v1/{kind}") == set()
    assert eventually(lambda: not world.kube.items(pods("language")))
    world.kube.delete("/api/v1/namespaces/team-language")
    assert eventually(lambda: "team-language" not in names("/api/v1/namespaces"))
