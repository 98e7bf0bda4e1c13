"""A user's chart, a shared volume and an add-on from outside the package, on one sandbox."""

import json
import shutil

import pytest
import yaml

from gpuyard.components.helm.charts import helm
from gpuyard.components.kube import wait_for
from support.command_line import checks, gpuyard
from support.paths import ROOT
from support.report import GONE, edited
from support.stacks import sandbox

pytestmark = pytest.mark.engine

OFF = {"enabled": False}
STACK = sandbox(
    pools={"cpu": {"count": 2}},
    storage=OFF,
    metricsServer=OFF,
    mirror="mirror",
    addons=["tracking:Tracking"],
    tracking={"enabled": True},
    volumes={
        "data": {
            "nfs": {"server": "192.0.2.20", "path": "/srv"},
            "mountPath": "/data",
            "namespaces": ["apps"],
        }
    },
    charts={
        "store": {"chart": "./store", "namespace": "apps", "after": ["tracking"], "values": {"claim": "db"}}
    },
)
CLAIM = """
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: store}
provisioner: example.com/store
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Values.claim }}}
spec: {storageClassName: store, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""
SERVER = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: server}}
  template:
    metadata: {labels: {app: server}}
    spec:
      containers: [{name: server, image: "example.com/{{ .Release.Name }}:1"}]
      volumes: VOLUMES
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec: {ports: [{port: 80}]}
"""
CLAIMS = "/api/v1/namespaces/apps/persistentvolumeclaims"


def write_chart(folder, **templates):
    (folder / "templates").mkdir(parents=True, exist_ok=True)
    (folder / "Chart.yaml").write_text(
        yaml.safe_dump({"apiVersion": "v2", "name": folder.name, "version": "1.0.0"})
    )
    for name, text in templates.items():
        (folder / f"templates/{name}.yaml").write_text(text)
    return str(folder)


@pytest.fixture(scope="module")
def deployed(new_project, data_mirror, tmp_path_factory):
    project = new_project()
    shutil.copy(ROOT / "examples/addon/tracking.py", project.folder)
    shared = "[{name: data, persistentVolumeClaim: {claimName: data}}]"
    write_chart(project.folder / "store", claim=CLAIM, server=SERVER.replace("VOLUMES", shared))
    tracking = write_chart(
        tmp_path_factory.mktemp("source") / "tracking", server=SERVER.replace("VOLUMES", "[]")
    )
    for chart in (tracking, str(next(data_mirror.glob("csi-driver-nfs-*")))):
        helm("package", chart, "--destination", str(project.folder / "mirror"))
    project.configure(STACK).up()
    return project


def verdict(project, changes):
    """The exit code and the hazards of a real preview."""
    old = project.folder / "old.yaml"
    project.configure(STACK)
    shutil.copy(project.local.file, old)
    project.configure(edited(STACK, changes))
    result = gpuyard("report", "--against", old, "--json", cwd=project.folder)
    return result.returncode, " ".join(hazard["message"] for hazard in json.loads(result.stdout)["hazards"])


def bound(kube):
    return {
        c["metadata"]["name"]: c["spec"]["volumeName"]
        for c in kube.items(CLAIMS)
        if "volumeName" in c["spec"]
    }


def test_verify_asks_all_three(deployed):
    found = checks(gpuyard("verify", "--json", cwd=deployed.folder))
    assert found["tracking"] == ("passed", "its Service is there")
    assert found["chart store"] == ("scheduled", "revision 1 is deployed, and its pods are placed")
    assert found["volume data"][0] == "scheduled"
    assert not [
        pod
        for pod in deployed.kube().items("/api/v1/pods")
        if "verify" in pod["metadata"]["name"] and "deletionTimestamp" not in pod["metadata"]
    ]


def test_plan_mirror_and_rehearse_know_them(deployed):
    file = deployed.local.file
    assert "Helm release tracking 1.0.0" in gpuyard("plan", file).stdout
    assert (
        "tracking 1.0.0: GPUYARD_OFFLINE"
        in gpuyard("mirror", deployed.folder / "empty", "--for", file).stderr
    )
    assert {"example.com/store:1", "example.com/tracking:1"} <= {*gpuyard("images", file).stdout.split()}
    rehearsed = gpuyard("rehearse", file, "--json")
    assert rehearsed.returncode == 0, rehearsed.output
    assert {"apps", "tracking"} <= {
        pod["namespace"] for pod in json.loads(rehearsed.stdout)["pods"] if pod["node"]
    }


def test_a_renamed_claim_and_the_add_ons_own_hazard_are_told(deployed):
    code, said = verdict(deployed, {"charts.store.values.claim": "other", "tracking.retentionDays": 7})
    assert code == 3 and "apps/db" in said and "Deletes the oldest tracked runs." in said


def test_an_edit_to_the_folder_is_deployed_and_keeps_the_volume(deployed):
    kube = deployed.kube()
    before = bound(kube)
    write_chart(deployed.folder / "store", more="{apiVersion: v1, kind: ConfigMap, metadata: {name: more}}")
    assert verdict(deployed, {}) == (0, "")
    deployed.up()
    assert kube.get("/api/v1/namespaces/apps/configmaps/more") and bound(kube) == before
    assert before.keys() == {"db", "data"}
    assert deployed.changes() == []


def test_removal_deletes_the_charts_volume_as_the_report_says(deployed):
    kube = deployed.kube()
    claimed = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}], "volumes": claimed}
    jobs = "/apis/batch/v1/namespaces/apps/jobs"
    kube.create(jobs, {"metadata": {"name": "finished"}, "spec": {"template": {"spec": pod}}})
    assert wait_for(lambda: kube.get(f"{jobs}/finished")["status"].get("succeeded"), 300)
    code, said = verdict(deployed, {"charts": GONE, "volumes": GONE})
    assert code == 3 and "apps/db" in said and "apps/data, with all" not in said
    deployed.up()
    assert wait_for(lambda: not kube.items(CLAIMS) and not kube.items("/api/v1/persistentvolumes"), 120)
    assert kube.get("/api/v1/namespaces/apps")["status"]["phase"] == "Active"
