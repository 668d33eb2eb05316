"""The training samples of a large model, thinned to what a score plot can show."""

from plserve.report.subject import Subject
from plserve_models.model import inspection
from plserve_models.model.model import Model
from plserve_models.results import Samples


def thinned_samples(model: Model, most: int) -> Samples:
    """About `most` samples, chosen as a report chooses them."""
    subject = Subject(model, most)
    if subject.n_sent <= most:
        return inspection.samples(model)
    return inspection.samples(model, subject.thinned(subject.plot_data.scores, most))
