"""The hazards of Kubeflow. Its charts are gpuyard's own, and keep their data while `keepData` is true."""

from collections.abc import Iterator

from ....config import Stack
from ....config.addons.kubeflow import COMPONENTS, NAMESPACE_PREFIX
from ...changes import paths
from ...changes.access import access, address_access
from ...changes.diff import NAMESPACE, RELEASE, Change, Op, name_of, revealed, step_type
from ...changes.hazards import Context, Hazard, Hazards, Kind
from ...changes.words import code
from ...planning import Planned

SIGN_IN = "a sign-in to Kubeflow"


def _release(change: Change, context: Context) -> Iterator[Hazard]:
    layer = name_of(change.previous).removeprefix("kubeflow-")
    yield from _data(change, layer)
    if layer.startswith("user-"):
        yield from _user(change, context)
    if change.ends and layer in COMPONENTS:
        yield Hazard(Kind.RESTART, "Turns off Kubeflow's {}, which stops the work that runs there.", (layer,))


def _data(change: Change, layer: str) -> Iterator[Hazard]:
    """What counts is `keepData` as it was deployed, since Helm uninstalls from its own record."""
    keeps, will_keep = (_value(side, "keepData") for side in (change.previous, change.resource))
    is_user = layer.startswith("user-")
    what = "the Kubeflow user{s} with namespace{s} {}" if is_user else "Kubeflow's {}"
    subject = (layer.replace("user-", NAMESPACE_PREFIX, 1) if is_user else layer,)
    if keeps is None:
        return
    if change.ends and keeps is True:
        yield Hazard(Kind.NOTICE, f"Removes {what}. The volumes are kept.", subject)
    elif change.ends:
        yield Hazard(Kind.DATA, f"Deletes {what}, with the volumes and all data on them.", subject)
    elif keeps is True and will_keep is not True:
        yield Hazard(Kind.NOTICE, "From now on, removing a Kubeflow user or component deletes its volumes.")
    elif keeps is not True and not is_user and change.touches("version"):
        sentence = f"Upgrades {what} while `deleteData` is on, which deletes any volume that it renames."
        yield Hazard(Kind.UNKNOWN, sentence, subject)


def _user(change: Change, context: Context) -> Iterator[Hazard]:
    old, new = _owner(change.old), _owner(change.new)
    if old == new:
        return
    if change.op == Op.UPDATE and old and new:
        namespace = code(str(_value(change.resource, "data.*.metadata.name")))
        sentence = (
            f"{code(new)} inherits namespace {namespace} from {code(old)}, with all its files and secrets."
        )
        yield Hazard(Kind.ACCESS, sentence)
    releases = context.of_type(RELEASE)
    if old and any(_owner(other.new) == old for other in releases):
        yield Hazard(Kind.DETACHED, "Moves {} to another namespace. Volumes do not follow.", (old,))
    elif old:
        yield from access([old], [], SIGN_IN)
    if new and not any(_owner(other.old) == new for other in releases):
        yield from access([], [new], SIGN_IN)


def _owner(release: Planned | None) -> str | None:
    return str(email) if release and (email := _value(release, "data.*.spec.owner.name")) else None


def _value(release: Planned, path: str) -> object:
    return next(iter(paths.select(revealed(release), paths.parse(f"values.{path}")).values()), None)


def _settings(old: Stack, new: Stack, context: Context) -> Iterator[Hazard]:
    before, after = old.kubeflow, new.kubeflow
    if not (before.has("dashboard") and after.has("dashboard")):
        return
    issuers = [
        settings.oidc.issuer if settings.oidc else "generated passwords" for settings in (before, after)
    ]
    if issuers[0] != issuers[1]:
        sentence = (
            f"Kubeflow's users now sign in with {code(issuers[1])}, and no longer with {code(issuers[0])}."
        )
        yield Hazard(Kind.ACCESS, sentence)
    if (
        after.oidc
        and after.oidc.trust_unverified_email
        and not (before.oidc and before.oidc.trust_unverified_email)
    ):
        yield Hazard(Kind.ACCESS, "Kubeflow now accepts email addresses that its provider has not verified.")
    if before.expose and after.expose and not after.expose.ingress_class:
        ranges = [[*map(str, side.allow_from)] or ["0.0.0.0/0"] for side in (before.expose, after.expose)]
        yield from address_access(ranges[0], ranges[1], "Kubeflow's sign-in page")


HAZARDS = Hazards(
    # Its own namespace has only Helm's records. Users' namespaces are in their releases.
    stateless=(NAMESPACE, step_type("Password")),
    overrides={RELEASE: _release},
    settings=_settings,
    titles={step_type("Password"): "password"},
)
