"""The model under report: what the library says of it, and what the figures share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plserve.report.parts import GREY, Json
from plserve.report.thinning import largest
from plserve.report.wording import short
from plserve_models import inspection
from plserve_models.arrays import Floats, Integers
from plserve_models.model import Model

MOST_RESPONSES = 12
_UNUSUAL_PER_KIND = 100


@dataclass(frozen=True)
class Group:
    """Samples that are drawn alike."""

    name: str
    rows: Integers
    style: Json
    fitted: bool = True


class Subject:
    def __init__(self, model: Model) -> None:
        self.summary = model.summary
        self.samples = inspection.samples(model)
        self.components = inspection.components(model)
        self.plot_data = inspection.plot_data(model)
        self.class_names = [short(label) for label in self.summary.classes or []]
        self.validated = self.summary.validation is not None
        self.basis = "Held-out" if self.validated else "Fitted"
        """Which predictions the figures show."""

    @cached_property
    def response_names(self) -> list[str]:
        """One name per column of the predicted values."""
        if self.class_names:
            return self.class_names[1:] if len(self.class_names) == 2 else self.class_names
        return [short(name) for name in self.summary.target_names or []]

    @cached_property
    def class_codes(self) -> Integers:
        """Each sample's place among the classes; -1 outside the fit."""
        places = {label: place for place, label in enumerate(self.summary.classes or [])}
        labels = self.samples.observed_labels or [None] * len(self.samples.roles)
        codes = np.array([-1 if label is None else places.get(label, -1) for label in labels])
        return np.where(self._roles == "fitted", codes, -1)

    @cached_property
    def groups(self) -> list[Group]:
        """The fitted samples by class, then those left out of the fit."""
        fitted = [
            Group(name, np.flatnonzero(self.class_codes == place), {"series": place})
            for place, name in enumerate(self.class_names)
        ] or [Group("Fitted", np.flatnonzero(self._roles == "fitted"), {"series": 0})]
        left_out = [
            Group(
                role.capitalize(),
                np.flatnonzero(self._roles == role),
                {"marker": {"color": GREY, "symbol": symbol, "line": {"width": 1.5}}},
                fitted=False,
            )
            for role, symbol in (("excluded", "circle-open"), ("unlabelled", "diamond-open"))
        ]
        return [group for group in fitted + left_out if len(group.rows)]

    @cached_property
    def predicted(self) -> Floats | None:
        """Each sample's values from a model that was not fitted to it, wherever there is one."""
        return self._unseen(self.samples.held_out, self.samples.fitted)

    @cached_property
    def t2(self) -> Floats | None:
        return self._unseen(self.samples.held_out_t2, self.samples.t2)

    @cached_property
    def q(self) -> Floats | None:
        return self._unseen(self.samples.held_out_q, self.samples.q)

    @cached_property
    def over_limits(self) -> Integers:
        """The fitted samples over the T2 or the Q limit, farthest first."""
        limits = self.samples.limits
        excess = np.zeros(len(self._roles))
        for values, limit in ((self.t2, limits.t2), (self.q, limits.q)) if limits else ():
            if values is not None and limit:
                excess = np.fmax(excess, values / limit)
        excess[self._roles != "fitted"] = 0
        return largest(excess, int((excess > 1).sum()))

    @cached_property
    def unusual(self) -> Integers:
        """The rows that no thinning may drop: the worst by T2, by Q and by residual."""
        measures = [values for values in (self.t2, self.q) if values is not None]
        if self.summary.engine == "pls" and self.residuals is not None:
            measures.append(np.abs(self.residuals).max(axis=1))
        worst = [largest(values, _UNUSUAL_PER_KIND) for values in measures]
        return np.unique(np.concatenate([self.suspects, *worst]))

    @cached_property
    def residuals(self) -> Floats | None:
        observed = self.samples.observed
        return None if self.predicted is None or observed is None else self.predicted - observed

    @cached_property
    def suspects(self) -> Integers:
        """The rows of the suspect samples."""
        named = set(self.summary.validation.suspect_samples if self.summary.validation else ())
        return np.flatnonzero([name in named for name in self.samples.sample_ids])

    def sample_names(self, rows: Integers) -> list[str]:
        return [short(self.samples.sample_ids[row]) for row in rows.tolist()]

    @cached_property
    def _roles(self) -> np.ndarray:
        return np.array(self.samples.roles)

    def _unseen(self, held_out: Floats | None, final: Floats | None) -> Floats | None:
        if held_out is None or final is None:
            return final
        return np.where((self._roles == "fitted"), held_out.T, final.T).T
