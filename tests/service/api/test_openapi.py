"""The OpenAPI document is whole, and true to the service."""

import json
import re

import jsonschema_rs

from tests.service.api.helpers import ASYNC, classes, job_in, ok, table


def check_reply(document, method, path, reply):
    """The status must be declared, and the body must match its schema with no field to spare."""
    declared = document["paths"][path][method]["responses"][str(reply.status_code)]
    schema = declared["content"][reply.headers["Content-Type"]]["schema"]
    closed = {
        name: {"additionalProperties": False} | each
        for name, each in document["components"]["schemas"].items()
    }
    jsonschema_rs.validate(schema | {"components": {"schemas": closed}}, reply.json())


def test_every_field_is_described_and_every_reference_resolves(client):
    document = ok(client.get("/openapi.json"))
    schemas = document["components"]["schemas"]
    references = set(re.findall(r'"\$ref": "([^"]*)"', json.dumps(document)))
    assert references == {f"#/components/schemas/{name}" for name in schemas}
    for name, schema in schemas.items():
        for field, about in schema["properties"].items():
            assert about.get("description"), f"{name}.{field}"
    for operation in (each for path in document["paths"].values() for each in path.values()):
        assert operation["summary"]
        assert all(parameter["description"] for parameter in operation.get("parameters", ()))


def test_examples_run_and_replies_match_their_schemas(client):
    document = ok(client.get("/openapi.json"))
    paths = document["paths"]
    calls = [
        (method, path, content["schema"], example["value"])
        for path in sorted(paths, key=lambda path: path != "/train")
        for method, operation in paths[path].items()
        for content in operation.get("requestBody", {}).get("content", {}).values()
        for example in content.get("examples", {}).values()
    ]
    assert len(calls) > 10
    for method, path, schema, body in calls:
        jsonschema_rs.validate(schema | {"components": document["components"]}, body)
        version = client.get("/models/example").json().get("model_id")
        ref = "hba1c" if path.endswith("/adjust") else "example"
        url = path.format(ref=ref, name="production", version=version)
        reply = client.request(method, url, json=body)
        assert reply.is_success, reply.text
        check_reply(document, method, path, reply)

    upload = {"files": table(classes()), "data": {"target": "kind"}}
    check_reply(document, "post", "/preview", client.post("/preview", **upload))
    job = job_in(client, ok(client.post("/train", **upload, headers=ASYNC), 202), "succeeded")
    for model in ok(client.get("/models"))["items"]:
        ref = model["model_id"]
        for path in paths.keys() - {"/metrics", "/models/{ref}/report", "/openapi.json"}:
            if "get" in paths[path]:
                url = path.format(ref=ref, version=ref, id=job["job_id"])
                reply = client.get(url, params={"model_id": ref} if path == "/components" else {})
                assert reply.is_success, reply.text
                check_reply(document, "get", path, reply)
    check_reply(document, "get", "/models/{ref}", client.get("/models/absent"))
