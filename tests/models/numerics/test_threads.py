"""Sharing the cores among BLAS, passes over an array, and calls that compute at once."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from plserve_models.numerics import threads
from plserve_models.validation.batched import plan, spaces
from tests.models.helpers import latent
from tests.models.validation.test_batched import assert_equals_refits

TWO_CALLERS = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from plserve_models.numerics import threads

def width():
    return min(library["num_threads"] for library in threadpool_info())

def blas_threads(busy, operations):
    with threads.computing(busy), threads.large_product(operations):
        return width()

first, second = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
print(width(), blas_threads(1, 1e6), width(), first.submit(blas_threads, 1, 1e12).result())
print(second.submit(blas_threads, threads.cores(), 1e12).result())
threads.share_among(1)
print(width(), blas_threads(1, 1e12))
threads.share_among(threads.cores())
print(blas_threads(1, 1e12))
"""

CAPPED_BY_THE_USER = """
from threadpoolctl import threadpool_info, threadpool_limits
from plserve_models.numerics import threads

def width():
    return min(library["num_threads"] for library in threadpool_info())

def compute():
    with threads.computing(), threads.large_product(1e12):
        print(width(), threads.idle_cores())
    print(width())

for _ in range(2):
    with threadpool_limits(1):
        compute()
    compute()
"""

FORKED = """
import os, threading
from plserve_models.numerics import threads

def meet():
    barrier = threading.Barrier(2)
    threads.side_by_side(barrier.wait, [10, 10])

meet()
if os.fork():
    raise SystemExit(os.wait()[1] != 0)
meet()
"""


@pytest.fixture
def three_cores(monkeypatch):
    """Spread even small passes, however many cores the tests have."""
    monkeypatch.setattr(threads, "idle_cores", lambda: 3)
    monkeypatch.setattr(threads, "_count", lambda **_: None)
    monkeypatch.setattr(threads, "CELLS_WORTH_A_THREAD", 1)
    monkeypatch.setattr(threads, "CACHED_CELLS", 1)
    monkeypatch.setattr(spaces, "_WIDEST_SLAB", 7)
    monkeypatch.setattr("plserve_models.validation.batched.covariance.CELLS_WORTH_A_THREAD", 1)
    monkeypatch.setattr("plserve_models.validation.batched.covariance.CACHED_CELLS", 1)


@pytest.mark.skipif(threads.cores() < 2, reason="needs two cores")
def test_blas_widens_only_for_a_large_product_on_idle_cores():
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    seen = subprocess.check_output([sys.executable, "-c", TWO_CALLERS], env=variables)
    assert seen.split() == b"2 1 2 2  1  1 2  1".split()


@pytest.mark.skipif(threads.cores() < 2, reason="needs two cores")
def test_a_call_keeps_to_the_users_present_cap_on_blas_and_leaves_it_as_it_was():
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    seen = subprocess.check_output([sys.executable, "-c", CAPPED_BY_THE_USER], env=variables)
    assert seen.split() == b"1 1 1  2 2 2".split() * 2


@pytest.mark.skipif(threads.cores() < 2 or not hasattr(os, "fork"), reason="needs fork, two cores")
def test_a_forked_child_has_threads_of_its_own():
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", FORKED], env=variables, check=True)


def test_nested_passes_from_many_callers_keep_their_order(three_cores):
    def table(size):
        def row(i):
            return threads.side_by_side(lambda j: i * j, range(size))

        return threads.side_by_side(row, range(size))

    with ThreadPoolExecutor(6) as callers:
        for size, found in enumerate(callers.map(table, range(12))):
            assert found == np.outer(range(size), range(size)).tolist()


def test_a_fault_in_any_block_is_raised(three_cores):
    for bad in range(20):
        with pytest.raises(ZeroDivisionError):
            threads.side_by_side(lambda i, bad=bad: 1 / (i - bad), range(20))


@pytest.mark.parametrize("keep", [None, 9])
@pytest.mark.parametrize(("n", "p"), [(40, 50), (900, 12)])
def test_slabs_and_chunks_equal_refits(three_cores, monkeypatch, n, p, keep):
    monkeypatch.setattr(plan, "_QUICK", 0)
    monkeypatch.setattr("plserve_models.engines.pls.validation._FEWEST_COEFFICIENTS", 1)
    weights = np.linspace(0.5, 2, n)
    given = {"n_components": 3, "keep": keep, "cv": {"folds": 3}, "sample_weight": weights}
    assert_equals_refits(*latent(n, p, 2), given)


def test_slabs_of_folds_with_their_own_steps_equal_refits(three_cores):
    X, Y = latent(20, 30)
    X[[3, 8], [4, 22]] = np.nan
    X += 60 + 20 * np.sin(np.arange(30))
    steps = [{"step": "impute"}, {"step": "msc"}]
    assert_equals_refits(X, Y, {"n_components": 3, "cv": {"folds": 3}, "preprocess": steps})
