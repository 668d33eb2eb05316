"""The preprocessing steps, one class each. `pipeline` learns a list of them and applies it."""

from plserve_models.preprocessing.gaps import Impute
from plserve_models.preprocessing.logarithm import Log
from plserve_models.preprocessing.regions import Select
from plserve_models.preprocessing.scatter import Msc, Normalize, Pqn, Snv
from plserve_models.preprocessing.smoothing import Savgol
from plserve_models.preprocessing.step import Step

STEPS: tuple[type[Step], ...] = (Log, Snv, Normalize, Savgol, Msc, Pqn, Select, Impute)
