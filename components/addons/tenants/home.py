"""A tenant's namespace on the host, which outlives the tenant unless its data is to go too."""

from __future__ import annotations

import pulumi
from pulumi import dynamic

from ....config.addons.tenants import TenantSettings
from ....config.problems import Failure
from ...addon import PART_OF
from ...dynamic import Props, Step
from ...kube import Kube, manifest, wait_for
from .volume import claim_again

TENANT_LABEL = "gpuyard.io/tenant"
# On the namespace while a stack has the tenant.
OWNER = "gpuyard.io/owner"
# On all that vCluster has copied to the host.
SYNCED_LABEL = "vcluster.loft.sh/managed-by"
REMOVE_SECONDS = 600


def namespace_of(tenant: str) -> str:
    return f"tenant-{tenant}"


class TenantHomeStep(Step):
    inputs = ("kubeconfig", "tenant", "owner", "via", "privileged", "keepData")

    def refuse(self, old: Props, new: Props) -> None:
        _refuse_new_route(old, new)

    def apply(self, inputs: Props, previous: Props | None) -> Props:
        kube, name = Kube(inputs["kubeconfig"]), namespace_of(inputs["tenant"])
        if found := kube.get(f"/api/v1/namespaces/{name}"):
            _refuse_stranger(found["metadata"], inputs, previous)
        level = "privileged" if inputs["privileged"] else "baseline"
        labels = PART_OF | {TENANT_LABEL: inputs["tenant"], "pod-security.kubernetes.io/enforce": level}
        metadata = {"labels": labels, "annotations": {OWNER: inputs["owner"]}}
        kube.apply(f"/api/v1/namespaces/{name}", manifest("v1", "Namespace", name, metadata=metadata))
        return {}

    def remove(self, state: Props) -> None:
        kube, name = Kube(state["kubeconfig"]), namespace_of(state["tenant"])
        path = f"/api/v1/namespaces/{name}"
        found = kube.get(path)
        if not found or found["metadata"].get("annotations", {}).get(OWNER) != state["owner"]:
            return
        if not state["keepData"]:
            kube.delete(path)
            if not wait_for(lambda: kube.get(path) is None, REMOVE_SECONDS):
                raise Failure(f"Namespace {name} is stuck. See `kubectl describe namespace {name}`.")
            return
        _stop_workloads(kube, path, state["tenant"])
        claim_again(kube, name)
        kube.patch(path, {"metadata": {"annotations": {OWNER: None}}})


class TenantHome(dynamic.Resource, module="gpuyard", name="TenantHome"):
    def __init__(
        self,
        name: str,
        kubeconfig: pulumi.Input[str],
        tenant: str,
        settings: TenantSettings,
        opts: pulumi.ResourceOptions,
    ) -> None:
        props = {
            "kubeconfig": pulumi.Output.secret(kubeconfig),
            "tenant": tenant,
            "owner": f"{pulumi.get_project()}/{pulumi.get_stack()}/{name}",
            "via": settings.via,
            "privileged": settings.privileged,
            "keepData": settings.keep_data,
        }
        super().__init__(TenantHomeStep(), name, props, opts)


def _refuse_new_route(old: Props, new: Props) -> None:
    """Both routes make one Helm release, so removing the old route would uninstall the new one's."""
    if old["via"] != new["via"]:
        raise Failure(
            f"gpuyard:tenants.{new['tenant']}.via: This cannot change in one step. Remove the tenant with "
            "`keepData: true` in force, run `up`, then add it again. It comes back with its data."
        )


def _refuse_stranger(metadata: Props, inputs: Props, previous: Props | None) -> None:
    name, owner = metadata["name"], metadata.get("annotations", {}).get(OWNER)
    key = f"gpuyard:tenants.{inputs['tenant']}"
    if metadata.get("labels", {}).get(TENANT_LABEL) != inputs["tenant"]:
        raise Failure(f"{key}: Namespace {name} exists, and gpuyard did not make it. Rename the tenant.")
    if owner not in (None, inputs["owner"], previous and previous["owner"]):
        raise Failure(f"{key}: Namespace {name} is in use by {owner}. Rename the tenant.")
    if "deletionTimestamp" in metadata:
        raise Failure(f"{key}: Namespace {name} is being deleted. Run `up` again once it is gone.")


def _stop_workloads(kube: Kube, namespace_path: str, tenant: str) -> None:
    """Its pods would hold their GPUs for ever, and its load balancers would go on costing money."""

    def syncer_is_gone() -> bool:
        return not kube.items(f"{namespace_path}/pods", labelSelector=f"app=vcluster,release={tenant}")

    # While it runs, it would make them again, or delete the tenant's own records of them.
    if not wait_for(syncer_is_gone, REMOVE_SECONDS):
        raise Failure(f"Pod {tenant}-0 in {namespace_of(tenant)} does not stop. Delete it, and try again.")
    for kind in ("pods", "services"):
        kube.delete(f"{namespace_path}/{kind}", labelSelector=f"{SYNCED_LABEL}={tenant}")
