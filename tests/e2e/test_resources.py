"""Memory stays within what was reserved for it, and limits refuse before memory is taken."""

import sys

import pytest

from benchmarks.reliability import footprint, limits

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="memory is read and capped as on Linux"),
]


@pytest.mark.parametrize("name", footprint.CASES)
def test_the_estimate_bounds_the_peak(name):
    found = footprint.measure(footprint.CASES[name])
    assert found.finished and 0 < found.peak <= found.estimate


@pytest.mark.parametrize("name", ["wide", "tall"])
def test_the_largest_matrix_takes_under_four_times_its_size(name):
    case = footprint.LARGEST[name]
    found, matrix = footprint.measure(case), 8 * case.n * case.p
    assert matrix + found.peak < 4 * matrix + 300e6
    assert found.peak <= found.estimate < 0.6 * 8e9  # the budget of an 8 GB machine


def test_each_limit_is_refused_under_a_cap_on_memory(tmp_path):
    problems = [problem for _, problem, _ in limits.refusals(tmp_path)]
    assert {problem["status"] for problem in problems} == {413}
    codes = {"body_too_large", "too_many_cells", "too_many_permutations", "memory_limit"}
    assert {problem["code"] for problem in problems} >= codes
