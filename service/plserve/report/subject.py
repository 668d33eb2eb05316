"""The model that a report describes, with the results and names that its figures share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from plserve.report.parts import GREY, Json, Shows
from plserve.report.thinning import largest, thin_cloud
from plserve.report.wording import abbreviated, first_of
from plserve_models.model import inspection
from plserve_models.model.model import Model
from plserve_models.model.training_record import ROLES
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.options import Label
from plserve_models.results import (
    EvaluationRecord,
    Features,
    Metrics,
    OrthogonalView,
    SampleRole,
    Samples,
)
from plserve_models.wording import LONGEST_NAME, short

MOST_POINTS = 2500
MOST_RESPONSES = 12
# This many classes or batches get a colour and a symbol of their own, in 3-D too.
MOST_STYLES = 21


@dataclass(frozen=True)
class Series:
    """Samples with one style and one legend entry, such as a class."""

    name: str
    rows: Integers
    style: Json
    fitted: bool = True
    mixed: bool = False
    """Whether it pools several classes."""


def _tags(names: Sequence[Label]) -> list[str]:
    """Names short enough for a plot, which has more room for a few."""
    return abbreviated(names, 40) if len(names) <= 2 else abbreviated(names)


@dataclass(frozen=True)
class Evaluated:
    """A kept evaluation: when, by whom, and what it found."""

    at: str
    caller: str
    found: EvaluationRecord


class Subject:
    """Each class or response has a `name` for tables, and a shorter `tag` for plots."""

    def __init__(
        self, model: Model, most_points: int = MOST_POINTS, evaluations: Sequence[Evaluated] = ()
    ) -> None:
        self.evaluations = evaluations
        """Newest first."""
        self.most_points = most_points
        """How many points a figure may draw."""
        self._model, self.summary = model, model.summary
        self.estimates = model.estimates
        """Whether its values estimate the target, unlike a classifier's decision values."""
        self.observed, self.fitted = model.observations.values, model.fitted.values
        self.n_sent = len(model.observations.roles)
        self.limits = model.limits
        self.components = inspection.components(model, scored=False)
        self.plot_data = inspection.plot_data(model)
        self.class_names = abbreviated(self.summary.classes or [], LONGEST_NAME)
        self.class_tags = _tags(self.summary.classes or [])
        self.basis = "Held-out" if self.summary.validation else "Fitted"
        """Which predictions the figures show."""
        self.shows: Shows = "held-out" if self.summary.validation else "training"
        self.positive = int((self.summary.classes or [])[:1] != [self.summary.positive_class])
        """The positive class's place among two classes, and otherwise 1."""
        self.in_fit, self.batches = model.observations.fitted, model.observations.batches
        self.feature_names, self.boxes = model.used_features, model.features.boxes
        self.logarithmic, self.procedure = model.features.logarithmic, model.procedure
        self.multipliers = model.predictor.scaling.multiplier

    @cached_property
    def class_phrases(self) -> list[str]:
        """The classes as a sentence names them. A bare number would read as a quantity."""
        classes = zip(self.summary.classes or (), self.class_tags, strict=True)
        return [tag if isinstance(label, str) else f"class {tag}" for label, tag in classes]

    @cached_property
    def assessments(self) -> dict[str, Metrics]:
        """The model's sets of metrics, the most trustworthy first."""
        own = self.summary
        found = {"Nested": own.nested, "Held-out": own.validation, "Training": own.training}
        return {name: each.metrics for name, each in found.items() if each and each.metrics}

    @cached_property
    def features(self) -> Features:
        return inspection.features(self._model)

    def labels(self, names: Sequence[str]) -> list[str]:
        """What to call these features. A label that several of them share gets the name too."""
        known = self._model.variables.labels if self._model.variables else {}
        counts = Counter(map(known.get, names))
        return [
            name if label is None else label if counts[label] == 1 else f"{label} ({short(name)})"
            for name, label in zip(names, map(known.get, names), strict=True)
        ]

    def orthogonal(self) -> OrthogonalView | None:
        """With the scores of every sample sent."""
        fit, subspace = self._model.predictor.fit, self._model.predictor.subspace
        scores = self._model.fitted.scores[:, : len(subspace)]
        return fit.component_fields(subspace, scores, None).get("orthogonal")

    def was_chosen(self, option: str) -> bool:
        """Whether training is known to have chosen the option's value itself."""
        return self.procedure is not None and option in (self.summary.tuned or ())

    @cached_property
    def response_names(self) -> list[str]:
        """One name per column of the predicted values."""
        if self.class_names:
            return self.class_names[1:] if len(self.class_names) == 2 else self.class_names
        return abbreviated(self.summary.target_names or [], LONGEST_NAME)

    @cached_property
    def response_tags(self) -> list[str]:
        """Short names of the responses that get a figure."""
        tags = self.class_tags or _tags(self.summary.target_names or [])
        return tags[-len(self.response_names) :][:MOST_RESPONSES]

    @property
    def responses_cut(self) -> str:
        """A note for a caption, if some responses get no figure."""
        noun = "classes" if self.class_names else "responses"
        return first_of(len(self.response_tags), len(self.response_names), noun)

    @property
    def points_per_response(self) -> int:
        """How many points each response's figure may draw: fewer if there are many responses."""
        return 4 * self.most_points // max(4, len(self.response_tags))

    @cached_property
    def class_codes(self) -> Integers:
        """Each sample's place among the classes; -1 outside the fit."""
        sent = self._model.observations
        if sent.label_codes is None:
            return np.full(self.n_sent, -1)
        places = {label: place for place, label in enumerate(self.summary.classes or [])}
        codes = np.array([*(places.get(label, -1) for label in sent.labels or ()), -1])
        return np.where(self.in_fit, codes[sent.label_codes], -1)

    @cached_property
    def class_sizes(self) -> Integers:
        return np.bincount(self.class_codes + 1, minlength=len(self.class_names) + 1)[1:]

    @cached_property
    def series(self) -> list[Series]:
        """The fitted samples by class, then those left out of the fit."""
        fitted = [
            Series(name, np.flatnonzero(self.class_codes == place), {"series": place})
            for place, name in enumerate(self.class_tags[:MOST_STYLES])
        ] or [Series("Fitted", np.flatnonzero(self.in_fit), {"series": 0})]
        others = np.flatnonzero(self.class_codes >= MOST_STYLES)
        fitted.append(Series("Other classes", others, {"marker": {"color": GREY}}, mixed=True))
        symbols: dict[SampleRole, str] = {"excluded": "circle-open", "unlabelled": "diamond-open"}
        left_out = [
            Series(
                role.capitalize(),
                np.flatnonzero(self._model.observations.roles == ROLES.index(role)),
                {"marker": {"color": GREY, "symbol": symbol, "line": {"width": 1.5}}},
                fitted=False,
            )
            for role, symbol in symbols.items()
        ]
        return [series for series in fitted + left_out if len(series.rows)]

    @cached_property
    def predicted(self) -> Floats | None:
        """Each sample's values from a model that was not fitted to it, wherever there is one."""
        return self._unseen("values")

    @cached_property
    def t2(self) -> Floats | None:
        return self._unseen("t2")

    @cached_property
    def q(self) -> Floats | None:
        return self._unseen("q")

    @cached_property
    def over_limits(self) -> Integers:
        """The fitted samples over the T2 or the Q limit, farthest first."""
        excess = np.zeros(self.n_sent)
        for values, limit in ((self.t2, self.limits.t2), (self.q, self.limits.q)):
            if values is not None and limit:
                excess = np.fmax(excess, values / limit)
        excess[~self.in_fit] = 0
        return largest(excess, int((excess > 1).sum()))

    @cached_property
    def outliers(self) -> dict[str, int]:
        """Those rows by sample ID. Of the replicates of one ID, only the farthest is given."""
        ids = self.sample_ids(self.over_limits)
        over, sent = Counter(ids), Counter(self._model.observations.sample_ids or ())
        found: dict[str, int] = {}
        for name, row in zip(ids, self.over_limits.tolist(), strict=True):
            share = f" ({over[name]} of {sent[name]} replicates)" if sent[name] > 1 else ""
            found.setdefault(name + share, row)
        return found

    def thinned(self, points: Floats, most: int) -> Integers:
        """About `most` rows to draw, always with the suspects and the worst of the others."""
        worst = [rows[: most // 25] for rows in self._worst]
        keep = np.concatenate([self.suspects, *worst])
        return thin_cloud(points, [series.rows for series in self.series], keep, most)

    @cached_property
    def _worst(self) -> list[Integers]:
        """The highest rows by T2, by Q and by residual."""
        measures = [values for values in (self.t2, self.q) if values is not None]
        if self.estimates and self.residuals is not None:
            measures.append(np.abs(self.residuals, order="F").max(axis=1))
        return [largest(values, self.most_points) for values in measures]

    @cached_property
    def residuals(self) -> Floats | None:
        observed = self.observed
        return None if self.predicted is None or observed is None else self.predicted - observed

    @cached_property
    def suspects(self) -> Integers:
        """The rows of the samples whose label or reference value the model disputes."""
        names = self.summary.validation.suspect_samples if self.summary.validation else []
        if not (ids := self._model.observations.sample_ids):
            numbers = [int(name) for name in names if name.isdecimal() and len(name) < 10]
            return np.flatnonzero(np.isin(np.arange(1, self.n_sent + 1), numbers))
        return np.flatnonzero(np.fromiter(map(set(names).__contains__, ids), bool))

    def sample_ids(self, rows: Integers) -> list[str]:
        return inspection.sample_ids(self._model, rows)

    def sample_names(self, rows: Integers) -> list[str]:
        return list(map(short, self.sample_ids(rows)))

    def _unseen(self, field: Literal["values", "t2", "q"]) -> Floats | None:
        """Held-out results for the fitted samples, and the final model's for the others."""
        final: Floats | None = getattr(self._model.fitted, field)
        held_out = getattr(self._model.held_out, field, None)
        if held_out is None or final is None:
            return final
        return np.where(self.in_fit, held_out.T, final.T).T


def thinned_samples(model: Model, most: int) -> Samples:
    """About `most` of the samples sent for training, chosen as a report's score plot chooses."""
    subject = Subject(model, most)
    if subject.n_sent <= most:
        return inspection.samples(model)
    return inspection.samples(model, subject.thinned(subject.plot_data.scores, most))
