"""The sentences of the methods paragraph on each engine, and on how its settings were found."""

from collections.abc import Iterator

from plserve.report.subject import Subject
from plserve.report.wording import joined
from plserve_models.errors import counted
from plserve_models.wording import some

_RULES = {
    "min_press": "gave the least cross-validated PRESS",
    "van_der_voet": "was the smallest not significantly worse than the least PRESS by van der "
    "Voet's test (p > 0.10)",
    "one_sigma": "was the smallest within one standard error of the least RMSECV",
}
_UPDATES = {
    "primal": "primal form",
    "dual": "dual form",
    "dual_sweep": "dual form, with the weights rebuilt once an epoch",
}


def engine_sentences(subject: Subject) -> Iterator[str]:
    engines = {"pls": _pls, "auto": _auto, "svm": _svm, "perceptron": _perceptron, "pca": _pca}
    return engines.get(subject.summary.engine, _other)(subject)


def _components(subject: Subject) -> str:
    return counted(subject.summary.n_components or 0, "component")


def _targets(subject: Subject) -> str:
    if subject.class_names:
        return "class, coded as 0 and 1"
    return some(subject.summary.target_names or [], 12)


def _pls(subject: Subject) -> Iterator[str]:
    options, validation = subject.summary.options, subject.summary.validation
    kind = "discriminant analysis (PLS-DA)" if subject.class_names else "(PLS) regression"
    start = "Partial" if options["keep"] is None else "Sparse partial"
    yield (
        f"{start} least squares {kind}, by the {options['algorithm'].upper()} algorithm with "
        f"{_components(subject)}, predicted {_targets(subject)}."
    )
    if len(subject.response_names) > 1:
        yield f"The responses were centred{' and standardised' * options['scale_y']}."
    if subject.was_chosen("n_components") and validation and validation.q2 is not None:
        tried = len(validation.q2) - 1
        yield f"That number of components {_RULES[options['selection']]}, of 1 to {tried}."
    elif subject.procedure and not subject.was_chosen("n_components"):
        yield "The number of components was set beforehand."
    if options["keep"] is not None:
        how = ", the number with the least PRESS" * bool(validation and subject.was_chosen("keep"))
        kept = counted(options["keep"], "feature")
        yield f"Each weight vector was soft-thresholded to {kept}{how}."
    elif subject.was_chosen("keep") and validation:
        yield "Sparse models were tried too, but keeping every feature gave the least PRESS."
    if len(subject.response_names) == 1 and (subject.summary.n_components or 0) > 1:
        yield "For display, the model was rotated into its orthogonal (OPLS) form."


def _auto(subject: Subject) -> Iterator[str]:
    members = subject.summary.members or []
    kinds = "linear PLS models"
    if not subject.summary.options["linear"]:
        kinds = "linear and Gaussian-kernel PLS models"
    yield (
        f"To predict {_targets(subject)}, a search ranked {kinds} with different further "
        "preprocessing, scaling and numbers of components by their cross-validated error."
    )
    if any(member.region for member in members):
        yield "The search also tried regions of the spectrum."
    yield (
        f"The final model is a weighted mean of {counted(len(members), 'member')}, found by "
        "greedy ensemble selection."
    )


def _svm(subject: Subject) -> Iterator[str]:
    summary, options = subject.summary, subject.summary.options
    kernel = {
        "linear": "a linear kernel",
        "poly": f"a polynomial kernel of degree {options['degree']}",
        "rbf": "a Gaussian (RBF) kernel",
    }[options["kernel"]]
    names = ["C"] if options["kernel"] == "linear" else ["C", "gamma"]
    squared = any(notice.code == "squared_hinge" for notice in summary.warnings)
    solver = "squared hinge loss" if squared else "LIBSVM"
    settings = joined([f"{name} = {options[name]:.4g}" for name in names])
    yield (
        f"The classifier was a support vector machine ({solver}) with {kernel} and {settings}"
        f"{_one_against_rest(subject)}."
    )
    if chosen := joined([name for name in names if subject.was_chosen(name)]):
        if summary.validation:
            yield f"A grid search chose {chosen} for the best cross-validated balanced accuracy."
        else:
            yield f"The mean squared length of the scaled samples set {chosen}."


def _perceptron(subject: Subject) -> Iterator[str]:
    options, ending = subject.summary.options, subject.summary.perceptron
    order = "a new random order in each epoch" if options["shuffle"] else "the order sent"
    start = "weights that were supplied" if options["initial"] else "zero weights"
    yield (
        f"The classifier was Rosenblatt's perceptron ({_UPDATES[options['algorithm']]})"
        f"{_one_against_rest(subject)}. It started from {start}, had a learning rate of "
        f"{options['learning_rate']:g}, and visited the samples in {order}."
    )
    if ending and ending.converged:
        limit = options["max_epochs"]
        yield f"It converged in {counted(ending.epochs, 'epoch')}, of at most {limit:,}."
    else:
        epochs = counted(options["max_epochs"], "epoch")
        yield f"It did not converge in {epochs}, so the averaged weights were used."


def _pca(subject: Subject) -> Iterator[str]:
    yield f"The data were described by principal component analysis with {_components(subject)}."


def _other(subject: Subject) -> Iterator[str]:
    yield f"The model was made by the {subject.summary.engine} engine."


def _one_against_rest(subject: Subject) -> str:
    return ", for each class against the rest" * (len(subject.class_names) > 2)
