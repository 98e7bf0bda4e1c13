"""What `gpuyard:volumes` accepts, and the resources that it becomes."""

import pytest

from gpuyard.config import parse
from support.paths import STACKS
from support.report import GONE, config_of, edited, report_on
from support.stacks import planned, problems, sandbox
from support.stand_ins.aws_account import ec2

NFS = {"nfs": {"server": "192.0.2.20", "path": "/srv/data"}, "mountPath": "/data"}
DATA = config_of(STACKS / "eks-data.yaml")
K3S = {
    "cluster": {"target": "k3s", "ssh": {"user": "ubuntu", "privateKeyPath": "key"}},
    "pools": {"all": {"role": "server", "hosts": ["192.0.2.1"]}},
}


@pytest.mark.parametrize(
    ("volume", "key", "cure"),
    [
        ({"mountPath": "/data"}, "", "exactly one"),
        (NFS | {"efs": {}}, "", "exactly one"),
        (NFS | {"mountPath": "data"}, ".mountPath", "such as /data"),
        (NFS | {"mountPath": "/home"}, ".mountPath", "need this folder"),
        (NFS | {"mountPath": "/dev/shm"}, ".mountPath", "need this folder"),
        (NFS | {"mountPath": "/data/../etc"}, ".mountPath", "without `..`"),
        (NFS | {"nfs": {"server": "files:/srv", "path": "/srv"}}, ".nfs.server", "goes in `path`"),
        (NFS | {"nfs": {"server": "localhost", "path": "/srv"}}, ".nfs.server", "they all reach"),
        (NFS | {"deleteData": True}, ".deleteData", "only what it made"),
        (NFS | {"namespaces": ["defalt"]}, ".namespaces[0]", "Did you mean `default`"),
        ({"s3": {"bucket": "s3://data"}, "mountPath": "/data"}, ".s3.bucket", "name alone"),
        ({"s3": {"bucket": "data"}, "mountPath": "/data"}, ".s3", "Only on EKS"),
        ({"efs": {}, "mountPath": "/data"}, ".efs", "with `nfs`"),
    ],
)
def test_a_mistake_names_its_key_and_cure(volume, key, cure):
    assert cure in problems(K3S | {"volumes": {"data": volume}})[f"gpuyard:volumes.data{key}"]


def test_two_volumes_may_not_overlap():
    found = problems(sandbox(volumes={"a": NFS, "b": NFS | {"mountPath": "/data/more/"}}))
    assert "overlaps that of `a`" in found["gpuyard:volumes.b.mountPath"]


@pytest.mark.parametrize("nothing", [{}, None, ""])
def test_a_bare_efs_key_is_a_new_file_system(nothing):
    assert parse(ec2() | {"volumes": {"a": {"efs": nothing, "mountPath": "/a"}}}).volumes["a"].is_made


@pytest.fixture(scope="module")
def graph():
    more = {
        "kubeflow": {"enabled": True, "users": ["ann@example.com"]},
        "teams": {"vision": {"members": ["ann@example.com"], "gpus": {"l4": 2}}},
        "pools.system.instanceTypes": ["m6i.4xlarge"],
        "volumes.datasets.s3.prefix": "/images/",
        "volumes.private": NFS | {"namespaces": ["kubeflow-ann-example-com", "tracking"]},
    }
    return planned(edited(DATA, more))


def claims(graph):
    return {(c.inputs["metadata"]["namespace"], c.inputs["metadata"]["name"]): c for c in graph.all("Claim")}


def mounts(pod):
    claimed = {v["name"]: v["persistentVolumeClaim"] for v in pod["volumes"] if "persistentVolumeClaim" in v}
    shown = pod["containers"][0]["volumeMounts"] if "containers" in pod else pod["volumeMounts"]
    return {
        claimed[m["name"]]["claimName"]: (m["mountPath"], m["readOnly"])
        for m in shown
        if m["name"] in claimed
    }


EVERYWHERE = {"checkpoints": ("/checkpoints", False), "datasets": ("/datasets", True)}


