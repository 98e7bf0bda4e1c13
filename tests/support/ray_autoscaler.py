"""Run in Ray's environment: Ray's own autoscaler reads a RayCluster, plans for some demands, and patches it.

It reads a request as JSON and prints the answer. It starts no Ray, and calls only the given API server.
"""

import json
import sys

from ray.autoscaler._private.kuberay import node_provider
from ray.autoscaler._private.kuberay.autoscaling_config import AutoscalingConfigProducer
from ray.autoscaler.v2.instance_manager.cloud_providers.kuberay.cloud_provider import KubeRayProvider
from ray.autoscaler.v2.instance_manager.config import KubeRayConfigReader
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ray.core.generated.autoscaler_pb2 import GangResourceRequest

request = json.load(sys.stdin)
# In a pod, these two are files of its service account.
node_provider.load_k8s_secrets = lambda: ({"Authorization": f"Bearer {request['token']}"}, request["ca"])
config = KubeRayConfigReader(AutoscalingConfigProducer("ray", "ray")).get_cached_autoscaling_config()


def plan(bundles):
    gang = GangResourceRequest(requests=[ResourceRequestUtil.make(bundle) for bundle in bundles])
    reply = ResourceDemandScheduler().schedule(
        SchedulingRequest(
            disable_launch_config_check=True,
            node_type_configs=config.get_node_type_configs(),
            max_num_nodes=config.get_max_num_nodes(),
            gang_resource_requests=[gang],
        )
    )
    return {launch.instance_type: launch.count for launch in reply.to_launch}


provider = KubeRayProvider("ray", config.get_provider_config())
if "launch" in request:
    provider.launch(request["launch"], "up")
if "terminate" in request:
    provider.terminate(request["terminate"], "down")
answer = {
    "groups": {name: group.resources for name, group in config.get_node_type_configs().items()},
    "idleSeconds": config.get_idle_timeout_s(),
    "plans": {name: plan(bundles) for name, bundles in request.get("demands", {}).items()},
    "errors": [str(error) for error in provider.poll_errors()],
}
print(json.dumps(answer))
