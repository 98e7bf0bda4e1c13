"""One stack, as people really save and type it."""

CLEAN = """\
config:
  gpuyard:cluster:
    target: sandbox
    version: "1.35"
  gpuyard:pools:
    cpu: {count: 2, labels: {rack: "7"}}
    a: {count: 2, gpu: {count: 1}}
    b: {count: 3, gpu: {count: 1}}
  gpuyard:ray: {enabled: true}
"""

SAME = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "no last line end": CLEAN.rstrip().encode(),
    "document marker": f"---\n{CLEAN}".encode(),
    "letter case": CLEAN.replace("sandbox", "Sandbox").replace("true", "TRUE").encode(),
    "yes": CLEAN.replace("true", "yes").encode(),
    "quoted numbers": CLEAN.replace("count: 2", 'count: "2"').encode(),
    "whole decimal": CLEAN.replace("count: 3", "count: 3.0").encode(),
    "unquoted version and label": CLEAN.replace('"', "").encode(),
    "tagged text": CLEAN.replace('"7"', "!!str 7").encode(),
    "empty sections": f"{CLEAN}  gpuyard:dashboard:\n  gpuyard:gpu:\n    values:\n".encode(),
    "own keys": f"{CLEAN}  team: ml\n  bucket: {{name: x, count: 2, zone: a}}\n".encode(),
    "section as JSON": CLEAN.replace("{enabled: true}", """'{"enabled": true}'""").encode(),
    "anchors": CLEAN.replace("a: {count", "a: &a {count")
    .replace("b: {count: 3, gpu: {count: 1}}", "b: {<<: *a, count: 3}")
    .encode(),
}

# Each with a pattern that both gpuyard's message and Pulumi's own match.
REFUSED = {
    "duplicate key": (CLEAN.replace("    b:", "    a:").encode(), "line 8"),
    "tab": (CLEAN.replace("    target", "\ttarget").encode(), "(?i)line 3"),
    "octal label": (CLEAN.replace('"7"', "007").encode(), r"labels.rack: .*line 6.*Quote it"),
    "date label": (CLEAN.replace('"7"', "2026-01-02").encode(), r"labels.rack: .*line 6.*Quote it"),
    "decimal label": (CLEAN.replace('"7"', "7.0").encode(), "labels.rack: .*Put it in quotes"),
    "version in values": (
        f"{CLEAN}  gpuyard:gpu: {{values: {{tag: 1.30}}}}\n".encode(),
        "values.tag: .*Quote it",
    ),
    "key case": (CLEAN.replace("labels", "Labels").encode(), "Did you mean `labels`"),
    "no prefix": (CLEAN.replace("gpuyard:ray", "ray").encode(), "with its prefix: `gpuyard:ray`"),
    "outside config": (CLEAN.replace("  gpuyard:ray", "gpuyard:ray").encode(), "outside `config:`"),
    "pool indented too little": (
        CLEAN.replace("    b:", "  b:").encode(),
        "`b` on line 8 is indented too little",
    ),
    "latin-1": (f"# caf\xe9\n{CLEAN}".encode("latin-1"), "UTF-8"),
}
