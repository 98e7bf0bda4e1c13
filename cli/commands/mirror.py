"""`mirror`: fill a folder for machines that cannot reach the charts' publishers."""

from pathlib import Path
from typing import Annotated

import typer

from ...config import load_file
from ...config.pins import charts as pins
from ...config.problems import Failure


def mirror(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="The folder to fill.")],
    stack_file: Annotated[
        Path | None, typer.Option("--for", help="Only what this stack file needs, at its versions.")
    ] = None,
    source: Annotated[
        str | None, typer.Option("--from", help="An OCI registry or chart repository to copy from.")
    ] = None,
) -> None:
    """Download every pinned chart into a folder that gpuyard:mirror can name. It resumes.

    With --for, also what the stack's hosts download, and the list of its images.
    """
    from ...components.cluster import Bundled
    from ...components.helm.charts import ChartSource
    from ...components.preflight import Needs
    from ...components.registry import addons_of
    from ..deployed import project_folder
    from ..mirroring import filling

    if source and "://" not in source:
        raise typer.BadParameter("give an oci:// or https:// address", param_hint="--from")
    stack = load_file(stack_file) if stack_file else None
    needs = stack and Needs.of(stack, Bundled())
    kinds, charts = (needs.addons, needs.charts) if needs else (tuple(addons_of(None)), set(pins.ALL))
    folder.mkdir(parents=True, exist_ok=True)
    origin = ChartSource(source and source.rstrip("/"))
    failures = [*filling.charts(charts, origin, folder), *filling.sources(kinds, stack, folder)]
    if needs and stack_file:
        failures += (
            [] if failures else filling.image_lists(needs.stack, project_folder(stack_file.parent), folder)
        )
        failures += filling.downloads(needs, folder)
    if failures:
        raise Failure("\n  - ".join(["The mirror is not complete. Run this again to resume.", *failures]))
    print(f"Done. Put `gpuyard:mirror: {folder}` in the stack file.")


COMMANDS = {"mirror": mirror}
