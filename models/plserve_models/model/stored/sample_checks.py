"""Give a format 1 model the checks for constant features and batch shifts, from what it kept."""

from dataclasses import asdict
from typing import Any

import numpy as np

from plserve_models.model.constant_features import ODD_COUNT, ConstantFeatures
from plserve_models.numerics.arrays import Floats
from plserve_models.validation.batch_shift import ResidualReference
from plserve_models.validation.subspace import Subspace


@np.errstate(all="ignore")
def add_sample_checks(plain: dict[str, Any]) -> dict[str, Any]:
    constants, calibration = _constants(plain), plain["calibration"]
    residuals = calibration and _residuals(plain)
    return {
        "predictor": plain["predictor"] | {"constants": constants and asdict(constants)},
        "calibration": calibration and calibration | {"residuals": residuals and asdict(residuals)},
    }


def _constants(plain: dict[str, Any]) -> ConstantFeatures | None:
    multiplier = _floats(plain["predictor"]["scaling"]["multiplier"])
    if not (constant := multiplier == 0).any():
        return None
    scale, n = plain["summary"]["options"]["scale"], plain["summary"]["n_samples"]
    means = _floats(plain["predictor"]["scaling"]["center"])
    if scale == "none":  # Only classifiers go without centring, and any class's mean will do.
        means = _floats(plain["features"]["class_means"])[:, 0]
    if scale not in ("standard", "pareto"):  # Only these two kept the deviations.
        return ConstantFeatures.of(constant, means, np.array([ODD_COUNT]), 0)
    deviations = multiplier[~constant] ** (-1 if scale == "standard" else -2)
    # A feature that is v in one sample and 0 in the rest has the mean v/n and deviation v/√n.
    totals = n * np.abs(means[~constant])
    single = np.isclose(totals, np.sqrt(n) * deviations, atol=0)
    return ConstantFeatures.of(constant, means, deviations, float(totals[single].max(initial=0)))


def _residuals(plain: dict[str, Any]) -> ResidualReference | None:
    predictor, summary, observations = plain["predictor"], plain["summary"], plain["observations"]
    if (q_limit := plain["calibration"]["limits"]["q"]) is None:
        return None
    parts: dict[str, Any] = {
        name: None if part is None else _floats(part)
        for name, part in predictor["subspace"].items()
    }
    subspace, fitted = Subspace(**parts), np.flatnonzero(_floats(observations["roles"]) == 0)
    center, multiplier = (_floats(predictor["scaling"][name]) for name in ("center", "multiplier"))
    if summary["classes"] is not None:
        centers = subspace.residuals(
            (_floats(plain["features"]["class_means"]).T - center) * multiplier
        )
        shares = _floats(observations["values"])[fitted].mean(axis=0)
        shares = shares if len(shares) > 1 else np.array([1 - shares[0], shares[0]])
    else:
        centers, shares = np.zeros((1, len(center))), np.ones(1)

    # Groups were not kept, but leave-one-out had a fold for each.
    ids, count = observations["sample_ids"], len(fitted)
    if summary["options"]["cv"]["folds"] == "loo":
        count = summary["validation"]["n_folds"]
    elif ids is not None:
        count = len({ids[row] for row in fitted})
    q = _floats(plain["held_out"]["q"])[fitted]
    return ResidualReference.of(centers, count * shares, q, q_limit)


def _floats(values: Any) -> Floats:
    return np.asarray(values, dtype=np.float64)
