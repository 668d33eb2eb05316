"""Transfer standards: a few samples measured on the new instrument, and their target values."""

from dataclasses import dataclass, replace

import numpy as np

from plserve_models.data.dataset import Dataset
from plserve_models.data.matching import match_targets
from plserve_models.errors import UnusableInput, counted, listed
from plserve_models.model.model import Model
from plserve_models.model.screening import rejection_notices
from plserve_models.numerics.arrays import Booleans, Floats, Integers, codes_of, picked
from plserve_models.results import Notice

FEWEST = 3
MOST_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Measured:
    """n rows after the steps and the prediction of the parent, the model that is being adjusted."""

    Z: Floats
    """n x p, preprocessed and scaled."""
    values: Floats
    """n x m results of the parent."""


@dataclass(frozen=True, kw_only=True)
class Standards:
    """n usable rows. Replicates share a group, which is fitted and held out as one sample."""

    ids: list[str]
    groups: Integers
    new: Measured
    primary: Measured | None
    """The same samples on the first instrument."""
    Y: Floats
    """n x m reference values or, without them, the parent's results on the first instrument."""
    has_references: bool
    notices: list[Notice]

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def means(self, rows: Floats) -> Floats:
        """The mean of each group's rows."""
        return _means(self.groups, rows)


def read_standards(model: Model, data: Dataset, primary: Dataset | None) -> Standards:
    if data.y is None and primary is None:
        raise UnusableInput(
            "Give the samples' reference values as `y` (in a table, under the model's target "
            "name or that in `target`), or their spectra from the first instrument as `primary`.",
            code="missing_field",
            field="y",
        )
    if data.sample_weight is not None:
        raise UnusableInput(
            "Standards take no weights. Name any to leave out in `exclude_samples`.",
            code="unknown_option",
            field="sample_weight",
        )
    ids = data.ids()
    new, usable, notices = _measured(model, data, "X")
    usable &= ~data.excluded()
    first = None
    if primary is not None:
        first, paired, more = _paired(model, data, primary, usable)
        usable, notices = usable & paired, notices + more
    Y = first.values if first else new.values
    if data.y is not None:
        known, targets, more = match_targets(data, None, model.summary.target_names or [], ())
        Y = np.full(Y.shape, np.nan)
        Y[known] = targets.Y
        usable, notices = usable & known, notices + more
    groups = codes_of(picked(ids if data.units is None else data.units, usable))
    if (count := len(set(groups.tolist()))) < FEWEST:
        raise UnusableInput(
            f"An adjustment needs at least {FEWEST} different samples, and 10 to 30 are better. "
            + " ".join([f"Of those sent, {count} can be used.", *(n.message for n in notices)]),
            code="too_few_samples",
        )
    return Standards(
        ids=picked(ids, usable),
        groups=groups,
        new=_rows(new, usable),
        primary=first and _rows(first, usable),
        Y=Y[usable],
        has_references=data.y is not None,
        notices=notices,
    )


def _measured(model: Model, data: Dataset, field: str) -> tuple[Measured, Booleans, list[Notice]]:
    if len(data.X) > MOST_ROWS:
        raise UnusableInput(
            f"An adjustment takes up to {MOST_ROWS:,} rows. With more, train a new model.",
            code="too_many_samples",
            field=field,
        )
    X, notices = model.inputs(data)
    applied = model.predictor.apply(X)
    assert applied.values is not None
    with np.errstate(all="ignore"):
        measured = Measured(Z=model.predictor.scaled(X).X, values=applied.values)
    return measured, ~applied.rejected, notices + rejection_notices(data.ids(), applied.rejected)


def _paired(
    model: Model, data: Dataset, primary: Dataset, wanted: Booleans
) -> tuple[Measured, Booleans, list[Notice]]:
    """For each row of `data`, its sample on the first instrument: by ID, or else by order."""
    if primary.feature_names is None and primary.X.shape[1] == data.X.shape[1]:
        primary = replace(primary, feature_names=data.feature_names)
    try:
        first, usable, notices = _measured(model, primary, "primary")
    except UnusableInput as error:
        detail = f"In `primary`: {error.detail}"
        raise UnusableInput(detail, code=error.code, field="primary") from None
    if data.sample_ids is None or primary.sample_ids is None:
        if len(primary.X) != len(data.X):
            raise UnusableInput(
                f"`primary` has {counted(len(primary.X), 'row')}, and the samples have "
                f"{len(data.X):,}. Send the same samples in the same order, or give their IDs.",
                code="length_mismatch",
                field="primary",
            )
        return first, usable, notices
    ids = picked(primary.sample_ids, usable)
    codes = codes_of(ids)
    place = dict(zip(ids, codes.tolist(), strict=True))
    places = np.array([place.get(sample, -1) for sample in data.sample_ids])
    if (places < 0).all():
        raise UnusableInput(
            f"`primary` has no usable sample with an ID such as {listed(data.sample_ids[:3])}. "
            "Give a sample the same ID on both instruments.",
            field="primary",
        )
    if absent := picked(data.sample_ids, wanted & (places < 0)):
        message = f"Left out {counted(len(absent), 'row')} that `primary` lacks: {listed(absent)}."
        notices.append(Notice("unpaired_samples", message))
    Z, values = (_means(codes, part[usable])[places] for part in (first.Z, first.values))
    return Measured(Z=Z, values=values), places >= 0, notices


def _rows(measured: Measured, rows: Booleans) -> Measured:
    return Measured(Z=measured.Z[rows], values=measured.values[rows])


def _means(groups: Integers, rows: Floats) -> Floats:
    members = groups == np.arange(groups.max() + 1)[:, None]
    return np.asarray(members @ rows / members.sum(axis=1, keepdims=True))
