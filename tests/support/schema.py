"""Checks a report against the schema that a build publishes."""

import functools
import json
from pathlib import Path

import jsonschema  # type: ignore


@functools.cache
def validator(build: Path) -> jsonschema.Draft7Validator:
    return jsonschema.Draft7Validator(json.loads((build / "share/cgleash/report.schema.json").read_text()))


def schema_faults(build: Path, report: object) -> list[str]:
    faults = validator(build).iter_errors(report)
    return [f"{list(fault.path)} breaks the schema: {fault.message}" for fault in faults]
