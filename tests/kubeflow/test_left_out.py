import pytest

from support import kubeflow

pytestmark = pytest.mark.engine


def test_a_sandbox_with_no_source_leaves_kubeflow_out_and_says_so(project, data_mirror):
    project.configure(kubeflow.stack(pools={"cpu": {}}, ray=False) | {"mirror": str(data_mirror)})
    result = project.up()
    outputs = project.outputs()
    assert outputs["leftOut"] == ["kubeflow 26.03.1"]
    assert "has no argo-workflows-" in result.output
    assert "kubeflow" not in outputs["open"]
