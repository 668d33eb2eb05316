"""The feature table of a linear blend gives its predictions, by the steps in docs/auto.md."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from plserve import writers
from plserve_models.model import inspection
from plserve_models.model.correction import Correction
from tests.models.engines.test_auto import NAMES, auto, curved_model, spectra
from tests.models.helpers import assert_close, noise, predict


def corrected(name, sample, table):
    """A sample, as a series by feature, after a term's steps. The covariate stays as it is."""
    x, result = sample[NAMES].to_numpy(), sample.copy()
    if name == "snv":
        result[NAMES] = (x - x.mean()) / x.std(ddof=1)
    elif name == "emsc":
        powers = np.vander(np.linspace(-1, 1, len(x)), 3)
        b, *rest = np.linalg.lstsq(np.c_[table.reference_emsc[NAMES], powers], x)[0]
        result[NAMES] = (x - powers @ rest) / b
    return result


def test_the_csv_gives_the_values():
    (X, Y), names = spectra(40), ["heat", *NAMES[::-1]]
    X = np.c_[noise(40, 1), X * np.exp(noise(40, 1, seed=3) / 5)]
    model = auto(X, Y[:, 0] + noise(40, 1, seed=2)[:, 0] / 5, linear=True, feature_names=names)
    found = inspection.features(model)
    table = pd.read_csv(io.BytesIO(writers.to_csv(found, "m")), dtype={0: str}, index_col=0)
    terms, sample = [term.name for term in found.equation.terms], pd.Series(X[0] + 0.01, names)
    assert sorted(terms) == ["emsc", "snv", "x"]
    value = table.equation_intercept.iloc[0] + sum(
        corrected(name, sample, table) @ table[f"equation_{name}"] for name in terms
    )
    assert value == pytest.approx(predict(model, X[:1] + 0.01).values[0, 0], rel=1e-9)


def test_an_adjustment_is_part_of_the_equation():
    X, Y = noise(20, 3) + 2 * np.arange(3), noise(20, 2, seed=1)
    model = auto(X, Y + X[:, :2], linear=True)
    correction = Correction(slope=np.array([2, 0.5]), coefficients=noise(3, 2), offset=Y[0])
    model = replace(model, predictor=replace(model.predictor, correction=correction))
    found = inspection.features(model)
    ordered = X[:, [int(name) - 1 for name in found.feature_names]]
    values = found.equation.intercept + sum(ordered @ t.coefficients for t in found.equation.terms)
    assert_close(values, predict(model, X).values)


def test_kernel_members_have_no_equation():
    assert inspection.features(curved_model()).equation is None
