"""`prices`: refresh the catalogue of AWS prices and instance types."""

import csv
import io
import re
import sys
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...config.aws.account import REGION, Account
from ...config.aws.catalogue import PROJECT_FOLDER, TYPES_FILE
from ...config.problems import Failure

if TYPE_CHECKING:
    from ...config.aws.catalogue import PriceList, TypeList

PRICE_LISTS = "https://pricing.us-east-1.amazonaws.com"


def prices(
    region: Annotated[str, typer.Argument(help="A region, such as eu-west-1.")],
    types: Annotated[
        bool, typer.Option("--types", help="Also refresh instance types, which needs the aws CLI signed in.")
    ] = False,
    folder: Annotated[Path, typer.Option(file_okay=False, help="Where to write.")] = PROJECT_FOLDER,
    source: Annotated[str, typer.Option("--from", help="A copy of AWS's price list site.")] = PRICE_LISTS,
) -> None:
    """Download a region's prices into the project, where `gpuyard plan` finds them. Needs no credentials."""
    from ...config.aws import price_lists
    from ...config.aws.costs import SERVICES_BY_OFFER

    region = region.strip().lower()
    if not re.fullmatch(REGION, region):
        raise typer.BadParameter("write it like us-east-1", param_hint="REGION")
    files: dict[str, PriceList | TypeList] = {TYPES_FILE: _types(region)} if types else {}
    found = price_lists.joined([_offer(source, offer, region) for offer in SERVICES_BY_OFFER])
    if not found.instances:
        raise Failure(f"The list for {region} has no instance prices in US dollars. Nothing was written.")
    files[f"{region}.json"] = found
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        (folder / name).write_text(price_lists.file_text(file))
    print(f"Wrote {', '.join(files)} in {folder}, with {len(found.instances)} prices of {found.date}.")


def _offer(source: str, offer: str, region: str) -> "PriceList":
    import requests
    import urllib3

    from ...config.aws.price_lists import read_offer

    url = f"{source.rstrip('/')}/offers/v1.0/aws/{offer}/current/{region}/index.csv"
    print(f"Reading the prices of {offer}", file=sys.stderr, flush=True)
    try:
        with requests.get(url, stream=True, timeout=60) as response:
            response.raise_for_status()
            body: Any = response.raw
            body.decode_content, body.auto_close = True, False
            lines = io.TextIOWrapper(body, encoding="utf-8-sig", newline="")
            return read_offer(offer, lines, region, "AWS's bulk price list")
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise Failure(f"{error}\nNothing was written. Check the region's name, and try again.") from None
    except (KeyError, ValueError, csv.Error):
        raise Failure(f"{url} is not a price list that gpuyard can read. Nothing was written.") from None


def _types(region: str) -> "TypeList":
    from ...components.aws import cli
    from ...config.aws.price_lists import type_list

    described = cli.call(Account({"aws:region": region}), "ec2", "describe-instance-types")["InstanceTypes"]
    return type_list(described, f"EC2's DescribeInstanceTypes in {region}", date.today().isoformat())


COMMANDS = {"prices": prices}
