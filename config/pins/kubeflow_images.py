"""The images of the pinned Kubeflow, by layer, spelt as its manifests do, with those that it starts later."""

from .kubeflow import CPU_NOTEBOOKS, GPU_NOTEBOOKS, TORCH_IMAGE

# Registries that the release names and that no longer serve, with their successors.
MOVED_REGISTRIES = {"registry.istio.io/release": "docker.io/istio"}


def _images(pattern: str, names: str) -> tuple[str, ...]:
    return tuple(map(pattern.format, names.split()))


ISTIO_PROXY = "docker.io/istio/proxyv2:1.30.1"

BY_LAYER = {
    "istio": (ISTIO_PROXY, *_images("docker.io/istio/{}:1.30.1", "install-cni pilot")),
    "dex": ("ghcr.io/dexidp/dex:v2.45.1",),
    "oauth2-proxy": ("quay.io/oauth2-proxy/oauth2-proxy:v7.15.2",),
    "dashboard": _images(
        "ghcr.io/kubeflow/dashboard/{}:v2.0.0",
        "access-management dashboard poddefaults-webhook profile-controller",
    ),
    "notebooks": (
        *_images(
            "ghcr.io/kubeflow/notebooks/{}:v1.11.0",
            "jupyter-web-app notebook-controller pvcviewer-controller tensorboard-controller "
            "tensorboards-web-app volumes-web-app",
        ),
        *_images("quay.io/brancz/kube-rbac-proxy:{}", "v0.8.0 v0.13.1"),
        *GPU_NOTEBOOKS,
        *CPU_NOTEBOOKS,
        *_images(
            "ghcr.io/kubeflow/kubeflow/notebook-servers/{}:v1.11.0", "codeserver-python rstudio-tidyverse"
        ),
        "filebrowser/filebrowser:v2.32.0",
        "tensorflow/tensorflow:2.5.1",
    ),
    "pipelines": (
        *_images(
            "ghcr.io/kubeflow/kfp-{}:2.16.1",
            "api-server cache-server driver frontend launcher metadata-envoy metadata-writer "
            "persistence-agent scheduled-workflow-controller viewer-crd-controller visualization-server",
        ),
        *_images("quay.io/argoproj/{}:v3.7.3", "argoexec workflow-controller"),
        "chrislusf/seaweedfs:4.00",
        "docker.io/alpine/k8s:1.32.3",
        "gcr.io/tfx-oss-public/ml_metadata_store_server:1.14.0",
        "ghcr.io/containerd/busybox",
        "ghcr.io/metacontroller/metacontroller:v4.11.22",
        "mysql:8.4",
    ),
    "katib": (
        *_images(
            "ghcr.io/kubeflow/katib/{}:v0.19.0",
            "katib-controller katib-db-manager katib-ui earlystopping-medianstop file-metrics-collector "
            "tfevent-metrics-collector enas-cnn-cifar10-cpu pytorch-mnist-cpu",
        ),
        *_images(
            "ghcr.io/kubeflow/katib/suggestion-{}:v0.19.0",
            "darts enas goptuna hyperband hyperopt optuna pbt skopt",
        ),
        "mysql:8.0",
    ),
    "trainer": (
        "ghcr.io/kubeflow/trainer/trainer-controller-manager:v2.2.0",
        "registry.k8s.io/jobset/jobset:v0.11.0",
    ),
    "trainer-runtimes": (
        *_images(
            "ghcr.io/kubeflow/trainer/{}:v2.2.0",
            "dataset-initializer model-initializer deepspeed-runtime mlx-runtime "
            "torchtune-trainer xgboost-runtime",
        ),
        "nvcr.io/nvidia/jax:25.10-py3",
        TORCH_IMAGE,
    ),
}
