"""Turn a model that was fitted to a panel into one that takes the panel's columns alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plserve_models.data.axis import Axis
from plserve_models.data.dataset import Dataset
from plserve_models.data.declared_axis import DeclaredAxis
from plserve_models.engines.panel import PanelChoice
from plserve_models.errors import UnusableInput, counted
from plserve_models.model.model import Model
from plserve_models.numerics.arrays import Integers, picked
from plserve_models.options import SupervisedOptions
from plserve_models.preprocessing.step import Stage
from plserve_models.results import Panel
from plserve_models.validation.training_set import TrainingSet

_MOST_ALTERNATIVES = 20


def check_size(training_set: TrainingSet, options: SupervisedOptions) -> None:
    if isinstance(options.panel, int) and options.panel > (p := len(training_set.chain.columns)):
        raise UnusableInput(
            f"`panel` asks for {options.panel:,} features, but the data have only "
            f"{counted(p, 'feature')} to choose from. Ask for fewer.",
            code="invalid_option",
            field="panel",
        )


def narrowed(model: Model, data: Dataset, choice: PanelChoice) -> Model:
    """The same model for rows that hold only its panel, and with the panel in its summary."""
    panel = _described(model, choice, data.names())
    stages = _narrowed_stages(model.predictor.stages, data.X.shape[1], choice.columns)
    # The panel's few names no longer show that they are points of a spectrum.
    axis = Axis(data.feature_names or ())
    spectral = DeclaredAxis(axis.spectral_unit) if axis.continuous else None
    return replace(
        model,
        declared_axis=model.declared_axis or spectral,
        summary=replace(model.summary, n_features=len(panel.features), panel=panel),
        feature_names=panel.features,
        predictor=replace(model.predictor, stages=stages),
    )


def _narrowed_stages(stages: Sequence[Stage], width: int, panel: Integers) -> list[Stage]:
    """Stages for the `panel` columns alone. Those before its choice act on single features."""
    columns, result = np.arange(width), []
    for stage in stages:
        before = len(columns)
        columns = columns if stage.columns is None else columns[stage.columns]
        if before > len(panel):
            kept = None if stage.reference is None else stage.reference[np.isin(columns, panel)]
            stage = Stage(stage.step, reference=kept)
        result.append(stage)
    return result


def _described(model: Model, choice: PanelChoice, names: Sequence[str]) -> Panel:
    columns: list[int] = choice.columns.tolist()
    frequency, curve, alternatives = None, None, {}
    if choice.folds is not None:
        counts, n_folds = Counter(np.concatenate(choice.by_fold).tolist()), len(choice.by_fold)
        frequency = [counts.pop(column, 0) / n_folds for column in columns]
        commonest = counts.most_common(_MOST_ALTERNATIVES)
        alternatives = {names[column]: count / n_folds for column, count in commonest}
        curve = choice.curve.points()
    features = picked(names, choice.columns)
    return Panel(
        features=features,
        labels=model.labels_of(features),
        frequency=frequency,
        curve=curve,
        n_candidates=len(choice.candidates.prepared().columns),
        alternatives=alternatives,
        columns=columns,
        n_columns=len(names),
    )
