"""What the `eks` target puts in its cluster, and clears out of it, on a sandbox."""

import threading

import pytest
import yaml

from gpuyard.components.clusters.eks.sweep import SweepStep, sweep
from gpuyard.components.kube import wait_for
from support.clusters import make_namespace, pool_of
from support.paths import full_mirror
from support.stand_ins.aws_account import eks, gpu_pool

pytestmark = pytest.mark.engine

PROGRAM = """
import pulumi
from gpuyard.components.helm.charts import ChartSource
from gpuyard.components.addons.efa import EfaPlugin, efa_plugin_values
from gpuyard.components.clusters.eks import addons, autoscaler
from gpuyard.components.clusters.eks.sweep import Sweep
from gpuyard.components.clusters.sandbox import Sandbox
from gpuyard.components.program import configured_stack
from gpuyard.components.helm.releases import helm_release

stack = configured_stack()
charts = ChartSource(stack.mirror)
cluster = Sandbox("main", stack, charts, pulumi.ResourceOptions()).cluster
sweep = Sweep("main", cluster.kubeconfig, pulumi.ResourceOptions(depends_on=list(cluster.ready)))
opts = pulumi.ResourceOptions(provider=cluster.provider, depends_on=[sweep])
addons.storage_class("main", opts)
helm_release(
    "autoscaler",
    charts.locate(*autoscaler.Autoscaler.charts(stack)),
    name=autoscaler.NAME,
    namespace=autoscaler.NAMESPACE,
    values=autoscaler.autoscaler_values(stack, "lab", "us-east-1"),
    opts=opts,
)
helm_release(
    "efa",
    charts.locate(EfaPlugin.chart),
    name="efa",
    namespace="kube-system",
    values=efa_plugin_values(stack.layout),
    opts=opts,
)
pulumi.export("kubeconfig", cluster.kubeconfig)
"""


@pytest.mark.upstream
def test_the_full_charts_of_the_autoscaler_and_the_efa_plugin_install(new_project):
    mirror = full_mirror("cluster-autoscaler-*.tgz", "aws-efa-k8s-device-plugin-*.tgz")
    project = new_project(program=PROGRAM)
    pools = {"spot": gpu_pool(capacity="spot"), "h100": gpu_pool("p5.48xlarge", efa=True, min=1)}
    project.configure(eks(pools) | {"mirror": str(mirror)}).up()
    kube = project.kube()
    deployment = kube.get("/apis/apps/v1/namespaces/kube-system/deployments/cluster-autoscaler")
    pod = deployment["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert deployment["status"]["readyReplicas"] == 1 and pod["serviceAccountName"] == "cluster-autoscaler"
    assert (
        container["image"].endswith(":v1.36.1")
        and {"name": "AWS_REGION", "value": "us-east-1"} in container["env"]
    )
    assert {
        "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/lab",
        "--expander=priority,least-waste",
        "--scale-down-gpu-utilization-threshold=0.00001",
        "--skip-nodes-with-local-storage=false",
    } <= set(container["command"])
    priorities = kube.get("/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-priority-expander")
    assert yaml.safe_load(priorities["data"]["priorities"]) == {
        1: [".*"],
        10: ["^eks-h100_", "^eks-system_"],
        20: ["^eks-spot_"],
    }
    assert (
        kube.get("/apis/storage.k8s.io/v1/storageclasses/gp3")["volumeBindingMode"] == "WaitForFirstConsumer"
    )
    (plugin,) = kube.items(
        "/api/v1/namespaces/kube-system/pods", labelSelector="name=efa-aws-efa-k8s-device-plugin"
    )
    assert pool_of(kube, plugin) == "h100"
    assert project.changes() == []
    assert kube.create("/api/v1/persistentvolumes", volume("kept", "Retain"))
    assert "vol-kept" in project.destroy().output


def volume(name, policy):
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "persistentVolumeReclaimPolicy": policy,
        "claimRef": {"namespace": "gone", "name": name, "uid": "0"},
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": f"vol-{name}"},
    }
    return {
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "ebs.csi.aws.com"}},
        "spec": spec,
    }


def test_the_sweep_removes_load_balancers_waits_for_volumes_and_keeps_data(plane):
    kube, volumes = plane.kube(), "/api/v1/persistentvolumes"
    make_namespace(kube, "web")
    for kind in ("LoadBalancer", "ClusterIP"):
        service = {"metadata": {"name": kind.lower()}, "spec": {"type": kind, "ports": [{"port": 80}]}}
        kube.create("/api/v1/namespaces/web/services", service)
    for name, policy in (("kept", "Retain"), ("going", "Delete")):
        kube.create(volumes, volume(name, policy))
    assert wait_for(lambda: all(each["status"]["phase"] == "Released" for each in kube.items(volumes)), 90)

    # In place of the CSI driver, which takes a while to delete a released volume.
    threading.Timer(2, kube.delete, [f"{volumes}/going"]).start()
    assert sweep(plane.kubeconfig_path.read_text(), 120) == ["vol-kept"]
    assert [each["metadata"]["name"] for each in kube.items("/api/v1/namespaces/web/services")] == [
        "clusterip"
    ]


def test_a_cluster_out_of_reach_can_still_be_destroyed(capsys):
    SweepStep().remove({"kubeconfig": "{}"})
    assert "may stay in AWS" in capsys.readouterr().err
