"""usage: python -m clients.schemas REPORT...

Validation against schemas/. Those let later releases add members; here a member that they do not
name is an error, so that none goes undescribed."""

import functools
import itertools
import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator, RefResolver

FOLDER = Path(__file__).parents[2] / "schemas"


def closed(schema):
    if schema.get("type") == "object" and "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


SCHEMAS = {
    path.as_uri(): json.loads(path.read_text(), object_hook=closed)
    for path in FOLDER.glob("*.schema.json")
}


@functools.cache
def validator(file, entry=None):
    address = (FOLDER / f"{file}.schema.json").as_uri()
    whole = SCHEMAS[address]
    resolver = RefResolver(address, whole, store=SCHEMAS)
    return Draft202012Validator(whole["$defs"][entry] if entry else whole, resolver=resolver)


def check_buffers(report):
    """What a schema cannot say. A loop or a branch is one layer, and reuses memory inside."""
    layers, buffers = report["layers"], report["buffers"]
    used = {level["name"]: level["used"] for level in report["memory"]["levels"]}
    taken = {}
    for buffer in buffers:
        end = buffer["offset"] + buffer["bytes"]
        assert end <= used[buffer["level"]] and buffer["first"] <= buffer["last"] < len(layers)
        for index in range(buffer["first"], buffer["last"] + 1):
            if layers[index]["op"] not in ("loop", "if"):
                taken.setdefault((buffer["level"], index), []).append((buffer["offset"], end))
    for place, extents in taken.items():
        assert all(a[1] <= b[0] for a, b in itertools.pairwise(sorted(extents))), place
    # The highest buffers of the levels that the caller supplies make up the arena.
    tops = [
        max((b["offset"] + b["bytes"] for b in buffers if b["level"] == name), default=0)
        for name in used
    ]
    assert report["memory"]["arena_bytes"] in itertools.accumulate(tops), tops
    # A tapped result that is no output lives from its own layer on, or inside an earlier buffer.
    born = {layer["tap"]["name"]: i for i, layer in enumerate(layers) if "tap" in layer}
    for buffer in buffers:
        if buffer["kind"] == "tensor" and buffer["name"] in born:
            assert buffer["first"] <= born[buffer["name"]], buffer


def main(paths):
    for schema in SCHEMAS.values():
        Draft202012Validator.check_schema(schema)
    for path in paths:
        print(path, flush=True)
        report = json.loads(Path(path).read_text())
        validator("report").validate(report)
        check_buffers(report)
    assert not validator("report").is_valid(report | {"memory": {**report["memory"], "new": 1}})


if __name__ == "__main__":
    main(sys.argv[1:])
