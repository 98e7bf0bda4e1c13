"""The wait for cert-manager's webhook, against a real API server that calls webhooks."""

import pytest

from gpuyard.components.addons.cert_manager import webhook
from gpuyard.components.kube import KubeError, wait_for
from gpuyard.components.sandbox import commands
from gpuyard.config.problems import Failure
from support import kubeflow, stacks, upstream
from support.clusters import running_sandbox

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
ISSUERS = "/apis/cert-manager.io/v1/namespaces/default/issuers"
# As the chart has it. A sandbox's API server reaches no Service.
UNANSWERED = {
    "name": "webhook.cert-manager.io",
    "rules": [
        {
            "apiGroups": ["cert-manager.io"],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["*/*"],
        }
    ],
    "clientConfig": {"service": {"namespace": "default", "name": "cert-manager-webhook"}},
    "admissionReviewVersions": ["v1"],
    "failurePolicy": "Fail",
    "sideEffects": "None",
}


def test_what_needs_cert_manager_waits_for_its_webhook():
    graph = stacks.planned(kubeflow.stack())
    check = graph.one("CertManagerWebhook")
    assert graph.waits_for(check, graph.releases["cert-manager"])
    assert graph.waits_for(graph.releases["kubeflow-notebooks"], check)
    assert not graph.waits_for(graph.releases["kubeflow-istio"], check)


@pytest.mark.engine
def test_the_wait_ends_only_when_an_issuer_is_admitted_and_leaves_none(tmp_path, monkeypatch):
    def api_server(*arguments):
        return [
            str(part).replace("ValidatingAdmissionWebhook,", "") for part in commands.api_server(*arguments)
        ]

    def refuses():
        try:
            kube.create(ISSUERS, webhook.ISSUER, dryRun="All")
        except KubeError as error:
            return error.status == 500

    def wait(seconds):
        monkeypatch.setattr(webhook, "WAIT_SECONDS", seconds)
        inputs = {"kubeconfig": plane.kubeconfig_path.read_text(), "namespace": "default"}
        return webhook.CertManagerWebhookStep().apply(inputs, None)

    monkeypatch.setitem(commands.STORAGE, "kube-apiserver", api_server)
    with running_sandbox(tmp_path / "sandbox") as plane:
        kube = plane.kube()
        upstream.install_crds(kube, "cert-manager")
        kube.create(CONFIGURATIONS, {"metadata": {"name": "cert-manager"}, "webhooks": [UNANSWERED]})
        assert wait_for(refuses, 120)
        with pytest.raises(Failure, match=r'(?s)failed calling webhook "webhook.cert-manager.io".*10250'):
            wait(1)
        kube.delete(f"{CONFIGURATIONS}/cert-manager")
        assert wait(120) == {}
        assert kube.items(ISSUERS) == []
