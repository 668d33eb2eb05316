"""What a model remembers of its training samples and features. The matrix itself is not kept."""

from dataclasses import dataclass
from typing import Annotated, Self, final

import numpy as np

from plserve_models.arrays import Axes, Booleans, Floats, Integers
from plserve_models.cohort import ROLES, Cohort
from plserve_models.learning import Lesson
from plserve_models.options import Label
from plserve_models.preprocessing.gaps import Impute
from plserve_models.results import FeatureValues, PerFeature, PerSample, SampleValues
from plserve_models.targets import Targets
from plserve_models.univariate import anova, benjamini_hochberg, means_by

_MOST_UNSUPERVISED_LABELS = 50


@dataclass(frozen=True, kw_only=True)
class Observations:
    """What was sent for each sample."""

    sample_ids: list[str] | None
    roles: Annotated[Integers, Axes("n", whole=True)]
    """Places in `cohort.ROLES`."""
    labels: list[Label] | None
    """Every label sent, those of excluded samples too."""
    label_codes: Annotated[Integers | None, Axes("n", whole=True, optional=True)]
    """Places in `labels`; -1 for none."""
    values: SampleValues

    def __post_init__(self) -> None:
        if self.sample_ids is not None and len(self.sample_ids) != len(self.roles):
            raise ValueError("`sample_ids` must name every sample")
        if self.roles.min(initial=1) != 0 or self.roles.max() >= len(ROLES):
            raise ValueError("`roles` must be 0, 1 or 2, with some samples fitted")
        codes, count = self.label_codes, len(self.labels or ())
        if codes is not None and not -1 <= codes.min() <= codes.max() < count:
            raise ValueError("`label_codes` must point into `labels`")

    @property
    def fitted(self) -> Booleans:
        return np.asarray(self.roles == 0)

    @classmethod
    def of(cls, cohort: Cohort, sample_ids: list[str] | None) -> Self:
        observed, targets = cohort.observed, cohort.problem.targets
        labels, codes, values = None, None, None
        if observed is not None and targets.Y.size and targets.classes is None:
            values = observed.numbers
        elif observed is not None and observed.numbers.shape[1] == 1:
            labels, known_codes = observed.distinct(observed.known)
            codes = np.full(len(cohort.roles), -1)
            codes[observed.known] = known_codes
            others = list(dict.fromkeys(observed.set_aside.values()))
            for row, label in observed.set_aside.items():
                codes[row] = len(labels) + others.index(label)
            labels += others
            if (classes := targets.classes) is not None:
                places = np.array([classes.index(c) if c in classes else -1 for c in labels] + [-1])
                indicators = Targets.of_classes(classes, places[codes]).Y
                values = np.where(places[codes, None] < 0, np.nan, indicators)
            elif len(labels) > _MOST_UNSUPERVISED_LABELS:
                labels, codes = None, None
        return cls(
            sample_ids=sample_ids,
            roles=cohort.roles,
            labels=labels,
            label_codes=codes,
            values=values,
        )


@final
@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where each sample fell, in the final model or while held out; NaN where it has no place."""

    values: SampleValues
    scores: Annotated[Floats, Axes("n shown", gaps=True)]
    """In the components of the model's subspace, and then in spare ones for plots."""
    t2: Annotated[Floats, Axes("n", gaps=True)]
    q: PerSample


@dataclass(frozen=True, kw_only=True)
class FeatureRecord:
    """One entry for each feature that preprocessing leaves."""

    missing_fraction: Annotated[Floats, Axes("p")]
    coefficient_se: FeatureValues
    class_means: Annotated[Floats | None, Axes("p K", optional=True)]
    p_adjusted: PerFeature

    @classmethod
    def of(cls, X: Floats, cohort: Cohort, lesson: Lesson, coefficient_se: Floats | None) -> Self:
        """X is the matrix as it was sent."""
        chain, problem = lesson.chain, cohort.problem
        fill = next(stage.step for stage in chain.stages if isinstance(stage.step, Impute))
        missing = np.zeros(len(chain.columns))
        # Only gaps leave an `impute` step for each fold to learn.
        if problem.chain.pending and fill.has_gaps(X):
            missing = fill.gaps(X)[cohort.fitted].mean(axis=0)[chain.columns]
        means, p_values = None, None
        if problem.targets.codes is not None:
            means = means_by(problem.targets.codes, chain.X).T
            raw = anova(chain.X, problem.targets.codes, problem.groups)
            p_values = benjamini_hochberg(np.where(lesson.scaling.multiplier > 0, raw, np.nan))
        return cls(
            missing_fraction=missing,
            coefficient_se=None if coefficient_se is None else coefficient_se[chain.columns],
            class_means=means,
            p_adjusted=p_values,
        )
