"""`gpuyard:kubeflow`."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field, IPvAnyNetwork, model_validator

from ..base import AnyCase, Image, Int, LabelKey, Model, Number, Secret, Section, Text, matching
from ..cards import Card
from ..pins import kubeflow as pins
from ..pins.kubeflow import OLDEST_KUBERNETES, RELEASE
from ..problems import Problem
from .kubeflow_images import overridden, override_problems

if TYPE_CHECKING:
    from ..stack import Stack

Component = Literal["dashboard", "notebooks", "pipelines", "katib", "trainer"]
COMPONENTS: tuple[Component, ...] = get_args(Component)

MAX_USERS = 200
LOCAL_PORT = 8080
NAMESPACE_PREFIX = "kubeflow-"

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
# Every user's namespace has the prefix, so these are the only names that it could take from the platform.
_RESERVED = ("kubeflow-system", "kubeflow-releases")

Email = Annotated[
    str,
    AfterValidator(str.strip),
    matching(
        rf"(?ai)(?=.{{3,254}}$)[a-z0-9][a-z0-9._%+'-]*@{_LABEL}(\.{_LABEL})*",
        "Not an email address. Write it like ml@example.com.",
    ),
]
ObjectName = Annotated[
    Text, matching(rf"{_LABEL}(\.{_LABEL})*", "Use lower-case letters, digits, dots and hyphens.")
]
Hostname = Annotated[
    str,
    AnyCase,
    matching(
        rf"(?=.{{1,253}}$)({_LABEL}\.)+(?=[a-z]){_LABEL}",
        "Give a DNS name alone, such as kubeflow.example.com, with no https://, port or path.",
    ),
]
UserNamespace = Annotated[
    str,
    matching(
        rf"(?={NAMESPACE_PREFIX}){_LABEL}",
        f"Start it with `{NAMESPACE_PREFIX}`, and use at most 63 lower-case letters, digits and hyphens.",
    ),
]


def shortened(name: str, limit: int) -> str:
    """The name, or if it is too long its start and a hash of it."""
    if len(name) <= limit:
        return name
    return f"{name[: limit - 9].rstrip('-')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class User(Model):
    """Also written as the email address alone."""

    _also_written_as = "string"
    email: Email
    """The name that the user signs in with. With `oidc`, in the provider's own letter case."""
    gpus: Annotated[Int, Field(ge=0, le=100000)] | None = None
    """The most GPUs that the pods of the user's namespace may hold at once. No limit unless given."""
    namespace: UserNamespace | None = None
    """The user's namespace. `kubeflow-ml-example-com` for ml@example.com, unless given."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"email": data} if isinstance(data, str) else data

    @property
    def profile(self) -> str:
        """The name of the user's Profile, and so of the namespace."""
        return self.namespace or shortened(
            NAMESPACE_PREFIX + re.sub(r"[^a-z0-9]+", "-", self.email.lower()), 63
        )


class NotebookSettings(Model):
    images: tuple[Image, ...] = ()
    """Your own JupyterLab images. The form lists them first, and the first is its default."""
    cpus: Annotated[Number, Field(ge=0.1, le=256)] | None = None
    """The CPUs that the form suggests. Up to 2 unless given, as the nodes allow."""
    memory_gib: Annotated[Number, Field(ge=0.5, le=4096)] | None = None
    """The memory that the form suggests. Up to 8 unless given, as the nodes allow."""
    volume_gib: Annotated[Int, Field(ge=1, le=65536)] = 20
    """The size that the form suggests for a notebook's home volume."""
    idle_minutes: Annotated[Int, Field(ge=5, le=43200)] | None = None
    """Stop a JupyterLab notebook whose kernels have been idle for this long. Never, unless given."""


class OidcSettings(Model):
    issuer: Annotated[
        str, matching(r"https://[^\s/?#@]+(/[^\s?#]*)?", "Give the provider's https:// address.")
    ]
    """The provider's issuer address, exactly as its discovery document has it."""
    client_id: Annotated[Text, matching(r"[^\s$]+", "Give the client's id, with no spaces or `$`.")]
    """The id of the client that you registered with the provider."""
    client_secret: Secret
    """That client's secret."""
    trust_unverified_email: bool = False
    """Whether to accept an address that is not marked as verified. Microsoft Entra marks none."""


class ExposeSettings(Model):
    hostname: Hostname
    """The name that users open, over HTTPS only. Point it at the load balancer or ingress controller."""
    ingress_class: ObjectName | None = None
    """An IngressClass that serves the name. Without one, Kubeflow gets a LoadBalancer Service on port 443."""
    issuer: ObjectName | None = None
    """A cert-manager ClusterIssuer for the certificate. Without this or `tlsSecret` it is self-signed."""
    tls_secret: ObjectName | None = None
    """A TLS Secret of your own, in the namespace `istio-system`."""
    allow_from: tuple[IPvAnyNetwork, ...] = ()
    """The address ranges that the load balancer admits. All of them unless given."""
    annotations: dict[LabelKey, Text] = Field(default_factory=dict)
    """Annotations of the Service or Ingress."""

    @model_validator(mode="after")
    def _one_way(self) -> ExposeSettings:
        if self.issuer and self.tls_secret:
            raise ValueError("Give either `issuer` or `tlsSecret`.")
        if self.ingress_class and self.allow_from:
            raise ValueError("An Ingress has no `allowFrom`. Use your ingress controller's `annotations`.")
        return self

    def warnings(self, stack: Stack) -> Iterator[str]:
        """A chart that bears or mentions the name is taken to make it: offline, no more is known."""
        charts = [(name, chart.chart, chart.values) for name, chart in stack.charts.items()]
        mentioned = set(re.findall(r"[\w.-]+", str([charts, getattr(stack.cluster, "packaged", ())])))
        mentioned |= {part for word in mentioned for part in word.split("-")}
        for kind, name in (("IngressClass", self.ingress_class), ("ClusterIssuer", self.issuer)):
            if name and name not in mentioned:
                yield (
                    f"gpuyard:kubeflow.expose needs the {kind} `{name}`, and nothing in the stack is "
                    "known to make it. Unless the cluster has it, add its chart to gpuyard:charts."
                )


