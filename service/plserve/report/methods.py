"""The methods paragraph: what was run, in the words of a paper.

It reads only what the model stores. Where a model of format 1 does not say whether a setting was
given or chosen, the paragraph does not say so either.
"""

from collections.abc import Iterator, Mapping

from plserve.report import adjustment
from plserve.report.method_engines import engine_sentences
from plserve.report.method_steps import preprocessing_sentences
from plserve.report.subject import Subject
from plserve.report.wording import STATISTICS, joined
from plserve_models.errors import counted
from plserve_models.numerics.arrays import picked
from plserve_models.results import Summary
from plserve_models.validation.folds import NESTED_FOLDS
from plserve_models.wording import short, some

_MOST_CLASSES = 12


def paragraph(subject: Subject, software: Mapping[str, str]) -> str:
    version = f" {short(software['plserve'], 30)}" if "plserve" in software else ""
    if subject.summary.adjustment:
        return f"{adjustment.methods(subject.summary)} The software was plserve{version}."
    sentences = [
        *_data(subject),
        *preprocessing_sentences(subject),
        *_panel(subject),
        *engine_sentences(subject),
        *_validation(subject),
        *_threshold(subject),
        *_intervals(subject.summary),
        *_permutations(subject),
        *_single_features(subject),
        f"The software was plserve{version}, with the random seed "
        f"{subject.summary.options['seed']}.",
    ]
    return " ".join(sentences)


def _data(subject: Subject) -> Iterator[str]:
    summary, options = subject.summary, subject.summary.options
    width = summary.panel.n_columns if summary.panel else summary.n_features
    sizes = zip(subject.class_names[:_MOST_CLASSES], subject.class_sizes, strict=False)
    classes = ", ".join(f"{name}: {size:,}" for name, size in sizes)
    if len(subject.class_names) > _MOST_CLASSES:
        classes = f"{len(subject.class_names):,} classes"
    samples = counted(summary.n_samples, "sample") + (f" ({classes})" if classes else "")
    if summary.validation and summary.validation.n_groups:
        samples += f" in {counted(summary.validation.n_groups, 'group')}"
    yield f"The model was fitted to {samples}, with {counted(width, 'feature')} each."
    if left_out := subject.n_sent - summary.n_samples:
        labels = options["exclude_labels"]
        which = f", including any labelled {some(labels)}" if labels else ""
        yield f"Of the {subject.n_sent:,} samples sent, {left_out:,} had been left out{which}."
    if subject.procedure and subject.procedure.weighted:
        yield "Samples were weighted by the weights supplied with them."
    if options.get("class_weight"):
        yield "Each class was given the same total weight."
    if subject.batches:
        count = len(set(picked(subject.batches, subject.in_fit)) - {None})
        if count > 1:
            yield f"The samples came from {count:,} batches, for which the model did not correct."


def _panel(subject: Subject) -> Iterator[str]:
    if not (panel := subject.summary.panel):
        return
    roots = subject.procedure is not None and subject.procedure.panel_by_roots
    yield (
        f"A panel of {counted(len(panel.features), 'feature')} was chosen from "
        f"{panel.n_candidates:,} by forward selection under a ridge penalty, on the "
        f"standardised {'square roots of the ' * roots}features."
    )
    if subject.was_chosen("panel"):
        yield (
            "Its size was the smallest, of up to 30, whose cross-validated Q² with PLS was within "
            "one standard error of the best."
        )


def _scheme(subject: Subject) -> str:
    validation, cv = subject.summary.validation, subject.summary.options["cv"]
    assert validation is not None
    count = validation.n_folds
    if cv["folds"] == "loo":
        return f"leave-one-{'group-' * bool(validation.n_groups)}out cross-validation"
    if subject.procedure and subject.procedure.given_folds:
        scheme = f"cross-validation on {count:,} folds that were defined beforehand"
    elif cv["folds"] == "venetian":
        scheme = f"{count}-fold venetian-blinds cross-validation"
    else:
        drawn = "stratified random " if subject.class_names else "random "
        scheme = f"{drawn * bool(subject.procedure)}{count:,}-fold cross-validation"
    if cv["repeats"] > 1:
        scheme += f", repeated {cv['repeats']} times"
    return scheme + ", with each group kept in one fold" * bool(validation.n_groups)


