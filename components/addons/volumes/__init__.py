"""Volumes that pods on every node share: EFS, S3 and NFS, each through its CSI driver."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pulumi
from pulumi_kubernetes.core.v1 import PersistentVolume, PersistentVolumeClaim

from ....config import Problem, Stack
from ....config.addons.volumes import SOURCES, Source, VolumeSettings, volumes_in
from ....config.pins.charts import Chart
from ...addon import Addon, Site
from ...cluster import Bundled
from ...helm.charts import ChartSource
from . import checks, drivers, objects
from .hazards import HAZARDS
from .source import VolumeSource
from .users import ClaimUsers


def _sources(stack: Stack) -> list[Source]:
    return [source for source in SOURCES if any(each.source == source for each in stack.volumes.values())]


class Volumes(Addon):
    """The drivers, volumes and claims. Whoever makes a namespace asks for its claims, with `claims_in`."""

    key = section = "volumes"
    footprint = staticmethod(drivers.footprint)
    checks = staticmethod(checks.checks)
    hazards = HAZARDS

    @classmethod
    def wanted(cls, stack: Stack, bundled: Bundled) -> bool:
        return bool(stack.volumes)

    @classmethod
    def charts(cls, stack: Stack) -> Iterator[Chart]:
        for source in _sources(stack):
            yield drivers.DRIVERS[source].chart.at(getattr(stack.volume_drivers, source).version)

    @classmethod
    def problems(cls, stack: Stack, charts: ChartSource) -> Iterator[Problem]:
        if "efs" in _sources(stack) and stack.cluster.on_aws(stack):
            from .efs import own_file_system_problems

            yield from own_file_system_problems(stack)

    def build(self) -> list[pulumi.Resource | None]:
        volumes, cloud = dict(sorted(self.stack.volumes.items())), self.cluster.cloud
        self._sources = {
            name: VolumeSource(f"{self.prefix}-{name}", name, volume, pulumi.ResourceOptions(parent=self))
            for name, volume in volumes.items()
        }
        self._drivers = {source: self._driver(source) for source in _sources(self.stack)}
        self._claims: dict[str, list[pulumi.Resource]] = {}
        self._file_systems = {}
        if cloud and "efs" in self._drivers:
            from .efs import file_systems

            self._file_systems = file_systems(self.prefix, volumes, cloud, self, self._sources)
        self.outputs["volumes"] = {name: self._summary(name, volume) for name, volume in volumes.items()}
        listed = {name for volume in volumes.values() for name in volume.claimed_in(self.stack)}
        claims = [
            claim
            for name in sorted(listed - objects.made_namespaces(self.stack))
            for claim in self.claims(name)
        ]
        return [*self._drivers.values(), *claims]

    def claims(self, namespace: str, *after: pulumi.Resource | None) -> list[pulumi.Resource]:
        """A namespace's claims. A volume binds one claim only, so each namespace gets its own pair."""
        if namespace in self._claims:
            return self._claims[namespace]
        made = self._claims[namespace] = []
        region = self.cluster.cloud.region if self.cluster.cloud else None
        for name, volume in volumes_in(self.stack, namespace).items():
            efs, resource_name = self._file_systems.get(name), f"{self.prefix}-{name}.{namespace}"
            needs = [self._sources[name], self._drivers[volume.source], *(efs.ready if efs else ())]
            given: Any = objects.volume(name, volume, namespace, efs.handle if efs else None, region)
            bound = PersistentVolume(resource_name, **given, opts=self.opts(*needs))
            given = objects.claim(name, namespace)
            claim = PersistentVolumeClaim(resource_name, **given, opts=self.opts(bound, *after))
            made.append(
                ClaimUsers(resource_name, self.cluster.kubeconfig, namespace, name, self.step_opts(claim))
            )
        return made

    def _driver(self, source: Source) -> pulumi.Resource | None:
        driver, cloud, role = drivers.DRIVERS[source], self.cluster.cloud, None
        if source == "s3" and cloud and cloud.iam:
            statements = list(drivers.bucket_rights(self.stack, cloud.partition))
            role = cloud.iam.pod_role("s3-driver", drivers.S3_ACCOUNT, self, statements=statements)
        return self.release(
            driver.chart,
            getattr(self.stack.volume_drivers, source),
            namespace="kube-system",
            values=driver.values,
            after=[role],
            resource_name=f"{self.prefix}-{source}",
        )

    def _summary(self, name: str, volume: VolumeSettings) -> dict[str, Any]:
        efs = self._file_systems.get(name)
        return {
            "mountPath": volume.mount_path,
            "writable": volume.writable,
            "namespaces": sorted(volume.claimed_in(self.stack)),
            **({"fileSystem": efs.id} if efs else {}),
        }


def claims_in(site: Site, namespace: str, *after: pulumi.Resource | None) -> list[pulumi.Resource]:
    """Make a namespace's claims of the shared volumes. The caller names `volumes` in its `partly_after`."""
    volumes: Volumes | None = site.addon(Volumes.key)
    return volumes.claims(namespace, *after) if volumes else []


ADDONS = (Volumes,)
