"""A PLS model of one response as orthogonal PLS shows it: its scores and its S-plot."""

import numpy as np

from plserve.numerals import percent
from plserve.report.clouds import feature_cloud
from plserve.report.parts import Figure, Part, axes
from plserve.report.points import IN_ORDER, by_sample, from_axes
from plserve.report.scores import score_plane
from plserve.report.subject import Subject
from plserve.report.thinning import largest
from plserve_models.numerics.arrays import divide
from plserve_models.results import OrthogonalView

_STRONG = 0.5


def parts(subject: Subject) -> list[Part]:
    if subject.summary.engine != "pls" or (view := subject.orthogonal()) is None:
        return []
    # The predictive score is turned to rise with the response, or toward the positive class.
    assert subject.fitted is not None
    rises = np.nansum(view.scores[:, 0] * (subject.fitted[:, 0] - np.nanmean(subject.fitted))) > 0
    sign = 1.0 if rises == bool(subject.positive) else -1.0
    return [_scores(subject, view, sign), _s_plot(subject, view, sign)]


def _scores(subject: Subject, view: OrthogonalView, sign: float) -> Figure:
    predictive, shares = sign * view.scores[:, 0], list(map(percent, view.explained_variance))
    title = f"Predictive ({shares[0]} of X)"
    caption = (
        "The same model, rotated so that one axis holds all that predicts the target. "
        "It separates even noise; judge it by Q²."
    )
    if len(shares) == 1:
        plot = score_plane(subject, by_sample(predictive), IN_ORDER, title, outlined=False)
        caption += " With one component, there is no orthogonal one."
    else:
        points = from_axes(predictive, view.scores[:, 1])
        plot = score_plane(
            subject, points, title, f"Orthogonal 1 ({shares[1]} of X)", outlined=True
        )
    return Figure("Orthogonal PLS scores", caption, [plot])


def _s_plot(subject: Subject, view: OrthogonalView, sign: float) -> Figure:
    covariances, correlations = sign * view.covariances, sign * view.correlations
    caption = "Features in the far corners both weigh much in the prediction and follow it closely."
    if subject.summary.options["scale"] == "standard":
        # Standardised features would all lie on one straight line.
        covariances = divide(covariances, subject.multipliers)
        caption += " Covariances are those of the features before scaling."
    high, strong = subject.positive, np.abs(correlations) >= _STRONG
    sides = {}
    if subject.class_names:
        for code, side in ((1 - high, correlations < 0), (high, correlations > 0)):
            sides[code] = (f"Toward {subject.class_phrases[code]}", strong & side)
        caption += f" Colour marks a correlation beyond ±{_STRONG}."
    layout = axes(
        "Covariance with the predictive score",
        "Correlation, p(corr)",
        x={"zeroline": True},
        y={"zeroline": True, "range": [-1.05, 1.05]},
    )
    plot = feature_cloud(
        subject,
        from_axes(covariances, correlations),
        subject.labels(subject.feature_names),
        layout,
        sides,
        largest(covariances * correlations, 6),
    )
    return Figure("S-plot", caption, [plot])
