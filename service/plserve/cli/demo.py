"""The Colon study, through the real API of a service that lives only as long as the demo."""

import gzip
import os
import secrets
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from plserve.cli import metrics_view, result_views, summary_view
from plserve.cli.terminal import progress_bar, say, warn
from plserve.cli.text import facts, sections, titled
from plserve.client import Client, Unreachable
from plserve.settings import ENV_PREFIX

# The first 11 normal and the first 20 tumour samples, counted from 0.
TRAINING_ROWS = frozenset(range(32)) - {23}
STUDY: dict[str, Any] = {"target": "tissue", "preprocess": [{"step": "log"}, {"step": "snv"}]}
COMPONENTS = 3
PERMUTATIONS = 999
INTRODUCTION = """\
The Colon study: can 2000 genes tell tumour from normal tissue?
31 samples train a PLS model with 3 components, after log and SNV. The other 31 test it."""
CREDIT = "Data: Alon et al. 1999, PNAS 96:6745, from the R package plsgenomics (GPL >= 2)."
CANDIDATES = [
    {"name": f"PLS, {COMPONENTS} components", "n_components": COMPONENTS},
    {"name": "SVM, linear", "engine": "svm"},
    *(
        {"name": f"SVM, degree {degree}", "engine": "svm", "kernel": "poly", "degree": degree}
        for degree in range(1, 5)
    ),
    {"name": "SVM, RBF", "engine": "svm", "kernel": "rbf"},
]


def run(_: Namespace) -> None:
    say(f"{INTRODUCTION}\n{CREDIT}\n")
    with TemporaryDirectory(prefix="plserve-demo-") as name, _service(Path(name)) as client:
        training, test = _write_tables(Path(name))
        say(_model(client, training, test) + "\n")
        with progress_bar("Comparing") as progress:
            result = client.compare(
                training, test=test, candidates=CANDIDATES, progress=progress, **STUDY
            )
    say(titled("PLS against SVM, on the test samples", result_views.comparison(result)))


def _model(client: Client, training: Path, test: Path) -> str:
    with progress_bar("Training") as progress:
        model = client.train(
            training, n_components=COMPONENTS, permutations=PERMUTATIONS, progress=progress, **STUDY
        )
    tested = client.evaluate(model, test)
    assessments = {
        "Training samples (flatters)": model.training.metrics,
        "Training samples, held out": model.validation.metrics if model.validation else None,
        "Test samples": tested.metrics,
    }
    findings = {
        "Misclassified": tested.misclassified,
        "Permutation test": model.permutation and summary_view.permutation(model.permutation),
    }
    warn(model.warnings)
    return sections(
        summary_view.press(model),
        summary_view.variance(model.explained_variance),
        metrics_view.metrics(assessments, model.classes, model.target_names),
        facts(findings),
    )


def _write_tables(folder: Path) -> tuple[Path, Path]:
    packed = (files("plserve") / "data" / "colon.csv.gz").read_bytes()
    header, *rows = gzip.decompress(packed).splitlines(keepends=True)
    training, test = folder / "training.csv", folder / "test.csv"
    for path, trains in ((training, True), (test, False)):
        chosen = (row for place, row in enumerate(rows) if (place in TRAINING_ROWS) == trains)
        path.write_bytes(b"".join([header, *chosen]))
    return training, test


@contextmanager
def _service(folder: Path) -> Iterator[Client]:
    """A temporary service. It ignores the user's settings, so it cannot touch a real store."""
    key = secrets.token_hex(16)
    environment = {n: v for n, v in os.environ.items() if not n.upper().startswith(ENV_PREFIX)}
    options = ["--port=0", "--log-level=error", f"--data-dir={folder / 'data'}"]
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "plserve", "serve", *options],
        env=environment | {f"{ENV_PREFIX}API_KEY": key},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            lines = (line for line in server.stdout or () if "is listening on" in line)
            if (announcement := next(lines, None)) is None:
                raise Unreachable("The demo's service did not start; its message is above.")
            with Client(announcement.split()[-1], key) as client:
                yield client
        finally:
            server.kill()  # Its store is about to be deleted, so there is nothing to finish.
