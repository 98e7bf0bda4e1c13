"""Helm charts."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Chart:
    name: str
    # A chart repository, or the OCI path or the folder that holds the chart.
    repository: str
    version: str

    @property
    def is_folder(self) -> bool:
        return "://" not in self.repository

    def at(self, version: str | None) -> "Chart":
        """The same chart at a user's version, with the leading `v` that its publisher uses."""
        if version is None:
            return self
        prefix = "v" if self.version.startswith("v") else ""
        return replace(self, version=prefix + version.removeprefix("v"))

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


CERT_MANAGER = Chart("cert-manager", "oci://quay.io/jetstack/charts", "v1.21.1")
CLUSTER_API_OPERATOR = Chart(
    "cluster-api-operator", "https://kubernetes-sigs.github.io/cluster-api-operator", "0.28.0"
)
CLUSTER_AUTOSCALER = Chart("cluster-autoscaler", "https://kubernetes.github.io/autoscaler", "9.59.0")
DCGM_EXPORTER = Chart("dcgm-exporter", "https://nvidia.github.io/dcgm-exporter/helm-charts", "4.8.2")
DEVICE_PLUGIN = Chart("nvidia-device-plugin", "https://nvidia.github.io/k8s-device-plugin", "0.20.0")
EFS_DRIVER = Chart("aws-efs-csi-driver", "https://kubernetes-sigs.github.io/aws-efs-csi-driver", "4.4.1")
EFA_PLUGIN = Chart("aws-efa-k8s-device-plugin", "https://aws.github.io/eks-charts", "v0.5.30")
FLANNEL = Chart("flannel", "https://flannel-io.github.io/flannel", "v0.28.9")
GPU_OPERATOR = Chart("gpu-operator", "https://helm.ngc.nvidia.com/nvidia", "v26.7.0")
HEADLAMP = Chart("headlamp", "https://kubernetes-sigs.github.io/headlamp", "0.45.0")
KUBERAY_OPERATOR = Chart("kuberay-operator", "https://ray-project.github.io/kuberay-helm", "1.7.0")
# 0.20 needs a newer Trainer than Kubeflow has.
KUEUE = Chart("kueue", "oci://registry.k8s.io/kueue/charts", "0.19.2")
LOCAL_PATH = Chart("local-path-provisioner", "oci://ghcr.io/rancher/local-path-provisioner/charts", "0.0.37")
METRICS_SERVER = Chart("metrics-server", "https://kubernetes-sigs.github.io/metrics-server", "3.13.1")
NFS_DRIVER = Chart("csi-driver-nfs", "https://kubernetes-csi.github.io/csi-driver-nfs", "4.13.4")
PROMETHEUS_STACK = Chart("kube-prometheus-stack", "oci://ghcr.io/prometheus-community/charts", "88.5.3")
S3_DRIVER = Chart(
    "aws-mountpoint-s3-csi-driver", "https://awslabs.github.io/mountpoint-s3-csi-driver", "2.7.0"
)
VCLUSTER = Chart("vcluster", "https://charts.loft.sh", "0.36.1")

ALL = tuple(value for value in globals().values() if isinstance(value, Chart))
