"""Free a shared claim before it is deleted. Kubernetes holds it for any pod, even a finished one."""

import pulumi
from pulumi import dynamic

from ....config.problems import Failure
from ...dynamic import Props, Step
from ...kube import Kube, is_finished, wait_for

# For the pods of what was deleted just before, such as Ray, to be told.
LEAVE_SECONDS = 90


class ClaimUsersStep(Step):
    inputs = ("kubeconfig", "namespace", "claim")

    def remove(self, state: Props) -> None:

        kube, pods = Kube(state["kubeconfig"]), f"/api/v1/namespaces/{state['namespace']}/pods"

        def users(*, finished: bool) -> list[str]:
            return [
                pod["metadata"]["name"]
                for pod in kube.items(pods)
                if is_finished(pod) == finished and "deletionTimestamp" not in pod["metadata"]
                for volume in pod["spec"].get("volumes", [])
                if volume.get("persistentVolumeClaim", {}).get("claimName") == state["claim"]
            ]

        if not wait_for(lambda: not users(finished=False), LEAVE_SECONDS, 2):
            raise Failure(
                f"Volume {state['claim']} is still mounted in {state['namespace']}, by "
                f"{', '.join(users(finished=False)[:10])}. Stop those notebooks and jobs, and run this again."
            )
        for name in users(finished=True):
            kube.delete(f"{pods}/{name}")


class ClaimUsers(dynamic.Resource, module="gpuyard", name="ClaimUsers"):
    def __init__(
        self,
        name: str,
        kubeconfig: pulumi.Input[str],
        namespace: str,
        claim: str,
        opts: pulumi.ResourceOptions,
    ) -> None:
        props = {"kubeconfig": pulumi.Output.secret(kubeconfig), "namespace": namespace, "claim": claim}
        super().__init__(ClaimUsersStep(), name, props, opts)
