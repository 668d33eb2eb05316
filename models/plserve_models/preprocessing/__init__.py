"""The preprocessing steps, one class each. `pipeline` learns a list of them and applies it."""

from plserve_models.preprocessing.baselines import Detrend, Emsc, RemoveBaseline
from plserve_models.preprocessing.gaps import Impute
from plserve_models.preprocessing.logarithm import Cpm, Log
from plserve_models.preprocessing.regions import Select
from plserve_models.preprocessing.scatter import Msc, Normalize, Pqn, Snv
from plserve_models.preprocessing.smoothing import Savgol
from plserve_models.preprocessing.step import Step

STEPS: tuple[type[Step], ...] = (
    *(Log, Cpm, Snv, Normalize, Savgol, Detrend, RemoveBaseline),
    *(Msc, Emsc, Pqn, Select, Impute),
)
