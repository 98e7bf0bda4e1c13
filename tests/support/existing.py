"""Someone else's cluster, and a stack for it."""

THEIR_POOLS = {"cpu": {}, "cards": {"labels": {"accelerator": "l4"}, "gpu": {}}}


def stack(kubeconfig, mirror, **changes):
    return {
        "cluster": {"target": "existing", "kubeconfig": str(kubeconfig)},
        "pools": {"l4": {"nodeSelector": {"accelerator": "l4"}, "labels": {"team": "ml"}, "gpu": {}}},
        "ray": {"enabled": True, "wait": False},
        "dashboard": {"enabled": True},
        "mirror": str(mirror),
    } | changes
