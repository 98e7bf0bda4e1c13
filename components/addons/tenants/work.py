"""The work of the steps inside a tenant."""

import json
from pathlib import Path

from ....config.problems import Failure
from ...crds import ChartCrdsStep
from ...dynamic import Props
from ...health.causes import allocatable_gpus, likely_cause, pod_symptom
from ...health.diagnosis import NODES, Diagnosis
from ...health.gpu_run import BUSY, PoolCheck, checked_resource
from ...helm.charts import Location, helm, helm_args
from ...helm.releases import MAX_HISTORY
from ...kube import Kube, is_true, label_selector, manifest, parse_quantity, wait_for
from ...machine.places import write_private
from .home import namespace_of
from .tunnel import tunnel

QUOTA_IN_USE = "not run: the tenant's quota is in use"


def install(props: Props) -> None:
    location = Location(props["chart"], props["version"], props.get("repository"))
    with tunnel(props["kubeconfig"], props["tenant"]) as kubeconfig:
        ChartCrdsStep().apply({"kubeconfig": kubeconfig.read_text(), **vars(location)}, None)
        values = kubeconfig.with_name("values.json")
        write_private(values, json.dumps(props.get("values") or {}))
        helm(
            *("upgrade", "--install", props["release"], *helm_args(location), *_where(props, kubeconfig)),
            *("--create-namespace", "--skip-crds", "--reset-values", "--values", str(values)),
            *("--history-max", str(MAX_HISTORY)),
        )
        _await_deployments(Kube(kubeconfig.read_text()), props)


def uninstall(props: Props) -> None:
    """The chart's CRDs stay, and with them the tenant's own objects."""
    with tunnel(props["kubeconfig"], props["tenant"]) as kubeconfig:
        helm("uninstall", props["release"], "--ignore-not-found", *_where(props, kubeconfig))


def check_gpu(props: Props) -> str:
    host, tenant, job = Kube(props["kubeconfig"]), props["tenant"], props["job"]
    if _quota_in_use(host, tenant, f"requests.{checked_resource(job)}"):
        return QUOTA_IN_USE
    if _all_in_use(host, job):
        return BUSY
    with tunnel(props["kubeconfig"], tenant) as kubeconfig:
        kube, namespace = Kube(kubeconfig.read_text()), job["metadata"]["namespace"]
        kube.apply(f"/api/v1/namespaces/{namespace}", manifest("v1", "Namespace", namespace))
        check = PoolCheck(kube, f"{props['pool']}, inside tenant {tenant}", 1, props["gpus"], job)
        return check.run(props["seconds"])


def _all_in_use(host: Kube, job: Props) -> bool:
    """Asked of the host, since a tenant does not see the pods of the others."""
    selector = label_selector(job["spec"]["template"]["spec"]["nodeSelector"])
    nodes = [node for node in host.items(NODES, labelSelector=selector) if allocatable_gpus(node)]
    return bool(nodes) and not any(
        Diagnosis(host).free_gpus(node, checked_resource(job)) > 0 for node in nodes
    )


def _where(props: Props, kubeconfig: Path) -> tuple[str, ...]:
    """The context is named, since Helm would take one from $HELM_KUBECONTEXT."""
    return (
        "--kubeconfig",
        str(kubeconfig),
        "--kube-context",
        props["tenant"],
        "--namespace",
        props["namespace"],
    )


def _await_deployments(kube: Kube, props: Props) -> None:
    """Helm's own wait means different things in versions 3 and 4, and does not say what is wrong."""
    namespace = props["namespace"]

    def rolled_out() -> bool:
        return all(
            found["status"].get("observedGeneration") == found["metadata"]["generation"]
            and all(
                found["status"].get(count, 0) == found["spec"]["replicas"]
                for count in ("replicas", "updatedReplicas", "availableReplicas")
            )
            for found in kube.items(f"/apis/apps/v1/namespaces/{namespace}/deployments")
        )

    if not wait_for(rolled_out, props["seconds"], 1):
        events = kube.items(f"/api/v1/namespaces/{namespace}/events")
        pods = [
            pod for pod in kube.items(f"/api/v1/namespaces/{namespace}/pods") if not is_true(pod, "Ready")
        ]
        cause = likely_cause(pod_symptom(pods[0], events) if pods else "It has no pod")
        raise Failure(f"{props['release']} did not start inside tenant {props['tenant']}. {cause}")


def _quota_in_use(host: Kube, tenant: str, key: str) -> bool:
    quotas = host.items(f"/api/v1/namespaces/{namespace_of(tenant)}/resourcequotas")
    statuses = [quota.get("status", {}) for quota in quotas]
    return any(
        key in status.get("hard", {})
        and parse_quantity(status.get("used", {}).get(key, "0")) >= parse_quantity(status["hard"][key])
        for status in statuses
    )
