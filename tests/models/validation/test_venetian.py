"""Venetian blinds."""

import numpy as np
import pytest

from tests.models.helpers import assert_close, latent, noise, posed, train


@pytest.mark.parametrize("cv", ["venetian", {"folds": "venetian"}])
def test_every_tenth_sample_shares_a_fold(cv):
    X, Y = latent(35, 8)
    summary = train(X, Y, cv=cv, nested=True).summary
    by_ids = train(X, Y, cv={"folds": (np.arange(35) % 10).tolist()}).summary
    assert_close(summary.validation.press, by_ids.validation.press)
    assert summary.options["cv"] == {"folds": "venetian", "repeats": 1}


@pytest.mark.parametrize("field", ["groups", "sample_ids"])
@pytest.mark.parametrize("count", [4, 23])
def test_groups_are_dealt_whole_in_the_order_of_the_file(field, count):
    order = np.tile(np.arange(count), 3)
    names = [f"s{99 - group}" for group in order]
    folds = posed(*latent(3 * count, 2), cv="venetian", **{field: names})[1]
    assert (folds.assignment[0] == order % 10).all() and folds.count == min(count, 10)


def test_no_class_falls_into_one_fold():
    labels = np.where(np.arange(40) % 10 == 3, "rare", "usual")
    folds = posed(noise(40, 2), labels, cv="venetian")[1]
    assert len(set(folds.assignment[0, labels == "rare"])) == 4
