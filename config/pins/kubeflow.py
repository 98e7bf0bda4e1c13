"""The Kubeflow release, and the facts about it that are needed before it is downloaded."""

from dataclasses import dataclass

from ..demand import Demand
from .charts import Chart


@dataclass(frozen=True)
class Source:
    """Some folders of a GitHub repository, at one commit."""

    repository: str
    commit: str
    folders: tuple[str, ...]
    # Of the files in those folders, as `sources.digest` computes it. GitHub's archives are not byte-stable.
    digest: str

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]

    @property
    def archive(self) -> str:
        return f"{self.name}-{self.commit[:12]}.tar.gz"

    @property
    def url(self) -> str:
        return f"https://github.com/{self.repository}/archive/{self.commit}.tar.gz"


# renovate: datasource=github-releases depName=kubeflow/community-distribution
RELEASE = "26.03.1"
# The same, as SemVer allows it.
CHART_VERSION = ".".join(str(int(part)) for part in RELEASE.split("."))
# Stands for all of the generated charts, wherever charts are listed as missing or left out.
KUBEFLOW = Chart("kubeflow", "https://github.com/kubeflow/community-distribution", RELEASE)
OLDEST_KUBERNETES = "1.35"

DISTRIBUTION = Source(
    "kubeflow/community-distribution",
    "f09f3eeaa25cc852665f460497a42b7fc68639ac",
    (
        "applications/dashboard",
        "applications/katib",
        "applications/notebooks-v1",
        "applications/pipeline",
        "applications/trainer",
        "common",
    ),
    "9a0f891aa69cd424303e50bafb2b732f8b3d5747fc21810639fe0aa285b19ef8",
)
# The release names these two by their tags, and kustomize would fetch them unverified on every build.
ARGO_TAG, JOBSET_TAG = "v3.7.3", "v0.11.0"
ARGO = Source(
    "argoproj/argo-workflows",
    "bded09fe4abd37cb98d7fc81b4c14a6f5034e9ab",
    (
        "manifests/base/crds/minimal",
        "manifests/base/workflow-controller",
        "manifests/cluster-install-no-crds/workflow-controller-rbac",
    ),
    "dba25dd6c047ee6223c2f04ca60a87ccfc15eaa7741be704daace128c696016f",
)
JOBSET = Source(
    "kubernetes-sigs/jobset",
    "f7035a420bb6ebfe7f05494ce2fdff12ade319bf",
    ("config",),
    "e42257792470074c99fd75cad476a9ad46827d3eaf53345331436c146f154d56",
)

_NOTEBOOK = "ghcr.io/kubeflow/kubeflow/notebook-servers/jupyter-{}:v1.11.0"
GPU_NOTEBOOKS = tuple(map(_NOTEBOOK.format, ("pytorch-cuda-full", "tensorflow-cuda-full")))
CPU_NOTEBOOKS = tuple(map(_NOTEBOOK.format, ("scipy", "pytorch-full", "tensorflow-full")))
# The CUDA major of the first GPU image, the driver that brings it, and the last image before it.
NOTEBOOK_CUDA, NOTEBOOK_DRIVER = 13, 580
CUDA_12_NOTEBOOK = "ghcr.io/kubeflow/kubeflow/notebook-servers/jupyter-pytorch-cuda-full:v1.10.0"
TORCH_IMAGE = "pytorch/pytorch:2.10.0-cuda12.8-cudnn9-runtime"


# What each component's pods request, Istio's sidecars included. `dashboard` includes Istio and the login.
DEMANDS = {
    "dashboard": Demand(10, 720, 2356),
    "notebooks": Demand(6, 90, 496),
    "pipelines": Demand(15, 862, 3734),
    "katib": Demand(4, 10, 40),
    "trainer": Demand(2, 520, 208),
}
