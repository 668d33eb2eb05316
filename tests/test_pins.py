"""constraints.txt keeps up with pyproject.toml. `make lock` mends a failure here."""

import tomllib
from itertools import chain

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.pages import ROOT


def test_every_dependency_has_a_pin_that_suits_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [line.split()[0].split("==") for line in lines if not line.startswith("#")]
    declared = chain(project["dependencies"], *project["optional-dependencies"].values())
    for wanted in map(Requirement, declared):
        versions = [version for name, version in pins if name == canonicalize_name(wanted.name)]
        assert versions, f"{wanted} has no pin"
        assert all(version in wanted.specifier for version in versions), wanted


def test_what_users_install_has_an_upper_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    installed = chain(project["dependencies"], project["optional-dependencies"]["cluster"])
    for wanted in map(Requirement, installed):
        assert any(bound.operator == "<" for bound in wanted.specifier), wanted
