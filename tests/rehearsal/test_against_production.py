"""A rehearsal places what the real cluster would run, and nothing else. One rehearsal serves each target."""

import json
import shutil
from types import SimpleNamespace

import pytest
import yaml

from gpuyard.config.pins import charts
from gpuyard.config.pools import GPU_RESOURCE, POOL_LABEL
from support import kubeflow, paths
from support.command_line import contents, gpuyard

pytestmark = pytest.mark.engine

CASES = paths.ROOT / "tests/rehearsal/cases"
OWN_ADDON = """
from gpuyard.components.addon import Addon
from gpuyard.components.footprint import Admission, Footprint, Pods, PodSet, Workload
from gpuyard.components.workloads import plain_pod
from gpuyard.config.demand import Demand


def admit(workload):
    queue = workload.obj["metadata"].get("labels", {}).get("queue")
    if queue:
        workload.suspended = False
        return Admission(queue == "open", f"The queue is {queue}.")


class Gate(Addon):
    key = "gate"

    @classmethod
    def footprint(cls, stack):
        hard = {"hard": {"requests.nvidia.com/gpu": "1"}}
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "spec": hard}
        return Footprint(
            namespaces=["gate"],
            pods=[Pods("keeper", Demand(1, 100, 64), stand_in_namespace="gate")],
            objects=[quota | {"metadata": {"name": "gpus", "namespace": "limited"}}],
            operators={"example.com/Flock": lambda obj, _: Workload(obj, [PodSet("", plain_pod("a"), 2)])},
            admit=admit,
            not_simulated=["No gate opened."],
        )

    def build(self):
        return [self.namespace("gate")]
"""


def rehearse(stack, *arguments):
    result = gpuyard("rehearse", stack, "--json", *arguments)
    assert result.stdout.startswith("{"), result.output
    report = json.loads(result.stdout)

    def pods(prefix):
        return [each for each in report["pods"] if each["name"].startswith(prefix)]

    def pools(prefix):
        return sorted(each["pool"] or "" for each in pods(prefix))

    def why(prefix):
        return " ".join(f"{each['reason']} {each['cause']}" for each in pods(prefix) if not each["node"])

    return SimpleNamespace(report=report, pods=pods, pools=pools, why=why)


def cases(target):
    files = [file for file in sorted(CASES.glob(f"{target}-*.yaml")) if not file.stem.endswith("-stack")]
    return [part for file in files for part in ("-f", file)]


def obj(version, kind, name, **more):
    return {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": name} | more.pop("metadata", {}),
        **more,
    }


def spec(limits=None, **more):
    return {"containers": [{"name": "main", "image": "x", "resources": {"limits": limits or {}}}], **more}


def job(name, pod, metadata=None, **counts):
    template = {"spec": pod | {"restartPolicy": "Never"}}
    return obj("batch/v1", "Job", name, metadata=metadata or {}, spec={"template": template, **counts})


def claim(name, mode="ReadWriteOnce", **more):
    size = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}, **more}
    return obj("v1", "PersistentVolumeClaim", name, spec=size)


def mounting(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def written(file, objects):
    file.write_text(yaml.safe_dump_all(objects))
    return ["-f", file]


@pytest.fixture(scope="module")
def eks(data_mirror, tmp_path_factory):
    folder = tmp_path_factory.mktemp("eks")
    shutil.copytree(
        data_mirror / f"kuberay-operator-{charts.KUBERAY_OPERATOR.version}", folder / "kuberay-operator"
    )
    on_t4 = {"nodeSelector": {POOL_LABEL: "t4"}, "tolerations": [{"operator": "Exists"}]}
    in_zone = {POOL_LABEL: "t4", "topology.kubernetes.io/zone": "us-east-1b"}
    one_zone = on_t4 | {"nodeSelector": {POOL_LABEL: "a10g"}, "volumes": mounting("checkpoints")}
    objects = [
        job("two-nodes", spec({GPU_RESOURCE: 1}, **one_zone), parallelism=2),
        claim("checkpoints"),
        job("one-zone", spec({GPU_RESOURCE: 1}, **on_t4 | {"nodeSelector": in_zone}), parallelism=3),
        obj("v1", "Pod", "all-cpus", spec=spec({"cpu": "3900m"}, **on_t4)),
        obj("v1", "Pod", "no-runtime-class", spec=spec(runtimeClassName="nvidia")),
        claim("unserved", "ReadWriteMany", storageClassName="efs"),
        obj("storage.k8s.io/v1", "StorageClass", "efs", provisioner="efs.csi.aws.com"),
    ]
    own = written(folder / "own.yaml", objects)
    return rehearse(CASES / "eks-stack.yaml", "--mirror", folder, *cases("eks"), *own)


def test_eks_nodes_have_the_labels_of_real_ones(eks):
    assert eks.pools("by-instance-type") == eks.pools("by-capacity-type") == ["a10g"]
    assert eks.pools("by-zone") == ["a10g"]


def test_each_zone_has_its_share_of_a_pool_s_nodes(eks):
    assert eks.pools("one-zone") == ["", "t4", "t4"]


def test_a_suspended_ray_group_has_no_pods_and_an_empty_key_is_accepted(eks):
    assert eks.pools("capped") == eks.pools("empty-key") == ["system"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("c5-memory", "Insufficient memory"),
        ("all-cpus", "the largest node that it may use has 3.74 cpu"),
        ("shared-claim", "StorageClass gp3 cannot be ReadWriteMany"),
        ("two-nodes", "which one node can mount at a time"),
        ("unserved", "nothing runs efs.csi.aws.com"),
        ("no-runtime-class", 'RuntimeClass "nvidia" not found'),
    ],
)
def test_what_eks_would_not_run(eks, name, expected):
    assert expected in eks.why(name)


