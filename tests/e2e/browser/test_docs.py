"""/docs, used as a newcomer would on an empty store."""

import pytest

from tests.e2e.browser.steps import plate, table

pytestmark = pytest.mark.slow


def open_operation(page, method, path):
    block = page.locator(f".opblock-{method}", has=page.locator(f'[data-path="{path}"]'))
    block.locator(".opblock-summary-control").click()
    return block


def execute(page, block):
    with page.expect_response(lambda reply: reply.request.resource_type == "fetch") as waiting:
        block.get_by_role("button", name="Execute").click()
    assert waiting.value.ok, waiting.value.text()
    return waiting.value.json()


def test_every_example_runs_twice_from_the_top(page, make_server):
    server = make_server()
    paths = server.http.get("/openapi.json").json()["paths"]
    page.goto(f"{server.url}/docs")
    assert page.locator("[data-path]").first.get_attribute("data-path") == "/train"
    ran = 0
    for path, operations in paths.items():
        for method, operation in operations.items():
            content = operation.get("requestBody", {}).get("content", {})
            examples = content.get("application/json", {}).get("examples")
            if not examples or "{version}" in path:  # Only a model's own ID fits there.
                continue
            block = open_operation(page, method, path)
            for name in examples:
                block.locator(
                    ".opblock-section-request-body .examples-select select"
                ).select_option(name)
                execute(page, block)
                execute(page, block)
                ran += 1
            block.locator(".opblock-summary-control").click()
    assert ran > 10
    engines = {model["engine"] for model in server.http.get("/models").json()["items"]}
    assert engines >= {"pls", "perceptron", "svm", "pca"}


def test_uploads_send_only_what_was_filled_in(page, server):
    def upload(path, **fields):
        block = open_operation(page, "post", path)
        block.get_by_label("Request content type").select_option("multipart/form-data")
        block.locator('[data-property-name="file"] input[type=file]').set_input_files(
            table(plate())
        )
        for name, value in fields.items():
            block.locator(f'[data-property-name="{name}"] input[type=text]').fill(value)
        page.wait_for_timeout(500)  # Swagger UI takes in typed text after a pause.
        return execute(page, block)

    page.goto(f"{server.url}/docs")
    model = upload("/train", target="kind", engine="svm", kernel="rbf", C="1", gamma="0.1")
    assert (model["options"]["kernel"], model["aliases"], model["description"]) == ("rbf", [], None)
    predicted = upload("/predict", model_id=model["model_id"])
    assert predicted["sample_ids"] == [row[0] for row in plate()[1:]]
