"""AKS's answers hold only some of the spec's read-only fields, so these tests add all the rest."""

from typing import Any

from samples.aks import Azure, on_version
from service import Json
from specs.formats import checker

BLANKS = {"string": "set", "integer": 0, "boolean": False, "array": []}


def filled(value: Any, schema: Json, definitions: Json) -> Any:
    """`value` with every read-only field that `schema` allows, at any depth."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    if schema.get("readOnly"):
        return BLANKS.get(schema["type"], {}) if value is None else value
    if inner := schema.get("items"):
        items = [filled(item, inner, definitions) for item in value or [None]]
        return value if None in items else items
    members = schema.get("properties", {})
    if inner := schema.get("additionalProperties"):
        members = dict.fromkeys(value or ["any"], inner)
    found = {name: filled((value or {}).get(name), it, definitions) for name, it in members.items()}
    found = {name: it for name, it in found.items() if it is not None}
    return (value or {}) | found if found else value


def with_read_only(azure: Azure, document: Json, definition: str) -> Json:
    definitions = azure.sheets.spec("aks")["definitions"]
    return filled(document, definitions[definition], definitions)


def assert_none_is_sent(azure: Azure, path: str, shown: Json, **request: Any) -> None:
    azure.play("PUT", path, "error-400-flat")
    azure.kratchet.start(**request).ends("failed")
    [put] = azure.stub.sent("PUT", path)
    sent = {"method": "PUT", "path": path, "query": put.target.partition("?")[2]}

    def read_only_in(body: Json) -> list[str]:
        problems = checker("aks", azure.sheets).problems(sent | {"body": body})
        return [problem for problem in problems if problem.startswith("read-only")]

    assert "read-only field properties.status.provisioningError" in read_only_in(shown)
    assert read_only_in(put.json()) == []


def test_a_cluster_put_has_no_read_only_field(azure: Azure) -> None:
    cluster = with_read_only(azure, azure.body("cluster-alias-etag"), "ManagedCluster")
    newer = cluster["properties"]["kubernetesVersion"] + ".99"
    azure.register(cluster)
    azure.stub.on("GET", azure.versions, {"values": []})
    azure.offer(newer)
    assert_none_is_sent(azure, azure.path, cluster, version=newer, scope="control_plane")


def test_a_pool_put_has_no_read_only_field(azure: Azure) -> None:
    pool = with_read_only(azure, azure.body("pool"), "AgentPool")
    name, newer = pool["name"], pool["properties"]["orchestratorVersion"] + "0"
    cluster = with_read_only(azure, azure.body("cluster-after"), "ManagedCluster")
    azure.register(on_version(cluster, newer))
    azure.stub.on("GET", azure.pool_path(name), pool)
    azure.offer_pool(name, newer)
    assert_none_is_sent(azure, azure.pool_path(name), pool, version=newer, node_pools=[name])
