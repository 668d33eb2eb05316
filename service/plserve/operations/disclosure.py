"""What a key below the role `read` may see: nothing about any single training sample."""

from dataclasses import replace

from plserve.store import Key, Record
from plserve_models.results import Components, Evaluation, Notice

# A training warning that is not listed here keeps only its code, so that a new one cannot leak.
_NAMES_NO_SAMPLE = {
    "best_is_largest",
    "confounded",
    "constant_features",
    "features_dropped",
    "fewer_folds",
    "label_not_found",
    "missing_values",
    "no_labels",
    "narrow_standards",
    "no_signal",
    "not_converged",
    "not_validated",
    "numbers_taken_as_classes",
    "picked_features",
    "rank_limited",
    "repeats_ignored",
    "squared_hinge",
    "target_among_features",
    "threshold_uncertain",
    "unbalanced_classes",
    "variables_not_listed",
}
_WITHHELD = "This warning can name training samples, so its text needs a key with the role `read`."
_OVERLAP_NOT_CHECKED = Notice(
    "overlap_not_checked",
    "Test samples that were also used in training flatter the model. Only a key with the role "
    "`read` is told whether there are any.",
)


def sees_samples(caller: Key) -> bool:
    return caller.allows("read")


def of_record(record: Record, caller: Key) -> Record:
    if sees_samples(caller):
        return record
    warnings = [
        notice if notice["code"] in _NAMES_NO_SAMPLE else notice | {"message": _WITHHELD}
        for notice in record["warnings"]
    ]
    validation = record["validation"] and record["validation"] | {"suspect_samples": []}
    return record | {"warnings": warnings, "validation": validation}


def of_components(components: Components, caller: Key) -> Components:
    """Withhold the dual coefficients, of which there is one for each training sample."""
    return components if sees_samples(caller) else replace(components, dual_coefficients=None)


def of_evaluation(evaluation: Evaluation, caller: Key, *, has_ids: bool) -> Evaluation:
    """Withhold `seen_in_training`: even its code would tell who took part in a study."""
    if sees_samples(caller) or not has_ids:
        return evaluation
    others = [notice for notice in evaluation.warnings if notice.code != "seen_in_training"]
    return replace(evaluation, warnings=[*others, _OVERLAP_NOT_CHECKED])
