"""From AWS's bulk price lists and instance descriptions to catalogue files."""

import csv
import json
import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from .catalogue import PriceList, TypeList, from_description
from .costs import SERVICES_BY_OFFER

PREAMBLE_ROWS = 5

# A type has a row for each system, tenancy and way of paying, and Capacity Blocks have one at $0.
_PLAIN_LINUX = {
    "Tenancy": "Shared",
    "Operating System": "Linux",
    "Pre Installed S/W": "NA",
    "CapacityStatus": "Used",
    "MarketOption": "OnDemand",
    "Unit": "Hrs",
}


def read_offer(offer: str, lines: Iterable[str], region: str, source: str) -> PriceList:
    """One service's CSV, read as it arrives: EC2's is hundreds of megabytes."""
    rows = csv.reader(lines)
    date = dict(row[:2] for row in islice(rows, PREAMBLE_ROWS))["Publication Date"][:10]
    columns = next(rows, [])
    usage = re.compile(rf"(?:^|-)({'|'.join(map(re.escape, SERVICES_BY_OFFER[offer]))})$")
    services, instances = {}, {}
    for cells in filter(None, rows):
        row = dict(zip(columns, cells, strict=True))
        in_region = row.get("Location Type", "AWS Region") == "AWS Region"
        if row["TermType"] != "OnDemand" or row["Currency"] != "USD" or not in_region:
            continue
        if not (price := float(row["PricePerUnit"])):
            continue
        if _PLAIN_LINUX.items() <= row.items():
            instances[row["Instance Type"]] = price
        elif found := usage.search(row["usageType"]):
            services[found[1]] = price
    return PriceList(source=source, region=region, date=date, services=services, instances=instances)


def joined(lists: list[PriceList]) -> PriceList:
    """Several services' prices in one list, with the date of the one that prices the instances."""
    main = max(lists, key=lambda prices: len(prices.instances))
    return main.model_copy(update={"services": {k: v for each in lists for k, v in each.services.items()}})


def type_list(descriptions: Iterable[Mapping[str, Any]], source: str, date: str) -> TypeList:
    types = {each["InstanceType"]: kind for each in descriptions if (kind := from_description(each))}
    return TypeList(source=source, date=date, types=types)


def file_text(file: PriceList | TypeList) -> str:
    """JSON with an entry to a line, in order, so that a refresh makes a readable diff."""

    def value(item: Any) -> str:
        if not isinstance(item, dict):
            return json.dumps(item)
        entries = ",\n".join(f"    {json.dumps(key)}: {json.dumps(item[key])}" for key in sorted(item))
        return f"{{\n{entries}\n  }}"

    fields = ",\n".join(f'  "{key}": {value(item)}' for key, item in file.model_dump().items())
    return f"{{\n{fields}\n}}\n"