def test_the_user_s_pods_come_first_and_the_cluster_s_own_count(eks):
    own = [each["group"] == "Your manifests" for each in eks.report["pods"]]
    assert own == sorted(own, reverse=True)
    assert eks.pools("coredns") == ["system", "system"]


@pytest.fixture(scope="module")
def k3s(data_mirror, tmp_path_factory):
    """With an add-on from outside the package, a chart in a folder and a shared volume."""
    project = tmp_path_factory.mktemp("k3s")
    stack = yaml.safe_load((CASES / "k3s-stack.yaml").read_text())
    stack["config"] |= {
        "gpuyard:addons": ["own_addons:Gate"],
        "gpuyard:volumes": {"datasets": {"nfs": {"server": "192.168.1.20", "path": "/a"}, "mountPath": "/a"}},
        "gpuyard:charts": {"app": {"chart": "./app", "namespace": "default"}},
    }
    (project / "app/templates").mkdir(parents=True)
    (project / "app/Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    chart = [
        obj("v1", "Pod", f"app-{name}", spec=spec(volumes=mounting(name))) for name in ("datasets", "wide")
    ]
    written(project / "app/templates/all.yaml", [*chart, claim("wide", "ReadWriteMany")])
    (project / "Pulumi.dev.yaml").write_text(yaml.safe_dump(stack))
    (project / "own_addons.py").write_text(OWN_ADDON)
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"kind": "Flock", "plural": "flocks"}
    crd = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}
    twice = spec()
    twice["containers"][0] |= {"env": [{"name": "A"}] * 2, "envFrom": [{"secretRef": {"name": "token"}}]}
    objects = [
        obj("example.com/v1", "Flock", "flock"),
        obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "flocks.example.com", spec=crd),
        obj("v1", "Pod", "by-hostname", spec=spec({GPU_RESOURCE: 1}, nodeName="gpu-a")),
        obj("v1", "Pod", "too-wide", spec=spec({GPU_RESOURCE: 5}, nodeName="gpu-a")),
        obj("v1", "Pod", "cpu-runtime", spec=spec(runtimeClassName="nvidia")),
        obj("v1", "Pod", "env-twice", spec=twice),
        job("admitted", spec(), {"labels": {"queue": "open"}}, suspend=True),
        job("waiting", spec(), {"labels": {"queue": "full"}}),
        job("paused", spec({"cpu": 999}), suspend=True),
        job("limited", spec({GPU_RESOURCE: 1}), {"namespace": "limited"}, parallelism=2),
        job("local", spec(volumes=mounting("data"), tolerations=[{"operator": "Exists"}]), parallelism=3),
        claim("data"),
        job("sharing", spec({GPU_RESOURCE: 1}, volumes=mounting("datasets"))),
        job("either", spec({GPU_RESOURCE: 2})),
    ]
    own = written(project / "own.yaml", objects)
    before = contents(project)
    found = rehearse(project / "Pulumi.dev.yaml", "--mirror", data_mirror, *cases("k3s"), *own)
    assert contents(project) == before
    return found


def test_k3s_has_its_runtime_class_and_its_hosts_their_names(k3s):
    assert k3s.pods("k3s-runtime-class")[0]["node"]
    assert k3s.pods("by-hostname")[0]["node"] == "gpu-a"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("two-slices", "one time slice at most"),
        ("too-wide", "the largest node that it may use has 4"),
        ("cpu-runtime", "pool control have no such runtime"),
        ("limited-1", "exceeded quota"),
        ("app-wide", "StorageClass local-path cannot be ReadWriteMany"),
        ("waiting", "The queue is full."),
    ],
)
def test_what_k3s_would_not_run(k3s, name, expected):
    assert expected in k3s.why(name)


def test_a_pod_that_only_some_of_its_pools_would_refuse_is_warned_of(k3s):
    (warning,) = [each for each in k3s.report["warnings"] if "may choose a node that refuses" in each]
    assert warning.startswith("Job default/either")


def test_pods_that_share_a_local_volume_share_its_node(k3s):
    first, *others = (each["node"] for each in k3s.pods("local-") if each["namespace"] == "default")
    assert first
    assert others == [first, first]


def test_a_shared_volume_serves_the_user_s_chart_and_a_job_on_another_node(k3s):
    assert k3s.pools("app-datasets") == ["control"]
    assert k3s.pools("sharing") in (["l4"], ["shared"])


def test_what_kubectl_accepts_is_accepted_and_a_missing_secret_is_named(k3s):
    assert k3s.pools("env-twice") == ["control"]
    assert (
        "Pod default/env-twice: It starts only once its namespace has Secret token." in k3s.report["warnings"]
    )


def test_a_suspended_job_has_no_pod(k3s):
    assert k3s.pods("paused") == []
    assert "Job paused" in k3s.report["withoutPods"]


def test_an_outside_add_on_s_footprint_counts(k3s):
    assert k3s.pools("keeper") == k3s.pools("admitted") == ["control"]
    assert k3s.pools("flock") == ["control", "control"]
    assert k3s.pods("limited-0")[0]["node"]
    assert "Job default/admitted: The queue is open." in k3s.report["admissions"]
    assert "No gate opened." in k3s.report["notes"]


@pytest.mark.upstream
def test_kubeflow_s_runtimes_and_quotas_on_the_full_charts():
    found = rehearse(
        CASES / "kubeflow-stack.yaml", "--mirror", kubeflow.upstream_mirror(), *cases("kubeflow")
    )
    assert found.pools("aa-before-its-runtime") == ["system"]
    assert "exceeded quota" in found.why("over-quota")
    assert any("memory-only" in each and "get no GPU" in each for each in found.report["warnings"])
    assert [each["name"] for each in found.report["pods"] if not each["node"]] == ["over-quota-0"]
