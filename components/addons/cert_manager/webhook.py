"""The wait for cert-manager's webhook. Its pod is Ready some seconds before the API server trusts it."""

import pulumi
from pulumi import dynamic

from ....config.problems import Failure
from ...dynamic import Props, Step

WAIT_SECONDS = 300
# The webhook fails closed, so the API server takes this only once the webhook has passed it.
ISSUER = {
    "apiVersion": "cert-manager.io/v1",
    "kind": "Issuer",
    "metadata": {"generateName": "gpuyard-check-"},
    "spec": {"selfSigned": {}},
}


class CertManagerWebhookStep(Step):
    """It stores nothing in the cluster."""

    inputs = ("kubeconfig",)

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        from ...kube import Kube, KubeError, wait_for

        kube, namespace, errors = Kube(inputs["kubeconfig"]), inputs["namespace"], []

        def accepted() -> bool:
            try:
                kube.create(f"/apis/cert-manager.io/v1/namespaces/{namespace}/issuers", ISSUER, dryRun="All")
            except KubeError as error:
                errors.append(error)
                return False
            return True

        if not wait_for(accepted, WAIT_SECONDS):
            raise Failure(
                f"cert-manager's webhook did not answer in {WAIT_SECONDS} seconds. {errors[-1]}\n"
                f"See `kubectl -n {namespace} get pods`. The API server must reach their TCP port 10250."
            )
        return {}


class CertManagerWebhook(dynamic.Resource, module="gpuyard", name="CertManagerWebhook"):
    def __init__(
        self, name: str, kubeconfig: pulumi.Input[str], namespace: str, opts: pulumi.ResourceOptions
    ) -> None:
        props = {"kubeconfig": pulumi.Output.secret(kubeconfig), "namespace": namespace}
        super().__init__(CertManagerWebhookStep(), name, props, opts)
