"""A simulated lab: a model trained on n samples, and then one sample and reference a day."""

from dataclasses import fields

import numpy as np

from plserve_models.monitoring import History, monitor
from tests.models.helpers import classes_of, latent, predict, train

DAY = 86_400_000


def lab(n, days, seed=0, m=1, **given):
    """The model, and X and Y of the later samples."""
    X, Y = latent(n + days, 30, m, seed, noise=1)
    return train(X[:n], Y[:n], **given), X[n:], Y[n:]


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
        "reference_labels" if found.labels else "reference": reference,
        "recent": np.ones(n, dtype=bool),
    }
    return History(**parts | given)


def until(history, day):
    parts = {field.name: getattr(history, field.name) for field in fields(history)}
    return History(**{name: part if part is None else part[:day] for name, part in parts.items()})


def ever_drifting(model, history, days):
    return any(monitor(model, until(history, day)).state == "drifting" for day in days)


def false_alarm(model, X, y):
    """Whether a stable instrument is called drifting on any day of a year."""
    history, days = history_of(model, X, y), np.arange(1, 366)
    if history.labels:  # To save time, skip the days that bring only good news.
        bad = (np.array(history.labels) != y) | (np.array(history.status) != "ok")
        days = days[bad[: len(days)]]
    return ever_drifting(model, history, days)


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
