"""The dashboard's links. Upstream's lead to every component, installed or not."""

from ....config.addons.kubeflow import KubeflowSettings
from ...helm.releases import Values
from ...kube import Object

_PIPELINE_PAGES = ("Pipelines", "Experiments", "Runs", "Recurring Runs", "Artifacts", "Executions")


def _item(text: str, link: str, **more: str) -> Object:
    return {"type": "item", "text": text, "link": link, **more}


def menu_settings(settings: KubeflowSettings) -> Values:
    menu, quick = [], []
    if settings.has("notebooks"):
        menu += [
            _item("Notebooks", "/jupyter/", icon="book"),
            _item("TensorBoards", "/tensorboards/", icon="assessment"),
            _item("Volumes", "/volumes/", icon="device:storage"),
        ]
        quick.append({"text": "Start a notebook", "desc": "Notebooks", "link": "/jupyter/new"})
    if settings.has("katib"):
        menu.append(_item("Katib", "/katib/", icon="kubeflow:katib"))
    if settings.has("pipelines"):
        pages = [_item(page, f"/pipeline/#/{page.lower().replace(' ', '')}") for page in _PIPELINE_PAGES]
        menu.append(
            {"type": "section", "text": "Pipelines", "icon": "kubeflow:pipeline-centered", "items": pages}
        )
        quick.append({"text": "See the runs", "desc": "Pipelines", "link": "/pipeline/#/runs"})
    return {name: links for name, links in (("menuLinks", menu), ("quickLinks", quick)) if links}
