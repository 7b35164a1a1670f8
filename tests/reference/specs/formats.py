"""Reads each vendor's spec, in its own format, into a checker."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from service import Json
from sheets import Sheets
from specs.checker import Checker, Operation


def checker(vendor: str, sheets: Sheets) -> Checker:
    read = {
        "aks": swagger,
        "eks": botocore,
        "gke": discovery,
        "ovh": ovh_schema,
        "volcengine": actions,
        "vultr": openapi,
    }
    return read[vendor](sheets.spec(vendor))


def in_query(parameters: list[Json], place: str = "in") -> dict[str, bool]:
    return {it["name"]: it.get("required", False) for it in parameters if it[place] == "query"}


def routes(spec: Json) -> Iterator[tuple[str, str, Json, list[Json]]]:
    for path, item in spec["paths"].items():
        for method in item.keys() & {"get", "put", "post", "patch", "delete"}:
            parameters = item.get("parameters", []) + item[method].get("parameters", [])
            yield method.upper(), path, item[method], parameters


def openapi(spec: Json) -> Checker:
    base, operations = urlsplit(spec["servers"][0]["url"]).path, []
    for method, path, it, parameters in routes(spec):
        content = it.get("requestBody", {}).get("content", {})
        body = content.get("application/json", {}).get("schema")
        query = in_query(parameters)
        operations.append(Operation(it["operationId"], method, base + path, query, body=body))
    return Checker(operations, spec["components"]["schemas"])


def swagger(spec: Json) -> Checker:
    version, operations = {"api-version": spec["info"]["version"]}, []
    for method, path, it, parameters in routes(spec):
        body = next((each["schema"] for each in parameters if each["in"] == "body"), None)
        query = in_query(parameters)
        operations.append(Operation(it["operationId"], method, path, query, version, body))
    return Checker(operations, spec["definitions"])


def discovery(spec: Json) -> Checker:
    def within(resource: Json) -> Iterator[Operation]:
        for it in resource.get("methods", {}).values():
            parameters = spec["parameters"] | it["parameters"]
            query = in_query(
                [each | {"name": name} for name, each in parameters.items()], "location"
            )
            name, path = ".".join(it["id"].split(".")[-2:]), "/" + it["flatPath"]
            yield Operation(name, it["httpMethod"], path, query, body=it.get("request"))
        for inner in resource.get("resources", {}).values():
            yield from within(inner)

    return Checker(list(within(spec)), spec["schemas"])


def structure(members: dict[str, Json], models: Json) -> Json:
    """OVH and Volcengine both give a member a type's name, as in `T`, `T[]` or `list[T]`."""

    def typed(name: str) -> Json:
        if listed := re.fullmatch(r"list\[(.+)\]|(.+)\[\]", name):
            return {"items": typed(listed[1] or listed[2])}
        return {"$ref": name} if name in models else {}

    def member(it: Json) -> Json:
        return typed(it["type"]) | {key: it[key] for key in ("enum", "readOnly") if key in it}

    return {
        "properties": {name: member(it) for name, it in members.items()},
        "required": [name for name, it in members.items() if it.get("required")],
    }


def ovh_schema(spec: Json) -> Checker:
    base, models, operations = urlsplit(spec["basePath"]).path, spec["models"], []
    for api in spec["apis"]:
        for it in api["operations"]:
            method, parameters = it["httpMethod"], it["parameters"]
            bodies = [each["dataType"] for each in parameters if each["paramType"] == "body"]
            name = f"{method}:{api['path'].rpartition('/')[2]}"
            query, body = in_query(parameters, "paramType"), {"$ref": bodies[0]} if bodies else None
            operations.append(Operation(name, method, base + api["path"], query, body=body))
    schemas = {
        name: {"enum": it["enum"]} if "enum" in it else structure(it["properties"], models)
        for name, it in models.items()
    }
    return Checker(operations, schemas)


def actions(spec: Json) -> Checker:
    def operation(name: str, it: Json) -> Operation:
        selected_by = {"Action": name, "Version": spec["version"]}
        return Operation(name, "POST", "/", {}, selected_by, {"$ref": it["request"]})

    shapes = spec["shapes"]
    return Checker(
        [operation(name, it) for name, it in spec["operations"].items()],
        {name: structure(members, shapes) for name, members in shapes.items()},
    )


def botocore(spec: Json) -> Checker:
    def schema(shape: Json) -> Json:
        match shape["type"]:
            case "structure":
                members = {
                    name: it for name, it in shape["members"].items() if "location" not in it
                }
                return {
                    "properties": {name: {"$ref": it["shape"]} for name, it in members.items()},
                    "required": [name for name in shape.get("required", []) if name in members],
                }
            case "list":
                return {"items": {"$ref": shape["member"]["shape"]}}
            case "map":
                return {"additionalProperties": {"$ref": shape["value"]["shape"]}}
        return {"enum": shape["enum"]} if "enum" in shape else {}

    def operation(name: str, it: Json) -> Operation:
        shape = spec["shapes"][it["input"]["shape"]]
        query = {
            member["locationName"]: key in shape.get("required", [])
            for key, member in shape["members"].items()
            if member.get("location") == "querystring"
        }
        body = schema(shape) if schema(shape)["properties"] else None
        return Operation(name, it["http"]["method"], it["http"]["requestUri"], query, body=body)

    return Checker(
        [operation(name, it) for name, it in spec["operations"].items()],
        {name: schema(shape) for name, shape in spec["shapes"].items()},
    )
