"""Programs that gpuyard runs on the user's machine, and the conda-forge packages that have them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    programs: tuple[str, ...]
    # A copy on PATH is used when its version is at least `oldest` and below `too_new`.
    oldest: tuple[int, int]
    too_new: tuple[int, int] = (99, 0)
    version_args: tuple[str, ...] = ("--version",)
    # Packages of the same version that must sit beside it.
    companions: tuple[str, ...] = ()


PULUMI = Package(
    "pulumi-core",
    "3.125.0",
    ("pulumi", "pulumi-language-python", "pulumi-resource-pulumi-python"),
    oldest=(3, 125),
    too_new=(4, 0),
    version_args=("version",),
    companions=("pulumi-sdk-python",),
)
KUBERNETES_SERVER = Package(
    "kubernetes-server",
    "1.34.3",
    ("kube-apiserver", "kube-scheduler", "kube-controller-manager"),
    oldest=(1, 34),
    too_new=(1, 37),
)
KUBECTL = Package("kubernetes-client", "1.34.3", ("kubectl",), (1, 33), version_args=("version", "--client"))
ETCD = Package("etcd", "3.4.16", ("etcd",), oldest=(3, 4))
HELM = Package("kubernetes-helm", "4.2.0", ("helm",), oldest=(3, 14), version_args=("version", "--short"))
# Renders must be the same on every machine, so only this minor will do.
KUSTOMIZE = Package("kustomize", "5.8.1", ("kustomize",), (5, 8), too_new=(5, 9), version_args=("version",))
SKOPEO = Package("skopeo", "1.22.0", ("skopeo",), oldest=(1, 9))
GO = Package("go-nocgo", "1.26.3", ("go",), oldest=(1, 25), version_args=("version",))

# Not on conda-forge: the release that cli/plugins/kubernetes/go.mod builds.
KUBERNETES_PROVIDER = Package("kubernetes", "4.25.0", ("pulumi-resource-kubernetes",), oldest=(4, 25))
