"""Requests made up from the OpenAPI schema find no 500, hang or reply outside the schema."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.service.api.helpers import ASYNC, classes, job_in, ok, quantities, train

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("PLSERVE_TEST_EXAMPLES", 10))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def stock(http):
    """Real names for the parts of a path, since made-up ones would reach only the 404."""
    records = [
        train(http, quantities(), alias="live"),
        train(http, permutations=9, nested=True),
        train(http, cv=None),
        train(http, engine="perceptron"),
        train(http, engine="svm", kernel="rbf"),
        train(http, {"X": classes()["X"]}, engine="pca"),
    ]
    job = job_in(http, ok(http.post("/compare", json=classes(), headers=ASYNC), 202), "succeeded")
    return [record["model_id"] for record in records], job["job_id"]


def make_plausible(case, model_id, job_id):
    """Keep the made-up options, and give them a real model and usable data."""
    for name in case.path_parameters or {}:
        case.path_parameters[name] = {"id": job_id}.get(name, model_id)
    if case.path.startswith("/aliases/"):
        case.path_parameters["name"] = "live"
    for fields in (case.query, case.body):
        if isinstance(fields, dict) and "model_id" in fields:
            fields["model_id"] = model_id
    if isinstance(case.body, dict) and "X" in case.body:
        for name in ("feature_names", "sample_ids", "target_names", "groups", "sample_weight"):
            case.body.pop(name, None)
        labelled = (
            case.path in ("/train", "/compare", "/evaluate") and case.body.get("engine") != "pca"
        )
        case.body |= classes() if labelled else {"X": classes()["X"]}


def fuzz(operation, url, model_ids, job_id):
    statuses = set()
    cases = st.one_of([operation.as_strategy(mode) for mode in schemathesis.GenerationMode])

    @seed(0)
    @settings(
        max_examples=EXAMPLES, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(cases, st.sampled_from([*model_ids, None, None]))
    def run(case, model_id):
        if model_id:
            make_plausible(case, model_id, job_id)
        statuses.add(case.call_and_validate(url, checks=CHECKS, timeout=60).status_code)

    run()
    return statuses


def test_no_request_gets_a_500_or_a_reply_outside_the_schema(make_server, subtests):
    server = make_server(max_permutations=20)
    model_ids, job_id = stock(server.http)
    schema = schemathesis.openapi.from_dict(ok(server.http.get("/openapi.json")))
    operations = [result.ok() for result in schema.get_all_operations()]
    statuses = set()
    # Last, what takes the models away.
    for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
        with subtests.test(operation.label):
            statuses |= fuzz(operation, server.url, model_ids, job_id)
    assert statuses >= {200, 201, 204, 404, 422}
    assert '"level":"error"' not in server.log()
