"""How many instances of a MIG profile one card holds, as GPU Operator's `all-<profile>` layouts have it."""

_BY_INSTANCES = {
    7: "1g.5gb 1g.10gb 1g.12gb 1g.18gb 1g.23gb 1g.34gb",
    4: "1g.6gb 1g.20gb 1g.24gb 1g.35gb 1g.36gb 1g.45gb 1g.47gb 1g.67gb 1g.70gb",
    3: "2g.10gb 2g.20gb 2g.24gb 2g.35gb 2g.36gb 2g.45gb 2g.47gb 2g.67gb 2g.70gb",
    2: "2g.12gb 2g.48gb 3g.20gb 3g.40gb 3g.47gb 3g.48gb 3g.71gb 3g.72gb 3g.90gb 3g.93gb 3g.95gb "
    "3g.135gb 3g.139gb",
    1: "4g.20gb 4g.24gb 4g.40gb 4g.47gb 4g.48gb 4g.71gb 4g.72gb 4g.90gb 4g.93gb 4g.95gb 4g.96gb 4g.135gb "
    "4g.139gb 7g.40gb 7g.80gb 7g.94gb 7g.96gb 7g.141gb 7g.144gb 7g.180gb 7g.186gb 7g.189gb 7g.269gb "
    "7g.278gb",
}
PROFILES = {profile: count for count, profiles in _BY_INSTANCES.items() for profile in profiles.split()}


def instances(profile: str, card_gib: float | None) -> int:
    """Two profile names mean different things on different cards, which their memory tells apart."""
    if card_gib is not None:
        if profile == "1g.10gb" and card_gib < 60:
            return 4
        if profile == "1g.35gb" and card_gib > 200:
            return 7
    return PROFILES[profile]
