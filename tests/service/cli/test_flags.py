"""Flags follow the declared options."""

import argparse
import subprocess
import sys

import pytest

from plserve.cli import COMMANDS, arguments
from plserve.cli.flags import given
from plserve.schemas.requests import Naming, TableFields
from plserve.settings import Settings
from plserve_models.options import ENGINE_OPTIONS, CompareOptions


def options(command, *words):
    parser = argparse.ArgumentParser()
    getattr(arguments, f"declare_{command}")(parser)
    return given(parser.parse_args([*words, "table.csv"]))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", {}),
        ("--n-components 3 --keep auto", {"n_components": 3, "keep": "auto"}),
        ("--C 1e-3 --keep null", {"C": 0.001, "keep": None}),
        ("--nested --no-scale-y", {"nested": True, "scale_y": False}),
        ("--alias 007 --description null", {"alias": "007", "description": "null"}),
        ("--target 1102,5 --sheet 2", {"target": "1102,5", "sheet": "2"}),
        ('--target 1.50 --target ["b","c"]', {"target": ["1.50", "b", "c"]}),
        ("--ignore [Fe] --missing-values=-999", {"ignore": "[Fe]", "missing_values": "-999"}),
        ("--classes 0 --classes NaN --classes 007", {"classes": [0, "NaN", "007"]}),
        ("--exclude-labels QC", {"exclude_labels": ["QC"]}),
        ("--cv 5:repeats=3", {"cv": {"folds": 5, "repeats": 3}}),
        ("--cv loo", {"cv": {"folds": "loo"}}),
        ("--cv null", {"cv": None}),
        ('--cv {"folds":[1,2]}', {"cv": {"folds": [1, 2]}}),
        ("--preprocess []", {"preprocess": []}),
        (
            '--preprocess log:base=2,snv --preprocess {"step":"msc"}',
            {"preprocess": [{"step": "log", "base": 2}, {"step": "snv"}, {"step": "msc"}]},
        ),
    ],
)
def test_values(line, expected):
    assert options("train", *line.split()) == expected


@pytest.mark.parametrize("steps", ["[{", "log:2", "select:keep=[1,2]"])
def test_a_misspelt_step_is_a_usage_error(command, steps):
    assert "--preprocess" in command("train", "t.csv", "--preprocess", steps, code=2).err


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("train", [*ENGINE_OPTIONS.values(), TableFields, Naming]),
        ("compare", [CompareOptions, TableFields]),
        ("serve", [Settings]),
    ],
)
def test_every_field_but_a_secret_has_a_flag(command, name, classes):
    words = command(name, "--help").out.replace(",", " ").split()
    fields = {field for kind in classes for field in kind.model_fields}
    without = {field for field in fields if f"--{field.replace('_', '-')}" not in words}
    assert without == fields & {"api_key", "database_url"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    assert name in command().out
    assert f"usage: plserve {name}" in command(name, "--help").out
    assert command("help", name).out == command(name, "--help").out


@pytest.mark.parametrize(
    ("words", "too_slow"),
    [("--help", {"pydantic"}), ("train --help", {"numpy", "httpx", "rich", "pydantic_settings"})],
)
def test_help_loads_little(words, too_slow):
    line = [sys.executable, "-X", "importtime", "-m", "plserve", *words.split()]
    loaded = set(subprocess.run(line, capture_output=True, text=True, check=True).stderr.split())
    assert "argparse" in loaded
    assert not too_slow & loaded


def test_a_wrong_setting_is_named_as_it_was_given(command, monkeypatch):
    assert "--workers is not valid" in command("serve", "--workers", "0", code=2).err
    monkeypatch.setenv("PLSERVE_PORT", "eighty")
    assert "PLSERVE_PORT is not valid" in command("serve", code=2).err
