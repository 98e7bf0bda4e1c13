"""EFS: file systems, a mount target in each zone, and an access point for each volume."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pulumi
from pulumi_aws import ec2, efs, vpc

from ....config import Problem, Stack
from ....config.addons.volumes import Efs, VolumeSettings
from ....config.aws.account import Account
from ....config.problems import Failure
from ... import mode
from ...aws import cli
from ...cloud import Cloud

NFS_PORT = 2049
# Mount targets take no tags, so those that gpuyard made are told by their security group.
DESCRIPTION = "NFS from the nodes of a gpuyard cluster"


@dataclass(frozen=True)
class FileSystem:
    id: pulumi.Input[str]
    # As the driver names an access point.
    handle: pulumi.Output[str]
    ready: list[pulumi.Resource]


def file_systems(
    prefix: str,
    volumes: Mapping[str, VolumeSettings],
    cloud: Cloud,
    parent: pulumi.Resource,
    sources: Mapping[str, pulumi.Resource],
) -> dict[str, FileSystem]:
    """The file system of each EFS volume. Volumes on one of the user's own share its mount targets."""
    wanted = {name: volume.efs for name, volume in volumes.items() if volume.efs}
    group = _group(prefix, cloud, parent) if any(each.mount_targets for each in wanted.values()) else None
    targets: dict[str, list[pulumi.Resource]] = {}
    made = {}
    for name, settings in wanted.items():
        opts, tags = cloud.opts(parent, sources[name]), {**cloud.tags, "Name": f"{cloud.cluster_name}-{name}"}
        system: pulumi.Input[str] = (
            settings.id
            or efs.FileSystem(
                f"{prefix}-{name}",
                encrypted=True,
                # The default gives a nearly empty file system next to no throughput.
                throughput_mode="elastic",
                tags=tags,
                opts=opts.merge(pulumi.ResourceOptions(retain_on_delete=not volumes[name].delete_data)),
            ).id
        )
        if group and settings.mount_targets and (settings.id or name) not in targets:
            targets[settings.id or name] = [
                efs.MountTarget(
                    f"{prefix}-{settings.id or name}.{zone}",
                    file_system_id=system,
                    subnet_id=subnet,
                    security_groups=[group.security_group_id],
                    # A file system has one at most in each zone.
                    opts=cloud.opts(parent).merge(pulumi.ResourceOptions(delete_before_replace=True)),
                )
                for zone, subnet in sorted(cloud.subnets.items())
            ]
        point = _access_point(f"{prefix}-{name}", system, settings, settings.path or f"/{name}", tags, opts)
        handle = pulumi.Output.concat(system, "::", point.id)
        made[name] = FileSystem(system, handle, targets.get(settings.id or name, []))
    return made


def _group(prefix: str, cloud: Cloud, parent: pulumi.Resource) -> vpc.SecurityGroupIngressRule:
    tags, opts = dict(cloud.tags), cloud.opts(parent)
    group = ec2.SecurityGroup(prefix, description=DESCRIPTION, vpc_id=cloud.vpc_id, tags=tags, opts=opts)
    return vpc.SecurityGroupIngressRule(
        prefix,
        security_group_id=group.id,
        referenced_security_group_id=cloud.security_group_id,
        ip_protocol="tcp",
        from_port=NFS_PORT,
        to_port=NFS_PORT,
        tags=tags,
        opts=opts,
    )


def _access_point(
    name: str,
    system: pulumi.Input[str],
    settings: Efs,
    path: str,
    tags: dict[str, str],
    opts: pulumi.ResourceOptions,
) -> efs.AccessPoint:
    """Every pod acts as one user there, so that root's files and a notebook's do not lock each other out."""
    owner = {"owner_uid": settings.uid, "owner_gid": settings.gid, "permissions": "0775"}
    return efs.AccessPoint(
        name,
        file_system_id=system,
        posix_user={"uid": settings.uid, "gid": settings.gid},
        root_directory={"path": path, "creation_info": owner},
        tags=tags,
        opts=opts,
    )


def own_file_system_problems(stack: Stack) -> Iterator[Problem]:
    """What would fail, on a file system of the user's own, only once the cluster is billed."""
    account = Account.of(stack)
    if mode.rehearsed_project() or not cli.installed() or cli.has_locked_keys(account):
        return
    for name, volume in stack.volumes.items():
        if volume.efs and volume.efs.id:
            try:
                groups = _group_descriptions(account, volume.efs.id)
            except Failure as failure:
                yield Problem(("volumes", name, "efs", "id"), f"{failure} Check the id and the region.")
                continue
            path = ("volumes", name, "efs", "mountTargets")
            if volume.efs.mount_targets and any(DESCRIPTION not in each for each in groups):
                cure = f"Set this to false, and let the nodes reach them on port {NFS_PORT}."
                yield Problem(path, f"{volume.efs.id} has mount targets of its own. {cure}")
            elif not (volume.efs.mount_targets or groups):
                yield Problem(path, f"{volume.efs.id} has no mount target of its own. Remove this key.")


def _group_descriptions(account: Account, system: str) -> list[list[str]]:
    """For each mount target, the descriptions of its security groups."""
    found = []
    for target in cli.call(account, "efs", "describe-mount-targets", "--file-system-id", system)[
        "MountTargets"
    ]:
        question = ("describe-mount-target-security-groups", "--mount-target-id", target["MountTargetId"])
        ids = cli.call(account, "efs", *question)["SecurityGroups"]
        groups = cli.call(account, "ec2", "describe-security-groups", "--group-ids", *ids)["SecurityGroups"]
        found.append([group["Description"] for group in groups])
    return found
