"""The engine table."""

from collections.abc import Mapping
from typing import Any

from plserve_models.engines.auto import Auto
from plserve_models.engines.base import Engine
from plserve_models.engines.pca import Pca
from plserve_models.engines.perceptron import Perceptron
from plserve_models.engines.pls import Pls
from plserve_models.engines.svm import Svm

ENGINES: Mapping[str, Engine[Any] | Auto] = {
    "pls": Pls(),
    "auto": Auto(),
    "perceptron": Perceptron(),
    "svm": Svm(),
    "pca": Pca(),
}
