"""The public names, which `gpuyard.components` hands out. Every other name in the package is private."""

from importlib.metadata import version

from ..config import Problem, Stack, StackError, load_file, parse
from ..config.base import ChartSettings, Model, Secret, Section
from ..config.demand import Demand
from ..config.pins.charts import Chart
from ..config.pools import Pool
from ..config.problems import Failure
from .addon import Addon, Endpoint, Site, print_secret
from .artifacts import ContainerImage, Download, Unlisted
from .changes.diff import NAMESPACE, RELEASE, Change
from .changes.hazards import Context, Hazard, Hazards, Kind
from .checks import Check, Concern, OnlyScheduled, Skipped
from .cloud import Cloud, allow
from .cluster import Bundled, Cluster, CniPaths, GpuSupply, Target, kubernetes_provider
from .deployed import Deployed
from .footprint import Admission, Footprint, Metrics, Pods, PodSet, Provisioner, Workload
from .generated import GeneratedSecret
from .helm.charts import ChartSource
from .planning import Plan, Planned, record
from .platform import Platform

__version__ = version("gpuyard")

__all__ = [
    "NAMESPACE",
    "RELEASE",
    "Addon",
    "Admission",
    "Bundled",
    "Change",
    "Chart",
    "ChartSettings",
    "ChartSource",
    "Check",
    "Cloud",
    "Cluster",
    "CniPaths",
    "Concern",
    "ContainerImage",
    "Context",
    "Demand",
    "Deployed",
    "Download",
    "Endpoint",
    "Failure",
    "Footprint",
    "GeneratedSecret",
    "GpuSupply",
    "Hazard",
    "Hazards",
    "Kind",
    "Metrics",
    "Model",
    "OnlyScheduled",
    "Plan",
    "Planned",
    "Platform",
    "PodSet",
    "Pods",
    "Pool",
    "Problem",
    "Provisioner",
    "Secret",
    "Section",
    "Site",
    "Skipped",
    "Stack",
    "StackError",
    "Target",
    "Unlisted",
    "Workload",
    "__version__",
    "allow",
    "kubernetes_provider",
    "load_file",
    "parse",
    "print_secret",
    "record",
]
