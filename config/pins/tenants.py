"""What tenants run, besides their charts."""

# The images of vCluster's own Kubernetes builds, as the pinned chart's release lists them.
KUBERNETES_TAGS = {"1.34": "v1.34.0", "1.35": "v1.35.0", "1.36": "v1.36.0"}
# What that release starts inside a tenant: its DNS, and an init container for pods that have a subdomain.
COREDNS_IMAGES = {
    "1.34": "docker.io/coredns/coredns:1.12.1",
    "1.35": "docker.io/coredns/coredns:1.14.1",
    "1.36": "docker.io/coredns/coredns:1.14.2",
}
HOSTS_FILE_IMAGE = "mirror.gcr.io/library/alpine:3.20"
OPEN_SOURCE_IMAGE = "loft-sh/vcluster-oss"

# These three move together with the cluster-api-operator chart, which is built against this Cluster API.
# The provider speaks contract v1beta1, which Cluster API plans to drop in v1.16.
# renovate: datasource=github-releases depName=kubernetes-sigs/cluster-api
CLUSTER_API = "v1.12.10"
# renovate: datasource=github-releases depName=loft-sh/cluster-api-provider-vcluster
VCLUSTER_PROVIDER = "v0.2.2"
# The provider's manifest names an image under gcr.io/kubebuilder, which is gone.
# renovate: datasource=docker depName=quay.io/brancz/kube-rbac-proxy
PROVIDER_SIDECAR = "quay.io/brancz/kube-rbac-proxy:v0.18.2"
