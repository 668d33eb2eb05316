"""The examples in the guides and in the reference pages do what they show."""

import os
import re
import subprocess
import sys

import pytest

from tests import pages

GUIDES = ["calibrate", "scans", "recalibrate", "lims", "backup", "panel"]


def has_r():
    command = "Rscript -e 'library(httr)'"
    return subprocess.run(command, shell=True, capture_output=True, check=False).returncode == 0


@pytest.mark.slow
def test_the_guides_in_order(make_server, tmp_path):
    assert set(GUIDES) == {page.stem for page in (pages.ROOT / "docs/guides").glob("*.md")}
    examples = [example for name in GUIDES for example in pages.examples(f"docs/guides/{name}.md")]
    with_r = bool(os.environ.get("CI")) or has_r()
    pages.run([e for e in examples if with_r or e.language != "r"], make_server(), tmp_path)
    if not with_r:
        pytest.skip("All examples passed but the one in R, which needs Rscript and httr.")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        "docs/api.md",
        "docs/tables.md",
        "docs/pipelines.md",
        "docs/cli.md",
        "docs/client.md",
        "docs/history.md",
    ],
)
def test_a_reference_page(page, make_server, tmp_path):
    pages.run(pages.examples(page), make_server(), tmp_path)


def test_the_guides_import_only_what_comes_with_plserve():
    code = "".join(e.code for name in GUIDES for e in pages.examples(f"docs/guides/{name}.md"))
    imported = set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE))
    assert imported - sys.stdlib_module_names == {"numpy", "plserve"}


def test_the_readmes_calls(make_server, tmp_path):
    pages.run(pages.commands("README.md", "curl"), make_server(), tmp_path)


@pytest.mark.parametrize(
    "example",
    [
        pages.Example("page:1", "sh", "curl localhost:8000/models/absent\n"),
        pages.Example("page:1", "python", "raise ValueError\n"),
        pages.Example("page:1", "sh", "echo 2 components\n", shown=["3 ..."]),
    ],
)
def test_a_wrong_example_fails(example, server, tmp_path):
    with pytest.raises(AssertionError, match="page:1"):
        pages.run([example], server, tmp_path)


def test_commands_are_picked_whole_from_a_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nmake serve  # then curl it\ncurl -F a=1 \\\n  -F b=2 host\nls\n```\n")
    assert [found.code for found in pages.commands(page, "curl")] == [
        "curl -F a=1 \\\n  -F b=2 host"
    ]
