"""Candidates side by side, on shared outer folds or on a test set."""

import numpy as np
import pytest
from scipy import stats

from plserve_models.data.dataset import Dataset
from plserve_models.model.evaluation import evaluate
from plserve_models.options import CompareOptions, parse
from plserve_models.training.comparison import compare
from tests.models.helpers import assert_close, classes_of, latent, posed, predict, refused, train

X, Y = latent(60, 12, noise=2)
LABELS = classes_of(Y)


def compared(X, y, test=None, **given):
    return compare(Dataset(X=X, y=y), parse(CompareOptions, given), test)


@pytest.mark.parametrize(("y", "count"), [(LABELS, 9), (Y, 3)])
def test_the_default_candidates_suit_the_task(y, count):
    results = compared(X[:20], y[:20], cv={"folds": 2}).results
    assert len({result.name for result in results}) == count and results[-1].name == "auto"
    assert min(abs(result.difference_from_best.mean) for result in results) == 0


def test_outer_folds_equal_models_trained_without_them_and_give_the_corrected_interval():
    cv, candidates = {"folds": 3, "repeats": 2}, [{"n_components": 1, "keep": 1}, {"engine": "svm"}]
    results = compared(X, LABELS, cv=cv, candidates=candidates).results
    held_sets = [row == fold for row in posed(X, LABELS, cv=cv)[1].assignment for fold in range(3)]

    def accuracy(options, held):
        return np.mean(
            predict(train(X[~held], LABELS[~held], **options), X[held]).labels == LABELS[held]
        )

    scores = np.array([[accuracy(r.options, held) for held in held_sets] for r in results])
    assert_close([result.metrics.accuracy for result in results], scores.mean(axis=1))
    worse = np.argmin([result.difference_from_best.lower for result in results])
    gaps, found = scores[worse] - scores[1 - worse], results[worse].difference_from_best
    assert found.mean <= 0
    reach = stats.t.ppf(0.975, 5) * np.sqrt((1 / 6 + 1 / 2) * gaps.var(ddof=1))
    assert_close([found.lower, found.mean, found.upper], gaps.mean() + np.array([-reach, 0, reach]))


@pytest.mark.parametrize("y", [LABELS, Y], ids=["classes", "quantities"])
def test_on_a_test_set_the_options_give_the_same_result_through_train(y):
    test = Dataset(X=X[30:], y=y[30:])
    candidates = [{"name": "own", "preprocess": [{"step": "snv"}]}, {"keep": 3, "scale": "pareto"}]
    comparison = compared(X[:30], y[:30], test, candidates=candidates)
    assert [result.name for result in comparison.results] == ["own", "sparse pls"]
    for result in comparison.results:
        expected = evaluate(train(X[:30], y[:30], **result.options), test)
        assert_close(result.metrics.rmse, expected.metrics.rmse)
        assert result.misclassified == expected.misclassified


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        ({"engine": "pca"}, "predicts nothing"),
        ({"kernel": "rbf"}, "'kernel' is not an option"),
        ({"permutations": 9}, "cannot be set for one"),
        ({"cv": {"folds": [1, 2] * 30}}, "fold IDs"),
        ({"name": 3}, "`name`"),
    ],
)
def test_a_bad_candidate_is_named_by_its_place(candidate, message):
    with refused(f"candidate 2: .*{message}"):
        compared(X, LABELS, candidates=[{}, candidate])


def test_equal_errors_on_a_test_set_leave_room_for_a_difference():
    test = Dataset(X=X[30:], y=LABELS[30:])
    best, twin = compared(X[:30], LABELS[:30], test, candidates=[{}, {}]).results
    reach = stats.t.ppf(0.975, 29) * np.sqrt(1 / 29 / 30)
    assert best.difference_from_best.upper == twin.difference_from_best.mean == 0
    assert_close(
        [twin.difference_from_best.lower, twin.difference_from_best.upper], [-reach, reach]
    )
