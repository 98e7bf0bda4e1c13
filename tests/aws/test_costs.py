"""The estimate, and `gpuyard prices` against a stand-in for AWS's price list site."""

import csv
import functools
import json
import subprocess
import threading
from datetime import date
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpuyard.config import StackError, parse
from gpuyard.config.aws import catalogue
from gpuyard.config.files import read_file
from gpuyard.config.pins.aws import EKS_EXTENDED_SUPPORT
from support.paths import GPUYARD, STACKS
from support.stacks import problems, sandbox
from support.stand_ins.aws_account import acceptance, ec2, eks, gpu_pool


def cost(config):
    stack = parse(config)
    return stack.cluster.cost(stack)


@pytest.fixture(autouse=True)
def in_standard_support(monkeypatch):
    """Otherwise these figures would change on the day that the default minor leaves it."""
    monkeypatch.setitem(EKS_EXTENDED_SUPPORT, "1.36", date.max)


def test_the_batch_stack_idles_cheaply_with_nothing_on_gpus():
    config = read_file(STACKS / "eks-autoscale.yaml").config
    full = cost(config)
    assert (
        full.idle == pytest.approx((0.10 + 0.045 + 0.005 + 0.096) * 730 + 1 + 100 * 0.08) and full.idle < 200
    )
    assert [item.idle for item in full.items if "a10g" in item.name or "simulator" in item.name] == [0] * 4
    assert full.peak > (4 * 1.006 + 4 * 5.672) * 730
    assert "us-east-1 as of 20" in full.notes[0] and full.notes[-1].startswith("Left out: traffic")
    config["gpuyard:cluster"]["network"] = {"nat": "none"}
    assert cost(config).idle == pytest.approx(full.idle - 0.045 * 730) and cost(config).idle < 160


def test_vms_cost_the_same_idle_as_busy():
    stack = acceptance("ec2-k3s")
    found = stack.cluster.cost(stack)
    disks = 500 * 0.08 + 2 * 175 * 0.04
    assert found.idle == found.peak == pytest.approx((0.096 + 2 * 0.8048 + 3 * 0.005) * 730 + disks, abs=0.02)


@pytest.mark.parametrize(
    ("config", "more_when_idle"),
    [
        (eks(version="1.34"), 0.5 * 730),
        (eks(network={"nat": "per-zone"}), 2 * 0.05 * 730),
        (eks({"p": gpu_pool(reservation="cr-0123456789abcdef0", zone="us-east-1a")}), 4 * 1.006 * 730),
        (eks({"p": gpu_pool(instanceTypes=["g6.xlarge", "g5.xlarge"], min=1)}), 1.006 * 730 + 16 + 7),
    ],
)
def test_what_adds_to_the_idle_cost(config, more_when_idle):
    assert cost(config).idle - cost(eks()).idle == pytest.approx(more_when_idle)


def test_a_total_with_an_unknown_part_shows_the_known_sum_and_names_the_rest():
    unknown = cost(eks({"p": gpu_pool("g9.xlarge", gpu={"count": 1})}))
    assert (unknown.idle, unknown.peak) == (cost(eks()).idle, None)
    assert str(unknown.peak_total) == f"${cost(eks()).peak + 4 * 23:,.2f} or more"
    assert "Not in the total, for want of a price: Pool p: 0 to 4 x g9.xlarge." in unknown.notes
    for config in (eks(), ec2()):
        china = cost(config | {"aws:region": "cn-north-1"})
        assert (china.idle, str(china.idle_total)) == (
            None,
            "no price",
        ) and "prices cn-north-1" in china.notes[0]


def test_every_commercial_region_has_a_total():
    listed = {file.stem for file in catalogue.BUNDLED.glob("*-[0-9].json")} - {"us-east-1"}
    assert len(listed) > 30
    home = cost(eks({"p": gpu_pool("p5.48xlarge")}))
    assert not home.peak_total.estimated
    for region in [*listed, "ap-east-2"]:
        found = cost(eks({"p": gpu_pool("p5.48xlarge")}) | {"aws:region": region})
        assert 0.95 < found.peak / home.peak < 1.8 and str(found.peak_total).startswith("about $"), region


