"""What must hold between the parts of a model that was read from a file or an export."""

import numpy as np

from plserve_models.model.model import Model
from plserve_models.options import ENGINE_OPTIONS, train_options
from plserve_models.preprocessing import pipeline


def check_parts_agree(model: Model, lengths: dict[str, int]) -> None:
    """Raise ValueError if the parts contradict each other. `Axes` has checked their shapes."""
    summary, predictor, uncertainty = model.summary, model.predictor, model.uncertainty
    pipeline.check(predictor.stages, summary.n_features, lengths["p"])
    if blend := predictor.blend:
        if not 0 < blend.shared_stages <= len(predictor.stages):
            raise ValueError("`shared_stages` must count some of the stages")
        pipeline.check(predictor.stages[: blend.shared_stages], summary.n_features, lengths["p"])
    predicts, classes = ENGINE_OPTIONS[summary.engine].predicts, summary.classes
    regression, m = summary.task == "regression", lengths.get("m", 0)
    n_classes = len(classes or ())
    with np.errstate(all="ignore"):
        at_centre = predictor.fit.values(np.zeros((1, lengths["p"])))
    rules = {
        "no array may be empty": min(lengths.values()) > 0,
        "`options` must be the engine's": train_options(summary.options).engine == summary.engine,
        "`feature_names` must name every feature": model.feature_names is None
        or len(model.feature_names) == summary.n_features,
        "`task` must suit the engine": (summary.task is None) == (predicts == "nothing")
        and not (regression and predicts == "decisions"),
        "`classes` must be distinct and suit the task": (classes is not None)
        == (summary.task == "classification")
        and n_classes == len(set(classes or ())) == lengths.get("K", n_classes),
        "`classes` must suit the responses": classes is None
        or (n_classes > 1 and m == (n_classes if n_classes > 2 else 1)),
        "`target_names` must name every target": len(summary.target_names or ())
        == (1 if classes else m),
        "the fit must give a finite value per response": (at_centre is None and not m)
        or (at_centre is not None and at_centre.shape == (1, m) and np.isfinite(at_centre).all()),
        "every sample must have its values": (model.fitted.values is not None)
        == (model.observations.values is not None)
        == (m > 0),
        "`trained_range` must suit the task": (model.trained_range is not None) == regression,
        "`n_samples` must count the fitted samples": summary.n_samples
        == model.observations.fitted.sum()
        == lengths.get("fitted", summary.n_samples),
        "`n_components` must count the components": summary.n_components in (None, lengths["A"])
        and lengths["shown"] >= lengths["A"],
        "`validation`, `calibration` and `held_out` must come together": (uncertainty is None)
        == (summary.validation is None)
        == (model.held_out is None),
        "`calibration` must suit the task": uncertainty is None
        or (
            (uncertainty.sharpness is None) == (classes is None)
            and (uncertainty.half_widths is not None) == regression
        ),
        "`residuals` must have a centre for each class": uncertainty is None
        or uncertainty.residuals is None
        or len(uncertainty.residuals.sizes) == max(n_classes, 1),
        "`blend`, `members` and `recipe` must suit the engine": (summary.engine != "auto")
        == (predictor.blend is None)
        == (summary.members is None)
        == (summary.recipe is None),
        "`boxes` must hold five values of features": model.features.boxes is None
        or (
            lengths["quartiles"] == 5
            and np.isin(model.features.boxes.columns, np.arange(lengths["p"])).all()
        ),
        "`positive_class` must be one of two classes": summary.positive_class
        in (classes if classes and n_classes == 2 else [None]),
        "`threshold` needs two classes": summary.threshold is None or n_classes == 2,
        "`panel` must list the features and their columns": (panel := summary.panel) is None
        or (
            panel.features == model.feature_names
            and len(panel.columns) == len(panel.frequency or panel.columns) == summary.n_features
            and all(0 <= column < panel.n_columns for column in panel.columns)
        ),
        "`correction` and `adjustment` must come together, for quantities": (
            predictor.correction is None
        )
        == (summary.adjustment is None)
        and (regression or summary.adjustment is None),
        "`constants` must point into the features": predictor.constants is None
        or np.isin(predictor.constants.columns, np.arange(lengths["p"])).all(),
    }
    for rule, holds in rules.items():
        if not holds:
            raise ValueError(rule)


def check_sizes(model: Model) -> None:
    """Work out once what is derived from the stored numbers, since finite ones can overflow."""
    subspace = model.predictor.subspace
    rows, Y = model.observations.fitted, model.observations.values
    scores = model.fitted.scores[rows, : len(subspace)]
    try:
        with np.errstate(all="raise", under="ignore"):
            model.predictor.fit.component_fields(subspace, scores, None if Y is None else Y[rows])
            model.in_original_units()
            model.plane()
            np.dot(subspace.explained, subspace.loadings**2)
            np.square(model.pca.loadings)
    except FloatingPointError:
        raise ValueError("its numbers are too large or too small to compute with") from None
