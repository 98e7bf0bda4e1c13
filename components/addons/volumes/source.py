"""A record of where a volume's data is, so that an edit cannot move a mounted volume elsewhere."""

import pulumi
from pulumi import dynamic

from ....config.addons.volumes import VolumeSettings
from ....config.problems import Failure
from ...dynamic import Props, Step


def place(name: str, volume: VolumeSettings) -> str:
    """Where the data is, in words that change when its PersistentVolumes would have to be made again."""
    if volume.efs:
        where = f"{volume.efs.id or 'made by the stack'}, folder {volume.efs.path or f'/{name}'}"
        return f"EFS {where}, as {volume.efs.uid}:{volume.efs.gid}"
    if volume.s3:
        return f"s3://{volume.s3.bucket}/{volume.s3.prefix}"
    assert volume.nfs
    return f"{volume.nfs.server}:{volume.nfs.path}"


class VolumeSourceStep(Step):
    inputs = ("volume", "place", "madeByStack", "deleteData")

    def refuse(self, old: Props, new: Props) -> None:
        if old["place"] != new["place"]:
            raise Failure(
                f"gpuyard:volumes.{new['volume']} is on {old['place']}, and cannot move while pods mount it. "
                "Remove it in one `up`, and add it again in the next."
            )


class VolumeSource(dynamic.Resource, module="gpuyard", name="VolumeSource"):
    def __init__(
        self, resource_name: str, name: str, volume: VolumeSettings, opts: pulumi.ResourceOptions
    ) -> None:
        props = {"volume": name, "place": place(name, volume)}
        props_of_data = {"madeByStack": volume.is_made, "deleteData": volume.delete_data}
        super().__init__(VolumeSourceStep(), resource_name, props | props_of_data, opts)
