"""The training samples of a large model, thinned to what a score plot can show."""

from dataclasses import replace
from typing import Any

import numpy as np

from plserve.report.subject import Subject
from plserve_models.arrays import picked
from plserve_models.model import Model
from plserve_models.results import Samples


def thinned_samples(model: Model, most: int) -> Samples:
    """About `most` samples, chosen as a report chooses them."""
    subject = Subject(model, most)
    if len(subject.samples.roles) <= most:
        return subject.samples
    rows = subject.thinned(subject.plot_data.scores, most)
    columns: dict[str, Any] = {
        name: picked(column, rows) if isinstance(column, list) else column[rows]
        for name, column in vars(subject.samples).items()
        if isinstance(column, list | np.ndarray)
    }
    return replace(subject.samples, **columns)
