"""Judges a request from the simulator's ledger by a spec, whatever format that came in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from service import Json


@dataclass
class Operation:
    name: str
    method: str
    path: str
    # Each query name, and whether it is required.
    query: dict[str, bool] = field(default_factory=dict)
    # Query values that select the operation.
    selected_by: dict[str, str] = field(default_factory=dict)
    body: Json | None = None

    def takes(self, request: Json) -> bool:
        # A parameter is one segment, and on GKE a colon begins another method's name.
        pattern = "[^/:]+".join(map(re.escape, re.split(r"\{[^}]+\}", self.path)))
        return (
            self.method == request["method"]
            and re.fullmatch(pattern, request["path"]) is not None
            and self.selected_by.items() <= query_of(request).items()
        )


@dataclass
class Checker:
    """Bodies are described in the part of JSON Schema that names fields."""

    operations: list[Operation]
    schemas: dict[str, Json]

    def operation(self, request: Json) -> Operation | None:
        return next((each for each in self.operations if each.takes(request)), None)

    def problems(self, request: Json) -> list[str]:
        operation = self.operation(request)
        if not operation:
            return [f"no operation {request['method']} {request['path']}"]
        given, known = query_of(request), operation.query | operation.selected_by
        required = [name for name, is_required in operation.query.items() if is_required]
        problems = [f"unknown query {name}" for name in given if name not in known]
        problems += [f"missing query {name}" for name in required if name not in given]
        if operation.body is None:
            return problems + ["unexpected body"] * (request["body"] is not None)
        body = {} if request["body"] is None else request["body"]
        return problems + list(self.in_value(body, operation.body, ""))

    def in_value(self, value: Any, schema: Json, at: str) -> Iterator[str]:
        if schema.get("readOnly"):
            yield f"read-only field {at}"
        elif "$ref" in schema:
            yield from self.in_value(value, self.schemas[schema["$ref"].rpartition("/")[2]], at)
        elif isinstance(value, dict):
            yield from self.in_object(value, schema, f"{at}." if at else "")
        elif isinstance(value, list) and "items" in schema:
            for item in value:
                yield from self.in_value(item, schema["items"], f"{at}[]")
        elif value is None:
            return
        elif isinstance(value, list) or "items" in schema or "properties" in schema:
            yield f"wrong shape at {at or 'the top'}"
        elif value not in schema.get("enum", [value]) and not is_open_enum(schema):
            yield f"unknown value {value} at {at}"

    def in_object(self, value: Json, schema: Json, prefix: str) -> Iterator[str]:
        for name in schema.get("required", []):
            if name not in value:
                yield f"missing field {prefix}{name}"
        for name, member in value.items():
            known = schema.get("properties", {}).get(name, schema.get("additionalProperties"))
            if known is None:
                yield f"unknown field {prefix}{name}"
            else:
                yield from self.in_value(member, known, prefix + name)


def is_open_enum(schema: Json) -> bool:
    return schema.get("x-ms-enum", {}).get("modelAsString", False)


def query_of(request: Json) -> dict[str, str]:
    return dict(parse_qsl(request["query"] or "", keep_blank_values=True))
