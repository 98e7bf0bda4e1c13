"""Kueue's Helm values, and the flavors, queues and priorities that follow from the teams' shares."""

from collections.abc import Callable, Mapping

import yaml

from ....config import Stack
from ....config.addons.teams import TeamSettings, lendable, namespace_of, queued_pools
from ....config.pools import MODEL_LABEL, Pool, gpu_resources, is_gpu_resource
from ...helm.releases import Values
from ...kube import Object

NAMESPACE = "kueue-system"
API_VERSION = "kueue.x-k8s.io/v1beta2"
API = f"/apis/{API_VERSION}"
COHORT = "gpuyard"
# A queue needs a flavor even where no team has a share. No pool can have this name.
NO_POOL = "no.pool"
# The flavor under which pods are counted, with a quota that no cluster reaches.
ANY_NODE, ALL_PODS = "any.node", "1M"
# Kueue sends every workload without a queue label to the LocalQueue of this name.
LOCAL_QUEUE = "default"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
# With this annotation, a RayCluster may scale, and each step up is admitted anew.
ELASTIC = "kueue.x-k8s.io/elastic-job"
TEAM_LABEL = "gpuyard.io/team"
# Kueue's webhooks see only the namespaces with this label, so no other release depends on them.
QUEUED_LABEL = "gpuyard.io/queued"
QUEUED = {"matchLabels": {QUEUED_LABEL: "true"}}
# A workload that names none has the priority 0.
PRIORITIES = {"low": -100, "normal": 0, "high": 100}
# Of labels, of taints and of tolerations.
MOST_IN_A_FLAVOR = 8
# The pods of Deployments and StatefulSets, and so notebooks, are queued one by one. With its own
# integration, a StatefulSet could no longer be edited or scaled.
FRAMEWORKS = (
    "batch/job",
    "jobset.x-k8s.io/jobset",
    "pod",
    "ray.io/raycluster",
    "ray.io/rayjob",
    "ray.io/rayservice",
    "trainer.kubeflow.org/trainjob",
)


def kueue_values(stack: Stack, *, monitored: bool) -> Values:
    """The configuration is one string, which replaces the chart's, so the chart's ports are repeated."""
    configuration = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "health": {"healthProbeBindAddress": ":8081"},
        "metrics": {"bindAddress": ":8443", "enableClusterQueueResources": True},
        "webhook": {"port": 9443},
        "leaderElection": {"leaderElect": True, "resourceName": "c1f6bfd2.kueue.x-k8s.io"},
        "controller": {
            "groupKindConcurrency": {"Job.batch": 5, "Pod": 5, "Workload.kueue.x-k8s.io": 10},
        },
        "integrations": {"frameworks": list(FRAMEWORKS)},
        "managedJobsNamespaceSelector": QUEUED,
        "manageJobsWithoutQueueName": True,
        # Only GPUs are shared out. By default a request for anything else, such as EFA, would wait for ever.
        "resources": {"quotaCheckStrategy": "IgnoreUndeclared"},
        "waitForPodsReady": {
            "timeout": f"{stack.kueue.start_minutes}m",
            # One pod that turns unready later must not end the whole job.
            "recoveryTimeout": "0s",
            # Otherwise every pod of every team would wait for another's node or image.
            "blockAdmission": False,
        },
        "objectRetentionPolicies": {"workloads": {"afterFinished": "24h"}},
    }
    return {
        "managerConfig": {"controllerManagerConfigYaml": yaml.safe_dump(configuration)},
        "controllerManager": {"manager": {"priorityClassName": "system-cluster-critical"}},
        "enablePrometheus": monitored,
    }


def flavor_specs(stack: Stack) -> dict[str, Object]:
    """By the pool's name. Nodes that someone else makes are sure to have only the labels of the selector."""
    of_pools = {
        pool.name: _flavor(pool, pool.labels if stack.cluster.makes_nodes else {})
        for pool in queued_pools(stack)
    }
    return (of_pools or {NO_POOL: {}}) | {ANY_NODE: {}}


def _flavor(pool: Pool, labels: Mapping[str, str]) -> Object:
    """Admission adds the labels and tolerations to a job's pods. A job must tolerate other taints itself.

    Kueue ignores a job's selector for a label that the flavor lacks, so it has all that fit.
    """
    keys = sorted(
        (key for key in labels if not key.startswith("nvidia.com/")), key=lambda k: (k != MODEL_LABEL, k)
    )
    chosen = {**pool.selector, **{key: labels[key] for key in keys}}
    spec = {
        "nodeLabels": dict(list(chosen.items())[:MOST_IN_A_FLAVOR]),
        "nodeTaints": [
            {"key": taint.key, "value": taint.value, "effect": taint.effect}
            for taint in pool.taints
            if not is_gpu_resource(taint.key)
        ][:MOST_IN_A_FLAVOR],
        "tolerations": [each for each in pool.tolerations if is_gpu_resource(each["key"])],
    }
    return {key: value for key, value in spec.items() if value}


def cohort_spec(stack: Stack) -> Object:
    return {"resourceGroups": [_gpus(stack, lambda pool: lendable(stack, pool))]}


def cluster_queue_spec(stack: Stack, name: str, team: TeamSettings) -> Object:
    """A team's queue. It counts pods too, or Kueue 0.19 never admits a part with no GPU, like Ray's head."""
    pods = {"name": ANY_NODE, "resources": [{"name": "pods", "nominalQuota": ALL_PODS}]}
    return {
        "cohortName": COHORT,
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace_of(name)}},
        "preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"},
        # Its own share of any pool comes before borrowing, which can be taken back.
        "flavorFungibility": {"whenCanBorrow": "TryNextFlavor", "whenCanPreempt": "TryNextFlavor"},
        "resourceGroups": [_gpus(stack, team.share), {"coveredResources": ["pods"], "flavors": [pods]}],
    }


def _gpus(stack: Stack, amounts: Callable[[Pool], Mapping[str, int]]) -> Object:
    """The GPUs' resource group. Kueue wants every resource under every flavor, and lends only those listed.

    A GPU resource that no queued pool has is listed too: Kueue would otherwise let pods take it freely.
    """
    resources = gpu_resources(stack.layout)
    flavors = {pool.name: amounts(pool) for pool in queued_pools(stack)} or {NO_POOL: {}}
    return {
        "coveredResources": resources,
        "flavors": [
            {
                "name": flavor,
                "resources": [{"name": name, "nominalQuota": str(held.get(name, 0))} for name in resources],
            }
            for flavor, held in flavors.items()
        ],
    }
