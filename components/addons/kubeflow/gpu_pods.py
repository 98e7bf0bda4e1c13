"""What users' GPU pods need besides a resource limit: Trainer's runtimes, and the runtime class."""

import json
from collections.abc import Callable, Iterator, Sequence

from ....config.efa import efa_limits, has_efa
from ....config.pins.aws import EFA_TORCH_IMAGE
from ....config.pins.kubeflow import TORCH_IMAGE
from ....config.pools import GPU_RESOURCE, Pool, on_pools, tolerations
from ...kube import Object, manifest
from ..ray.access import PROFILE_LABEL
from .chart import KEEP

ANY_POOL = "gpu"
POLICY = "gpuyard-gpu-runtime-class"
# The first minor that serves MutatingAdmissionPolicy without a feature gate.
POLICIES_SINCE = "1.36"


def torch_runtimes(
    gpu_pools: Sequence[Pool], runtime_class: str | None, image: Callable[[str], str] = str
) -> Iterator[Object]:
    """`torch-<pool>` for each pool, and `torch-gpu` for any whose GPUs are a plain `nvidia.com/gpu`."""
    plain = [pool for pool in gpu_pools if pool.gpu and not pool.gpu.is_mixed]
    choices = {pool.name: [pool] for pool in gpu_pools} | ({ANY_POOL: plain} if plain else {})
    for name, pools in choices.items():
        labels = {"sidecar.istio.io/inject": "false"}
        pod = _pod(pools, runtime_class, image(TORCH_IMAGE))
        if name != ANY_POOL and has_efa(pools[0]):
            pod["containers"][0] |= _with_efa(pools[0], image)
        job = {
            "metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}},
            "spec": {"template": {"metadata": {"labels": labels}, "spec": pod}},
        }
        yield manifest(
            "trainer.kubeflow.org/v1alpha1",
            "ClusterTrainingRuntime",
            f"torch-{name}",
            metadata={"labels": {"trainer.kubeflow.org/framework": "torch"}, "annotations": KEEP},
            spec={
                "mlPolicy": {"numNodes": 1, "torch": {}},
                "template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}},
            },
        )


def _with_efa(pool: Pool, image: Callable[[str], str]) -> Object:
    """A container that takes a whole node, since the node's adapters serve one pod."""
    limits = {GPU_RESOURCE: str(pool.gpu.count if pool.gpu else 0), **efa_limits(pool)}
    # Kubernetes gives hugepages only with memory or CPUs.
    return {"image": image(EFA_TORCH_IMAGE), "resources": {"requests": {"memory": "1Gi"}, "limits": limits}}


def _pod(pools: Sequence[Pool], runtime_class: str | None, image: str) -> Object:
    container = {
        "name": "node",
        "image": image,
        "resources": {"limits": {pools[0].gpu.resource if pools[0].gpu else GPU_RESOURCE: "1"}},
        "volumeMounts": [{"name": "shared-mem", "mountPath": "/dev/shm"}],
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": "shared-mem", "emptyDir": {"medium": "Memory"}}],
        "affinity": {"nodeAffinity": on_pools(pools)},
        "tolerations": tolerations(pools),
        "runtimeClassName": runtime_class,
    }
    return {key: value for key, value in spec.items() if value}


def runtime_class_policy(runtime_class: str) -> Iterator[Object]:
    """A policy that gives GPU pods the RuntimeClass. No notebook form, PodDefault or step can name one."""
    api = "admissionregistration.k8s.io/v1"
    asks = f"has(c.resources) && has(c.resources.limits) && '{GPU_RESOURCE}' in c.resources.limits"
    patch = f'[JSONPatch{{op: "add", path: "/spec/runtimeClassName", value: {json.dumps(runtime_class)}}}]'
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    spec = {
        "matchConstraints": {"namespaceSelector": {"matchLabels": PROFILE_LABEL}, "resourceRules": [pods]},
        "matchConditions": [
            {"name": "names-no-class", "expression": "!has(object.spec.runtimeClassName)"},
            {"name": "asks-for-a-gpu", "expression": f"dyn(object.spec.containers).exists(c, {asks})"},
        ],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
        "failurePolicy": "Fail",
        "reinvocationPolicy": "Never",
    }
    yield manifest(api, "MutatingAdmissionPolicy", POLICY, spec=spec)
    yield manifest(api, "MutatingAdmissionPolicyBinding", POLICY, spec={"policyName": POLICY})
