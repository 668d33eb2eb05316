"""The promises of docs/trust.md."""

import numpy as np
import pytest
from scipy import stats

from tests.datasets import load, reference
from tests.models import studies
from tests.models.helpers import train, warnings_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "n"), [(name, n) for name, sizes in studies.SIZES.items() for n in sizes]
)
def test_limits_and_intervals_hold_on_new_samples(name, n):
    found = studies.verdicts(name, n, 40)
    assert 0.02 <= found["over_q"][0] <= 0.08
    assert found["flagged"][0] <= 0.07
    assert found["caught"][0] == 1
    if name not in ("colon", "srbct"):
        assert 0.92 <= found["covered"][0] <= 0.98
    if name != "tall":
        assert found["over_q"][1] > 0.1


@pytest.mark.parametrize(("name", "n"), studies.UNSUPERVISED)
def test_limits_from_principal_components_hold_too(name, n):
    found = studies.verdicts(name, n, 40, engine="pca")
    assert 0.02 <= found["over_q"][0] <= 0.08
    assert found["flagged"][0] <= 0.07
    assert found["caught"][0] == 1


@pytest.mark.parametrize(("name", "n", "given"), studies.BATCH_SOURCES)
def test_sound_batches_seldom_count_as_shifted(name, n, given):
    assert max(studies.batch_alarms(name, n, 40, **given).values()) <= 0.02


def test_a_wavelength_error_shows_in_the_batch_before_the_samples():
    passed, warned = studies.wavelength_error(0.5, 20)
    assert passed > 0.5 and warned >= 0.9


@pytest.mark.parametrize("steps", studies.COUNT_STEPS.values())
@pytest.mark.parametrize(("n", "p"), studies.COUNT_SHAPES)
def test_the_odd_count_raises_no_flag(n, p, steps):
    _, flagged, caught = studies.unseen_counts(n, p, 10, preprocess=steps)
    assert flagged <= 0.01 and caught == 1


@pytest.mark.parametrize("scheme", studies.SCHEMES)
@pytest.mark.parametrize("engine", studies.ENGINES)
def test_p_values_on_noise_are_uniform(engine, scheme):
    p_values = studies.p_values(engine, scheme, 100)
    for level in (0.05, 0.25, 0.5):
        low, high = stats.binom.interval(0.999, len(p_values), level)
        # Accuracies tie, and a tie counts against the model.
        assert (low if "pls" in engine else low / 2) <= (p_values <= level).sum() <= high


@pytest.mark.parametrize("engine", studies.ENGINES)
def test_nested_accuracy_on_noise_is_chance(engine):
    training, _, nested = studies.accuracies_on_noise(engine, 60).T
    assert training.mean() > 0.9
    assert abs(nested.mean() - 0.5) < 3 * stats.sem(nested)


@pytest.mark.parametrize("name", studies.NOISE)
def test_noise_gets_its_warning(name):
    no_signal, replicates = studies.shares_warned(studies.NOISE[name], 50)
    assert no_signal >= 0.85 and replicates <= 0.05


@pytest.mark.parametrize("name", studies.SIGNAL)
def test_sound_data_get_neither_warning(name):
    assert studies.shares_warned(studies.SIGNAL[name], 50).max() <= 0.1


@pytest.mark.parametrize("name", studies.REPLICATES)
def test_replicates_get_their_warning(name):
    assert studies.shares_warned(studies.REPLICATES[name], 50)[1] >= 0.9


def test_warnings_on_the_public_data():
    for name in ("colon", "gasoline", "oliveoil"):
        assert warnings_of(train(load(name))) == {}
    assert np.corrcoef(load("srbct").X[[9, 72]])[0, 1] > 0.999999
    assert "'srbct10' and 'srbct73'" in warnings_of(train(load("srbct")))["replicates"]


@pytest.mark.parametrize(("name", "n"), studies.CLASSIFIED)
@pytest.mark.parametrize("engine", ["pls", "perceptron", "svm"])
def test_probabilities_are_calibrated(engine, name, n):
    claimed, right = studies.reliability(name, n, 20, engine=engine)
    assert -0.08 < claimed.mean() - right.mean() < 0.03


def test_a_wide_search_does_not_make_the_svm_too_sure():
    claimed, right = studies.reliability("weak", 30, 20, engine="svm", kernel="rbf", cv=5)
    assert abs(claimed.mean() - right.mean()) < 0.02


def test_sparse_pls_leads_the_linear_svm_on_colon():
    found = {name: 100 * each.mean() for name, each in studies.colon_splits().items()}
    expected = reference("colon_splits")["results"]["log10+rowstd+autoscale"]
    assert found["pls"] == pytest.approx(np.mean(expected["pls_loo"]))
    assert found["svm at C = 1"] == pytest.approx(np.mean(expected["svm_linear"]), abs=0.05)
    assert found["sparse pls"] - found["svm at C = 1"] >= 2
