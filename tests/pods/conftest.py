import pytest

from gpuyard.components.helm.charts import archive_name
from gpuyard.config.pins import charts
from support.paths import full_mirror
from support.pods.cluster import hosts_and_registry

CHARTS = (
    charts.DEVICE_PLUGIN,
    charts.FLANNEL,
    charts.KUBERAY_OPERATOR,
    charts.LOCAL_PATH,
    charts.METRICS_SERVER,
    charts.NFS_DRIVER,
    charts.VCLUSTER,
)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, new_project):
    """After its first `up`. Each module gets one of its own, which takes minutes."""
    mirror = full_mirror(*map(archive_name, CHARTS))
    with hosts_and_registry(tmp_path_factory.mktemp("lab"), new_project(), mirror) as made:
        made.up()
        yield made
