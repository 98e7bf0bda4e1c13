"""A chart's CRD files are split into documents, which the API server gets as they are."""

import pytest
import yaml

from gpuyard.components.crds import by_name

FILE = """\
# A licence.
---
kind: CustomResourceDefinition
metadata:
  name: ones.example.com
spec:
  description: |
    ---
    metadata:
      name: text

# A remark.
  enum: [=]
--- # The keys may come in any order.
spec:
  metadata: {name: inner}
metadata: {name: twos.example.com}
---
{"metadata": {"name": "threes.example.com"}, "spec": {"group": "example.com"}}
---
metadata:
  name: fours.example.com
spec:
  group: example.com"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_document_is_found_whole_under_its_own_name(line_end):
    found = by_name([FILE.replace("\n", line_end).encode(), b""])
    expected = {each["metadata"]["name"]: each for each in yaml.load_all(FILE, yaml.BaseLoader)}
    assert len(expected) == 4
    assert {name: yaml.load(text, yaml.BaseLoader) for name, text in found.items()} == expected
