"""The Job that runs the CUDA probe on one pool."""

from importlib.resources import files
from typing import Any

from ...config.pools import POOL_LABEL, Pool

NOBODY = 65534


def check_job(pool: Pool, namespace: str, image: str, runtime_class: str | None) -> dict[str, Any]:
    """A Job that runs a CUDA kernel on the pool. Without GPUs, it only shows that a pod starts."""
    labels = {"app.kubernetes.io/name": "gpuyard-check", POOL_LABEL: pool.name}
    probe = files(__package__).joinpath("cuda_probe.py").read_text()
    # A Jetson's device files belong to its `video` and `render` groups, whose ids vary.
    as_root = pool.gpu is not None and pool.gpu.is_jetson
    container: dict[str, Any] = {
        "name": "check",
        "image": image,
        "command": ["python3", "-c", probe, "/dev/termination-log"],
        "env": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "compute,utility"}],
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
            **({} if as_root else {"runAsNonRoot": True, "runAsUser": NOBODY}),
        },
    }
    if pool.gpu is None:
        container["command"] = ["python3", "-c", "open('/dev/termination-log', 'w').write('a pod ran')"]
        del container["env"]
    else:
        container["resources"]["limits"] = {pool.gpu.resource: "1"}
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "nodeSelector": dict(pool.selector),
        "tolerations": pool.tolerations,
        "containers": [container],
        **({"runtimeClassName": runtime_class} if runtime_class else {}),
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"generateName": f"check-{pool.name}-", "namespace": namespace, "labels": labels},
        "spec": {
            "backoffLimit": 0,
            # Clears it away if the run that made it was killed.
            "ttlSecondsAfterFinished": 3600,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