def test_each_namespace_has_a_claim_on_a_volume_of_its_own(graph):
    everyone = ("ray", "default", "kubeflow-ann-example-com", "team-vision")
    private = {("kubeflow-ann-example-com", "private"), ("tracking", "private")}
    assert claims(graph).keys() == {(space, name) for space in everyone for name in EVERYWHERE} | private
    volumes = {
        each.inputs["metadata"]["name"]: each.inputs["spec"] for each in graph.all(":PersistentVolume")
    }
    for (space, name), claim in claims(graph).items():
        bound = volumes[claim.inputs["spec"]["volumeName"]]
        assert bound["claimRef"] == {"namespace": space, "name": name}
        assert (bound["persistentVolumeReclaimPolicy"], claim.inputs["spec"]["storageClassName"]) == (
            "Retain",
            "",
        )
    buckets = [spec for spec in volumes.values() if spec["csi"]["driver"] == "s3.csi.aws.com"]
    assert len({spec["csi"]["volumeHandle"] for spec in buckets}) == 4
    assert {"read-only", "uid=1000", "prefix images/", "region us-east-1"} <= {*buckets[0]["mountOptions"]}


def test_ray_notebooks_and_trainjobs_mount_them(graph):
    assert len(graph.all(":RayCluster")) == 2
    for ray in graph.all(":RayCluster"):
        spec = ray.inputs["spec"]
        for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
            assert mounts(group["template"]["spec"]) == EVERYWHERE
        assert graph.waits_for(ray, claims(graph)[ray.inputs["metadata"]["namespace"], "checkpoints"])
    for runtime in graph.releases["kubeflow-trainer-runtimes"].inputs["values"]["objects"].values():
        (job,) = runtime["spec"]["template"]["spec"]["replicatedJobs"]
        assert mounts(job["template"]["spec"]["template"]["spec"]) == EVERYWHERE
    objects = graph.releases["kubeflow-user-ann-example-com"].inputs["values"]["objects"].values()
    defaults = {each["metadata"]["name"]: each["spec"] for each in objects if each["kind"] == "PodDefault"}
    private = {"private": ("/data", False)}
    assert mounts(defaults["volumes"]) == mounts(defaults["volumes-in-pipelines"]) == EVERYWHERE | private
    assert mounts(defaults["volumes-in-trainjobs"]) == private
    ticked = graph.releases["kubeflow-notebooks"].inputs["values"]["settings"]["configurations"]
    assert defaults["volumes"]["selector"]["matchLabels"].keys() <= {*ticked}
    assert mounts(graph.one(":PodDefault", "main-teams-team-vision.volumes").inputs["spec"]) == EVERYWHERE


def test_a_claim_goes_before_its_driver_and_mount_targets(graph):
    claim, targets = claims(graph)["ray", "checkpoints"], graph.all(":MountTarget")
    assert [target.name for target in targets] == [f"main-volumes-checkpoints.us-east-1{z}" for z in "abc"]
    assert all(graph.waits_for(claim, each) for each in [*targets, graph.releases["aws-efs-csi-driver"]])
    assert graph.waits_for(graph.releases["tracking"], claims(graph)["tracking", "private"])


def test_the_file_system_is_kept_and_belongs_to_the_images_user(graph):
    system, point = graph.one(":FileSystem"), graph.one(":AccessPoint").inputs
    assert system.options["retainOnDelete"] and system.inputs["encrypted"]
    assert point["posixUser"] == {"uid": 1000, "gid": 100}
    assert point["rootDirectory"]["creationInfo"]["ownerUid"] == 1000


def test_the_drivers_role_can_only_read_the_prefix(graph):
    policy = graph.one(":RolePolicy", "main-s3-driver").inputs["policy"]
    assert "arn:aws:s3:::example-datasets/images/*" in policy and "PutObject" not in policy


def verdict(old, changes):
    report = report_on(old, edited(old, changes))
    return report.destroys, " ".join(f"{hazard.kind}: {hazard}" for hazard in report.hazards)


def test_removing_a_volume_keeps_its_files_and_says_that_they_are_billed():
    destroys, said = verdict(DATA, {"volumes.checkpoints": GONE})
    assert not destroys and "still billed" in said and "Ray" in said and "no pod mounts" in said


def test_only_a_stack_that_said_so_before_deletes_them():
    assert "From now on" in verdict(DATA, {"volumes.checkpoints.deleteData": True})[1]
    destroys, said = verdict(edited(DATA, {"volumes.checkpoints.deleteData": True}), {"volumes": GONE})
    assert destroys and "checkpoints" in said


@pytest.mark.parametrize("key", ["bucket", "prefix"])
def test_a_volume_cannot_move(key):
    destroys, said = verdict(DATA, {f"volumes.datasets.s3.{key}": "another"})
    assert not destroys and "refused: gpuyard:volumes.datasets is on s3://example-datasets" in said