def test_a_regions_own_price_is_used_and_any_other_is_marked():
    found = cost(
        eks({"p": gpu_pool("g6.2xlarge"), "system": {"instanceTypes": "m6i.xlarge"}})
        | {"aws:region": "eu-west-1"}
    )
    pools = {item.name.partition(":")[0]: item for item in found.items}
    assert (pools["Pool system"].idle, pools["Pool system"].estimated) == (round(0.214 * 730, 2), False)
    assert pools["Pool p"].estimated and pools["Pool p"].peak == pytest.approx(
        4 * 0.9776 * 730 * 1.116, rel=0.01
    )
    assert "Pool p" in found.notes[1] and "Pool system" not in found.notes[1]


def test_declared_volumes_are_counted():
    more = {
        "monitoring": {"enabled": True, "storageGiB": 100},
        "kubeflow": {
            "enabled": True,
            "users": ["a@example.com"],
            "components": ["dashboard", "notebooks", "pipelines"],
        },
    }
    bare = eks({"system": {"instanceTypes": "m6i.4xlarge"}})
    assert cost(bare | more).idle - cost(bare).idle == pytest.approx((102 + 40) * 0.08)
    assert cost(bare | more).peak - cost(bare).peak == pytest.approx((102 + 40 + 20) * 0.08)


def test_a_stack_that_can_cost_more_than_its_budget_is_refused():
    config = eks({"p": gpu_pool("p5.48xlarge")})
    assert (
        parse(config | {"budget": {"idleMonthly": 188.58, "peakMonthly": "$200,000"}}).budget.peak_monthly
        == 200000
    )
    said = problems(config | {"budget": {"idleMonthly": 188, "peakMonthly": 100000}})
    assert "$188.58 a month, above $188.00" in said["gpuyard:budget.idleMonthly"]
    assert "(Pool p: 0 to 4 x p5.48xlarge). Lower a `max`" in said["gpuyard:budget.peakMonthly"]
    assert problems(ec2() | {"budget": {"idleMonthly": 0}}).keys() == {"gpuyard:budget.idleMonthly"}
    assert problems(config | {"budget": {"peakMonthly": "1,5"}}).keys() == {"gpuyard:budget.peakMonthly"}


def test_a_budget_says_what_it_cannot_vouch_for():
    budget = {"budget": {"idleMonthly": 10**6, "peakMonthly": 10**6}}
    said = problems(eks({"p": gpu_pool("g9.xlarge", gpu={"count": 1})}) | budget)
    assert list(said) == ["gpuyard:budget.peakMonthly"] and "g9.xlarge" in said["gpuyard:budget.peakMonthly"]
    block = gpu_pool("p5.48xlarge", capacity="capacity-block", reservation="cr-00000001", zone="us-east-1a")
    assert "paid for in advance: Pool p" in " ".join(parse(eks({"p": block}) | budget).warnings())
    assert "limits nothing here" in " ".join(parse(sandbox() | budget).warnings())
    assert list(problems(eks({"p": {"min": 1}}) | budget)) == ["gpuyard:pools.p.instanceTypes"]


def test_an_old_file_above_its_budget_can_still_be_compared(tmp_path):
    config = {f"gpuyard:{key}".replace("gpuyard:aws", "aws"): value for key, value in eks().items()}
    (file := tmp_path / "old.yaml").write_text(
        json.dumps({"config": config | {"gpuyard:budget": {"idleMonthly": 1}}})
    )
    with pytest.raises(StackError, match="above"):
        read_file(file).stack()
    assert read_file(file).as_old().stack().layout == parse(eks()).layout


