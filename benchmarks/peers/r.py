"""Cross-validated PLS by R's `pls`, where that is installed."""

import shutil
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.race import Call, Timed
from plserve_models.numerics.arrays import Floats

# R times its second run, so that neither its start nor the reading of the data counts.
_SCRIPT = """
given <- commandArgs(TRUE)
folds <- scan("folds", quiet = TRUE)
n <- length(folds)
X <- matrix(readBin("X", "double", file.size("X") / 8), n, byrow = TRUE)
y <- readBin("y", "double", n)
for (run in 1:2) {
    start <- Sys.time()
    fit <- pls::plsr(y ~ X, as.integer(given[1]), method = given[2], scale = TRUE,
                     validation = "CV", segments = unname(split(1:n, folds)))
    seconds <- as.numeric(Sys.time() - start, units = "secs")
}
cat(sprintf("%.17g", c(seconds, fit$validation$PRESS)))
"""


@cache
def version() -> str | None:
    if not shutil.which("Rscript"):
        return None
    asked = [
        "Rscript",
        "-e",
        'cat("R", format(getRversion()), "pls", format(packageVersion("pls")))',
    ]
    found = subprocess.run(asked, capture_output=True, text=True)
    return None if found.returncode else found.stdout


def settings(folder: Path, X: Floats, Y: Floats, folds: list[int], count: int) -> dict[str, Call]:
    """Calls that give PRESS by count from 1; none without R."""
    if version() is None:
        return {}
    X.tofile(folder / "X")
    Y.tofile(folder / "y")
    np.savetxt(folder / "folds", folds)
    (folder / "press.R").write_text(_SCRIPT)
    methods = ["kernelpls", "simpls"]
    return {f"R pls, {method}": partial(_press, folder, count, method) for method in methods}


def _press(folder: Path, count: int, method: str) -> Timed:
    printed = subprocess.check_output(["Rscript", "press.R", str(count), method], cwd=folder)
    seconds, *press = map(float, printed.split())
    return Timed(press, seconds)
