"""The report's section on an adjusted model: what each correction gave on the standards."""

from plserve.numerals import number
from plserve.report.parts import Part, ReportTable
from plserve.report.subject import Subject
from plserve.report.wording import first_of
from plserve_models.errors import counted
from plserve_models.results import Summary
from plserve_models.wording import short

_MOST_RESPONSES = 6
_METHODS = {
    "none": "No correction",
    "bias": "Bias",
    "slope_bias": "Slope and bias",
    "spectral": "Spectral correction",
}
_PROCEDURES = {
    "bias": "adding their mean error",
    "slope_bias": "a least-squares line",
    "spectral": "an average of ridge regressions of their errors on the spectra",
}


def parts(subject: Subject) -> list[Part]:
    if (found := subject.summary.adjustment) is None:
        return []
    names = subject.response_tags[:_MOST_RESPONSES]
    tried = {method: errors for method, errors in vars(found.rmse).items() if errors is not None}
    against = "their reference values" if found.against == "y" else "the first instrument's results"
    table = ReportTable(
        "Error of each correction",
        f"The RMSE of held-out standards against {against}. The marked one is in use."
        + first_of(len(names), len(subject.response_names), "responses"),
        ["Method", *names],
        [[_METHODS[name], *map(number, errors[: len(names)])] for name, errors in tried.items()],
        marked=list(tried).index(found.method),
    )
    return [table]


def findings(summary: Summary) -> list[str]:
    """What the opening of an adjusted model's report says of its origin and its figures."""
    assert summary.adjustment is not None
    found = summary.adjustment
    error = (
        "It is never put below the error of the model as trained."
        if found.against == "y"
        else "It adds the parent's error to the gap between the instruments. “Observed” values "
        "are the parent's results on the first instrument."
    )
    return [
        f"It is the model {short(summary.parent_id)}, adjusted on "
        f"{counted(found.n_standards, 'standard')} ({_METHODS[found.method].lower()}). The samples "
        "in the plots are those standards. Components and options are the parent's.",
        f"The stated error comes from standards that had no part in the fit or in the choice of "
        f"method. {error}",
    ]


def methods(summary: Summary) -> str:
    """The methods paragraph. The parent's report has that of the training."""
    assert summary.adjustment is not None
    found = summary.adjustment
    known = "reference values" if found.against == "y" else "spectra from the first instrument"
    text = (
        f"The calibration {short(summary.parent_id)}, whose own report describes its training, was "
        f"adjusted on {counted(found.n_standards, 'standard')} with {known}, by "
        f"{_PROCEDURES[found.method]}."
    )
    if summary.validation is None:
        return text
    return (
        f"{text} Its error was estimated on the standards, in {summary.validation.n_folds} folds."
    )
