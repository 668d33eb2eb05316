"""A simulated lab: a model trained on n samples, and then one sample and reference a day."""

from dataclasses import fields, replace

import numpy as np

from plserve_models.monitoring import History, monitor
from plserve_models.validation.checks import held_out_errors
from tests.models.helpers import classes_of, latent, predict, train

DAY = 86_400_000


def lab(n, days, seed=0, m=1, *, heavy_tails=False):
    """The model, and X and Y of the later samples."""
    X, Y = latent(n + days, 30, m, seed, noise=0 if heavy_tails else 1)
    if heavy_tails:
        Y += np.random.default_rng([seed, 3]).standard_t(3, Y.shape)
    return train(X[:n], Y[:n]), X[n:], Y[n:]


def classifying_lab(n, days, seed=0):
    """As `lab`, with two classes."""
    X, Y = latent(n + days, 30, 1, seed, noise=1)
    labels = classes_of(Y).tolist()
    return train(X[:n], labels[:n]), X[n:], labels[n:]


def history_of(model, X, reference=None, **given):
    found, n = predict(model, X), len(X)
    parts = {
        "at": np.arange(n) * DAY,
        "sample_ids": [f"s{day}" for day in range(n)],
        "status": found.status,
        "t2": found.t2,
        "q": np.full(n, np.nan) if found.q is None else found.q,
        "values": found.values,
        "labels": found.labels,
        "confidence": None if found.probabilities is None else found.probabilities.max(axis=1),
        "reference_labels" if found.labels else "reference": reference,
        "recent": np.ones(n, dtype=bool),
    }
    return History(**parts | given)


def until(history, day):
    parts = {field.name: getattr(history, field.name) for field in fields(history)}
    return History(**{name: part if part is None else part[:day] for name, part in parts.items()})


def ever_drifting(model, history, days):
    return any(monitor(model, until(history, day)).state == "drifting" for day in days)


def with_check_samples(model, history, seed):
    """Adds three check samples to each day. They repeat to a fifth up to a half of an SEP."""
    rows = np.arange(len(history.at)).repeat(4)
    parts = {field.name: getattr(history, field.name) for field in fields(history)}
    found = History(**{k: v if v is None else np.array(v)[rows] for k, v in parts.items()})
    ids, random = found.sample_ids.tolist(), np.random.default_rng([seed, 4])
    for place, share in enumerate((0.2, 0.35, 0.5), 1):
        own, sd = slice(place, None, 4), share * held_out_errors(model.summary)
        ids[own] = [f"QC{place}"] * len(history.at)
        found.values[own] = history.values[place] + sd * random.normal(size=history.values.shape)
        found.reference[own], found.status[own] = np.nan, "ok"
    return replace(found, sample_ids=ids, status=found.status.tolist())


def stable_year(model, history, per_day=1):
    """Whether a daily look ever finds drift in a year, and the share of days in doubt."""
    days = counted = range(1, 366)
    if history.labels:  # To save time, skip most of the days that bring only good news.
        bad = np.not_equal(history.labels, history.reference_labels)
        bad |= np.array(history.status) != "ok"
        counted = days[::15]
        days = [day for day in days if bad[day - 1] or day in counted]
    found = {day: monitor(model, until(history, day * per_day)) for day in days}
    alarm = any(each.state == "drifting" for each in found.values())
    return alarm, np.mean([found[day].in_doubt for day in counted])


def false_alarm(model, X, y):
    return stable_year(model, history_of(model, X, y))[0]


def caught(model, X, y, start):
    """Whether a fault in `y`, from the day after `start`, is found within 30 references."""
    return ever_drifting(model, history_of(model, X, y), range(start + 30, start, -1))


def with_bias(model, X, Y, start, sign):
    """The references of an instrument that is one true SEP off from the day after `start`."""
    sep = np.std(predict(model, X).values - Y)
    return np.vstack([Y[:start], Y[start:] + sign * sep])


def with_guesses(labels, start):
    """The references of a classifier that is no better than chance from the day after `start`."""
    return labels[:start] + labels[start:][::-1]