def test_a_damaged_catalogue_file_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    catalogue.PROJECT_FOLDER.mkdir()
    (catalogue.PROJECT_FOLDER / "us-east-1.json").write_text("<<<<<<< HEAD")
    with pytest.raises(StackError, match=r"aws-catalogue/us-east-1\.json is not a readable"):
        cost(eks())


LINUX = {
    "Tenancy": "Shared",
    "Operating System": "Linux",
    "Pre Installed S/W": "NA",
    "CapacityStatus": "Used",
    "MarketOption": "OnDemand",
    "Instance Type": "m6i.large",
    "usageType": "EU-BoxUsage:m6i.large",
}
# Made-up prices, in the layout of AWS's files. Only the first row for a thing is the right one.
OFFERS = {
    "AmazonEC2": [
        (0.2, LINUX),
        (0.3, LINUX | {"Operating System": "Windows"}),
        (0.4, LINUX | {"TermType": "Reserved"}),
        (0.0, LINUX | {"MarketOption": "CapacityBlock"}),
        (0.5, LINUX | {"Location Type": "AWS Outposts"}),
        (0.05, {"usageType": "EU-NatGateway-Hours"}),
        (9.0, {"usageType": "EU-RegionalNatGateway-Hours"}),
        (0.1, {"usageType": "EU-EBS:VolumeUsage.gp3"}),
        (45.0, {"usageType": "EU-EBS:VolumeP-Throughput.gp3"}),
    ],
    "AmazonEKS": [(0.1, {"usageType": "EU-AmazonEKS-Hours:perCluster"})],
    "AmazonVPC": [(0.01, {"usageType": "EU-PublicIPv4:InUseAddress"})],
    "awskms": [(2.0, {"usageType": "eu-west-1-KMS-Keys"})],
}


@pytest.fixture
def site(tmp_path):
    common = {"TermType": "OnDemand", "Currency": "USD", "Unit": "Hrs", "Location Type": "AWS Region"}
    for offer, rows in OFFERS.items():
        file = tmp_path / f"site/offers/v1.0/aws/{offer}/current/eu-west-1/index.csv"
        file.parent.mkdir(parents=True)
        with file.open("w", newline="") as stream:
            preamble = {
                "FormatVersion": "v1.0",
                "Disclaimer": "A, b",
                "Publication Date": "2027-01-02T03:04:05Z",
            }
            csv.writer(stream).writerows((preamble | {"Version": "1", "OfferCode": offer}).items())
            writer = csv.DictWriter(stream, [*common, "PricePerUnit", *LINUX], quoting=csv.QUOTE_ALL)
            writer.writeheader()
            writer.writerows(common | {"PricePerUnit": price} | row for price, row in rows)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def refresh(folder, site, region):
    return subprocess.run(
        [GPUYARD, "prices", region, "--from", site], cwd=folder, capture_output=True, text=True
    )


def test_refreshed_prices_are_used_and_a_failed_refresh_keeps_them(site, tmp_path, monkeypatch):
    assert refresh(tmp_path, site, "eu-west-1").returncode == 0
    monkeypatch.chdir(tmp_path)
    found = cost(eks() | {"aws:region": "eu-west-1"})
    assert (
        found.idle == pytest.approx((0.1 + 0.05 + 0.01 + 0.2) * 730 + 2 + 10)
        and "2027-01-02" in found.notes[0]
    )

    (tmp_path / "site/offers/v1.0/aws/AmazonEC2/current/eu-west-1/index.csv").write_text(
        "<html>Sign in</html>"
    )
    for region, message in (("eu-west-1", "is not a price list"), ("eu-west-9", "404")):
        failed = refresh(tmp_path, site, region)
        assert failed.returncode == 1 and message in failed.stderr and "Traceback" not in failed.stderr
    (file,) = catalogue.PROJECT_FOLDER.iterdir()
    assert json.loads(file.read_text())["instances"] == {"m6i.large": 0.2}
