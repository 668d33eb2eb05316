"""The page's own files: served without a key, under a policy, with no outside link."""

import re

import pytest

from plserve.web.forms import form_schemas
from plserve_models.options import ENGINE_OPTIONS


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_and_all_they_load_need_no_key_and_use_relative_links(make_client, path):
    client = make_client(api_key="a-key-that-no-request-here-sends")
    page = client.get(path)
    rules = dict(rule.split(" ", 1) for rule in page.headers["Content-Security-Policy"].split("; "))
    assert rules["default-src"] == "'none'"
    assert "unsafe" not in rules["script-src"]
    links = re.findall(r'(?:src|href)="([^"#]+)"', page.text)
    assert links
    for link in links:
        assert re.fullmatch(r"docs|static/[\w.-]+", link)
        assert client.get(f"/{link}").status_code == 200


def test_an_unchanged_file_is_not_sent_again(client):
    tag = client.get("/static/main.js").headers["ETag"]
    assert client.get("/static/main.js", headers={"If-None-Match": tag}).status_code == 304
    assert client.get("/static/api.js", headers={"If-None-Match": tag}).status_code == 200


@pytest.mark.parametrize("name", ["routes.py", "..%2Froutes.py", "absent.js"])
def test_only_the_listed_files_are_served(client, name):
    assert client.get(f"/static/{name}").status_code == 404


def test_the_forms_have_every_declared_option():
    schemas = form_schemas()
    for engine, options in ENGINE_OPTIONS.items():
        assert set(schemas["engines"][engine]["properties"]) == set(options.model_fields)
    assert schemas["compare"]["cv"]["default"] == {"folds": 5, "repeats": 3}