class KubeflowSettings(Section):
    enabled: bool = False
    """Whether to install Kubeflow."""
    components: tuple[Annotated[Component, AnyCase], ...] = COMPONENTS
    """What to install. All but `trainer` bring the dashboard, and with it Istio, the login and profiles."""
    users: tuple[User, ...] = ()
    """Who may sign in. Each gets a namespace of their own."""
    notebooks: NotebookSettings = Field(default_factory=lambda: NotebookSettings())
    oidc: OidcSettings | None = None
    """An outside sign-in provider, in place of generated passwords."""
    expose: ExposeSettings | None = None
    """Serve Kubeflow at a hostname. Without this it is reached by a port-forward only."""
    images: dict[Image, Image] = Field(default_factory=dict)
    """Images to use in place of Kubeflow's own. A key is an image, its repository, or the start of that."""
    delete_data: bool = False
    """Whether removing a user, a component or Kubeflow deletes its volumes. Run `up` with it set first."""

    def has(self, component: Component) -> bool:
        """Whether it is installed, by choice or because another component needs it."""
        needs = (
            set(self.components) - {"trainer"} if component == "dashboard" else component in self.components
        )
        return self.enabled and bool(needs)

    @property
    def logins(self) -> dict[str, User]:
        """The users by the address that their tokens carry, which Kubeflow compares letter for letter."""
        users = sorted(self.users, key=lambda user: user.profile)
        return {user.email if self.oidc else user.email.lower(): user for user in users}

    @property
    def url(self) -> str:
        return f"https://{self.expose.hostname}" if self.expose else f"http://localhost:{LOCAL_PORT}"

    def image(self, stock: str) -> str:
        """The image that runs in place of one of Kubeflow's own."""
        return overridden(stock, self.images)

    def cuda_warning(self, pool: str, cards: Sequence[Card], cuda: int = pins.NOTEBOOK_CUDA) -> str | None:
        """Why the default notebook image cannot use a pool's GPUs. `cuda` is its driver's major."""
        stock = pins.GPU_NOTEBOOKS[0]
        # A copy in another registry is the same image.
        is_stock = self.image(stock).endswith(stock[stock.rindex("/") :])
        if not self.has("notebooks") or self.notebooks.images or not is_stock:
            return None
        lack = f"The default notebook image needs CUDA {pins.NOTEBOOK_CUDA}, which"
        cure = (
            f"put an older image first in gpuyard:kubeflow.notebooks.images, such as {pins.CUDA_12_NOTEBOOK}."
        )
        if old := [card for card in cards if not card.runs_cuda_13]:
            return f"{lack} the {old[0].name} of pool {pool} cannot run. To use that pool, {cure}"
        if cuda < pins.NOTEBOOK_CUDA:
            return (
                f"{lack} the driver of pool {pool} lacks. Install {pins.NOTEBOOK_DRIVER} or later, or {cure}"
            )
        return None

    def problems(self, stack: Stack) -> Iterator[Problem]:
        if not self.enabled:
            return
        if not self.components:
            yield Problem(("kubeflow", "components"), f"Name at least one of: {', '.join(COMPONENTS)}.")
        elif not self.has("dashboard"):
            for key in ("users", "oidc", "expose"):
                if getattr(self, key):
                    cure = "Trainer alone has no sign-in. Remove this, or add `dashboard` to `components`."
                    yield Problem(("kubeflow", key), cure)
        yield from self._user_problems()
        yield from override_problems(self.images)

    def _user_problems(self) -> Iterator[Problem]:
        if len(self.users) > MAX_USERS:
            yield Problem(("kubeflow", "users"), f"The limit is {MAX_USERS} users.")
            return
        emails: set[str] = set()
        taken = dict.fromkeys(_RESERVED, "Kubeflow itself")
        for index, user in enumerate(self.users):
            path = ("kubeflow", "users", index)
            if user.email.lower() in emails:
                yield Problem(path, f"{user.email} is listed twice. Remove one.")
            elif user.profile in taken:
                clash = f"The namespace {user.profile} belongs to {taken[user.profile]}."
                yield Problem(path, f"{clash} Give this user another `namespace`.")
            emails.add(user.email.lower())
            taken.setdefault(user.profile, user.email)

    def warnings(self, stack: Stack) -> Iterator[str]:
        if not self.enabled:
            if self.model_fields_set and "enabled" not in self.model_fields_set:
                yield "gpuyard:kubeflow has settings but is off. Add `enabled: true` to install it."
            return
        if self.has("dashboard") and not self.users:
            yield "Nobody can sign in to Kubeflow. Add an email address to gpuyard:kubeflow.users."
        if stack.cluster.version < OLDEST_KUBERNETES:
            yield f"Kubeflow {RELEASE} is made for Kubernetes {OLDEST_KUBERNETES} or later."
        if any(pool.is_open and pool.arch == "arm64" for pool in stack.layout):
            yield "Some of Kubeflow's images have no arm64 build. Taint the arm64 pools to keep it off them."
        for pool in stack.gpu_pools:
            if pool.gpu and (warning := self.cuda_warning(pool.name, pool.gpu.cards)):
                yield warning
        yield from self.expose.warnings(stack) if self.expose else ()
        if self.delete_data:
            yield "gpuyard:kubeflow.deleteData is on: removing a user or a component deletes its volumes."
