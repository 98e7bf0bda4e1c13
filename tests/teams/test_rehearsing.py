"""`rehearse` with teams, from end to end."""

import json

import pytest
import yaml

from support.command_line import gpuyard, write_stack

pytestmark = pytest.mark.engine


def job(name, count):
    container = {"name": "main", "image": "x", "resources": {"limits": {"nvidia.com/gpu": 1}}}
    spec = {"parallelism": count, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def test_an_admitted_job_is_placed_and_one_beyond_the_shares_is_not(data_mirror, tmp_path):
    config = {
        "aws:region": "us-east-1",
        "cluster": {"target": "eks"},
        "pools": {
            "system": {"instanceTypes": ["m6i.2xlarge"], "count": 1},
            "l4": {"instanceTypes": ["g6.2xlarge"], "min": 0, "max": 3},
        },
        "ray": {"enabled": True, "pools": ["system"]},
        "metricsServer": {"enabled": False},
        "teams": {"a": {"iamRoles": ["arn:aws:iam::111122223333:role/a"], "gpus": {"l4": 1}}},
        "mirror": str(data_mirror),
    }
    file = write_stack(tmp_path / "Pulumi.prod.yaml", config)
    (tmp_path / "jobs.yaml").write_text(yaml.safe_dump_all([job("pair", 2), job("crowd", 4)]))
    result = gpuyard("rehearse", file, "-f", "jobs.yaml", "-n", "team-a", "--json", cwd=tmp_path)
    assert result.returncode == 1, result.output
    report = json.loads(result.stdout)
    pair, crowd = report["admissions"]
    assert "2 of l4, with 1 borrowed" in pair
    assert "never admits" in crowd
    pools = [
        (each["name"].split("-")[0], each["pool"]) for each in report["pods"] if each["namespace"] == "team-a"
    ]
    assert pools.count(("pair", "l4")) == 2, report
    assert ("ray", "system") in pools
    assert not any(pool for name, pool in pools if name == "crowd")