def _validation(subject: Subject) -> Iterator[str]:
    summary = subject.summary
    if summary.validation is None:
        yield "The model was not cross-validated."
        return
    repeated = ["preprocessing"] * bool(summary.options["preprocess"])
    repeated += ["scaling"] * (summary.options.get("scale") != "none")
    repeated += ["the choice of the panel"] * bool(summary.panel)
    repeated += ["the whole search"] * bool(summary.members)
    repeated += ["fitting"]
    yield (
        f"The model was validated by {_scheme(subject)}; {joined(repeated)} used only the "
        "training samples of each fold."
    )
    if summary.nested:
        outer = "those" if summary.options["nested"] else f"up to {NESTED_FOLDS} outer"
        yield (
            f"Performance was also estimated by nested cross-validation in {outer} folds, "
            "inside which every automatic choice was made again."
        )
    elif any(map(subject.was_chosen, ("n_components", "keep", "C", "gamma"))):
        yield "The same folds chose the settings, so the estimate may be slightly optimistic."
    limits = "T² and Q limits were" if subject.limits.q else "The T² limit was"
    yield (
        f"{limits} set on the held-out samples, at a false-alarm rate of "
        f"{_share(summary.options['alpha'])}."
    )


def _threshold(subject: Subject) -> Iterator[str]:
    summary = subject.summary
    if len(subject.class_names) != 2:
        return
    yield f"The positive class was {subject.class_names[subject.positive]}."
    if summary.threshold is None:
        return
    rule = summary.options["threshold"]
    cut = f"The cut-off, a probability of {summary.threshold.probability:.3g},"
    if isinstance(rule, float):
        yield f"{cut} was set beforehand."
        return
    aim = "maximise Youden's index"
    if isinstance(rule, dict):
        [(name, share)] = rule.items()
        aim = f"give a {name} of {_share(share)}"
    yield (
        f"{cut} was chosen on held-out values to {aim}; each fold was scored with a cut-off from "
        "the other folds."
    )


def _intervals(summary: Summary) -> Iterator[str]:
    if not (summary.validation and (metrics := summary.validation.metrics)):
        return
    if summary.task == "regression":
        level = _share(summary.options["confidence"])
        yield f"Prediction intervals ({level}) were derived from the held-out errors."
    elif metrics.intervals:
        allowed = ["cross-validation", *["the groups"] * bool(summary.validation.n_groups)]
        yield (
            "Confidence intervals (95%) are score intervals, Newcombe's for the AUC and Wilson's "
            f"for proportions, widened to allow for {joined(allowed)}."
        )


def _permutations(subject: Subject) -> Iterator[str]:
    summary = subject.summary
    if not (test := summary.permutation):
        return
    statistic = STATISTICS[test.statistic] + " of PLS on the panel" * bool(summary.panel)
    grouped = summary.validation and summary.validation.n_groups
    yield (
        f"Significance was tested with {counted(test.n, 'permutation')} of the target"
        f"{', by group' * bool(grouped)}, each of which repeated the cross-validation and its "
        f"choices; the statistic was the cross-validated {statistic}."
    )


def _single_features(subject: Subject) -> Iterator[str]:
    features, validation = subject.features, subject.summary.validation
    if features.p_adjusted is None:
        return
    test = "Student's two-sided t-test" if len(subject.class_names) == 2 else "one-way ANOVA"
    if validation and validation.n_groups:
        test += ", with replicates averaged, and with groups that span classes as blocks"
    over = " over all candidates for the panel" * bool(subject.summary.panel)
    yield (
        f"Each preprocessed feature was compared between the classes by {test}, and p-values were "
        f"adjusted{over} by the method of Benjamini and Hochberg."
    )
    if features.fold_change is not None:
        kind = "geometric" if subject.logarithmic else "arithmetic"
        yield f"Fold changes are ratios of {kind} means."


def _share(share: float) -> str:
    return f"{100 * share:g}%"
