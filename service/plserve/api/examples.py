"""The examples in OpenAPI. They run as they stand, once the first has made the model `example`."""

from typing import Any

_MODEL = "example"
_NAMES = ["glucose", "lactate", "urea"]
_X = [
    [5.1, 1.2, 4.4],
    [4.8, 0.9, 5.3],
    [5.4, 1.4, 3.9],
    [4.6, 1.1, 6.0],
    [5.0, 0.7, 4.8],
    [5.7, 1.0, 5.6],
    [7.9, 2.3, 5.1],
    [8.6, 1.9, 4.2],
    [7.2, 2.6, 6.3],
    [9.1, 2.1, 5.7],
    [8.2, 2.9, 4.6],
    [7.6, 1.8, 5.4],
]
_CLASSES = {"X": _X, "y": ["control"] * 6 + ["case"] * 6, "feature_names": _NAMES}
_HBA1C = [33.1, 31.4, 35.2, 30.0, 32.3, 36.5, 49.8, 53.0, 46.1, 56.4, 52.2, 47.3]
_NEW = {
    "X": [[5.2, 1.1, 5.0], [8.4, 2.2, 4.9]],
    "feature_names": _NAMES,
    "sample_ids": ["A1", "A2"],
}

TRAIN = {
    "classification": _CLASSES | {"alias": _MODEL},
    "regression": {
        "X": _X,
        "y": _HBA1C,
        "target_names": ["hba1c"],
        "alias": "hba1c",
        "preprocess": [{"step": "log"}],
        "cv": {"folds": 4, "repeats": 2},
        "permutations": 99,
    },
    "perceptron": _CLASSES | {"engine": "perceptron", "algorithm": "dual"},
    "svm": _CLASSES | {"engine": "svm", "kernel": "rbf"},
    "pca": {"X": _X, "engine": "pca", "n_components": 2},
}
COMPARE = {
    "two_candidates": _CLASSES
    | {"candidates": [{"engine": "pls"}, {"name": "linear SVM", "engine": "svm", "C": 1}]}
}
PREDICT = {"two_samples": {"model_id": _MODEL} | _NEW}
COMPONENTS = {"training_samples": {"model_id": _MODEL}} | PREDICT
EVALUATE = {"test_set": {"model_id": _MODEL, "y": ["control", "case"]} | _NEW}
REFERENCES = {
    "two_samples": {"model_id": _MODEL, "sample_ids": ["A1", "A2"], "y": ["control", "case"]}
}
ADJUST = {"bias": {"X": [[value + 0.5 for value in row] for row in _X], "y": _HBA1C}}
ALIAS = {"deploy": {"model_id": _MODEL, "reason": "Passed its validation."}}
INFER = {
    "one_sample": {
        "inputs": [{"name": "X", "datatype": "FP64", "shape": [1, 3], "data": [5.2, 1.1, 5.0]}]
    }
}
INVOCATION = {
    "dataframe_split": {"dataframe_split": {"columns": _NAMES, "data": _NEW["X"]}},
    "inputs": {"inputs": _NEW["X"]},
}

MODEL_NAME: dict[str, Any] = {_MODEL: {"value": _MODEL}}
REGRESSION_NAME: dict[str, Any] = {"hba1c": {"value": "hba1c"}}
ALIAS_NAME: dict[str, Any] = {"production": {"value": "production"}}
