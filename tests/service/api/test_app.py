"""What a maintainer adds in FastAPI's usual ways works, is described, and is guarded."""

from typing import Annotated

import pytest
from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.testclient import TestClient
from pydantic import BaseModel

from plserve.api import create_app
from plserve.api.dependencies import PlainCall, needs
from plserve.settings import Settings
from tests.service.api.helpers import bearer, classes, ok, refused, train


class Note(BaseModel):
    text: str


def site(site: str = "main"):
    return site


@pytest.fixture
def client(tmp_path):
    app = create_app(Settings(data_dir=tmp_path))
    app.openapi()

    @app.get("/sum")
    def add(terms: Annotated[list[int], Query()]):
        if len(terms) > 3:
            raise HTTPException(409, "Too many terms.", {"X-Most": "3"})
        return {"sum": sum(terms)}

    router = APIRouter()

    @router.post("/notes")
    def sign(note: Note, call: PlainCall) -> Note:
        """Sign a note."""
        return Note(text=f"{note.text}, {call.caller.name}")

    @app.middleware("http")
    async def mark(request, call_next):
        response = await call_next(request)
        response.headers["X-Seen"] = str(response.status_code)
        return response

    app.include_router(router, prefix="/lab", dependencies=[needs("read"), Depends(site)])
    app.include_router(router, prefix="/office")
    app.add_middleware(GZipMiddleware, minimum_size=1)
    with TestClient(app, base_url="http://127.0.0.1:8000") as client:
        yield client


def test_added_routes_answer_and_refuse_like_the_others(client):
    assert ok(client.get("/sum?terms=1&terms=2")) == {"sum": 3}
    assert refused(client.get("/sum?terms=x"), 422, "invalid_option")["field"] == "terms"
    refused(client.get("/sum?terms=1&colour=red"), 422, "unknown_option")
    refused(client.post("/lab/notes?site=a&site=b", json={"text": "Hi"}), 422, "invalid_option")
    assert refused(client.post("/lab/notes", json={}), 422, "missing_field")["field"] == "text"
    refused(client.post("/lab/notes", json=[]), 422, "invalid_option")
    too_many = client.get("/sum", params={"terms": [1] * 4})
    assert refused(too_many, 409, "conflict")["detail"] == "Too many terms."
    assert too_many.headers["X-Most"] == "3"


def test_added_routes_need_a_key_and_admin_unless_they_name_a_role(client, service):
    keys = {role: bearer(service.store, role) for role in ("predict", "read", "train", "admin")}
    refused(client.get("/sum?terms=1"), 401, "unauthorized")
    refused(client.get("/sum?terms=1", headers=keys["train"]), 403, "role_too_low")
    ok(client.get("/sum?terms=1", headers=keys["admin"]))
    note = {"url": "/lab/notes?site=north", "json": {"text": "Hi"}}
    refused(client.post(**note, headers=keys["predict"]), 403, "role_too_low")
    assert ok(client.post(**note, headers=keys["read"])) == {"text": "Hi, read"}
    refused(
        client.post("/office/notes", json={"text": ""}, headers=keys["read"]), 403, "role_too_low"
    )


def test_added_routes_are_in_openapi_with_their_role_and_errors(client):
    document = ok(client.get("/openapi.json"))
    sign = document["paths"]["/lab/notes"]["post"]
    assert (sign["summary"], sign["description"]) == ("Sign a note.", "Needs the role `read`.")
    assert list(sign["responses"]["422"]["content"]) == ["application/problem+json"]
    assert "Note" in document["components"]["schemas"]
    assert "`admin`" in document["paths"]["/sum"]["get"]["description"]


def test_added_middleware_sees_small_predictions_and_errors_but_no_stranger(client, service):
    body = {"model_id": train(client)["model_id"], "X": classes()["X"][:1]}
    for _ in ("the model is loaded on a thread", "the event loop answers"):
        reply = client.post("/predict", json=body)
        assert (reply.headers["X-Seen"], reply.headers["Content-Encoding"]) == ("200", "gzip")
    assert client.post("/predict", json=body | {"X": [[1]]}).headers["X-Seen"] == "422"
    assert client.get("/models/absent").headers["X-Seen"] == "404"
    bearer(service.store, "admin")
    stranger = client.post("/predict", json=body)
    assert stranger.status_code == 401 and "X-Seen" not in stranger.headers
