"""Print the tables of docs/auto.md: `python -m benchmarks.auto FOLDER [TABLE ...]`.

FOLDER holds `spectra/`, with its `tasks.json`, and `omics/`. That page names their sources.
"""

import json
import resource
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from fastapi.testclient import TestClient

from benchmarks.pages import print_tables
from plserve.api import create_app
from plserve.settings import Settings
from plserve_models.data.dataset import Dataset
from plserve_models.model.evaluation import evaluate
from plserve_models.model.prediction import predict
from plserve_models.options import train_options
from plserve_models.training import train
from tests.datasets import load
from tests.models.engines.test_auto import mixtures

AUTO = {"engine": "auto"}
UNVALIDATED = AUTO | {"cv": None}
"""The same blend in a sixth of the time: the outer folds only measure it."""
LINEAR = UNVALIDATED | {"linear": True}
LOG = {"preprocess": [{"step": "log"}]}


def tasks(folder):
    """Each task's name and data, and the mask of its published training rows."""
    for task in json.loads((folder / "spectra" / "tasks.json").read_text()):
        table = pd.read_csv(folder / "spectra" / task["file"]).dropna(subset=task["target"])
        X = table.loc[:, task["first_feature"] :]
        data = Dataset(
            X=np.ascontiguousarray(X, dtype=float),
            y=table[task["target"]].to_numpy(float),
            feature_names=list(X),
        )
        name = f"{task['file'].split('.')[0]}, {task['target']}"
        yield name, data, (table["set"] == "train").to_numpy()


def studies(folder):
    """The two-class metabolomics studies, less the features that lack 20% of their values."""
    for path in sorted((folder / "omics").glob("*.xlsx")):
        table = pd.read_excel(path, "Data", engine="calamine")
        table = table[table["Class"].isin([0, 1, "GC", "HE"])]
        X = table.filter(regex=r"^M\d+$").astype(float)
        X = X.loc[:, X.isna().mean() < 0.2]
        y = table["Class"].isin([1, "GC"]).to_numpy(int)
        yield path.stem, Dataset(X=np.ascontiguousarray(X), y=y, feature_names=list(X))


def rows(data, mask):
    return replace(data, X=data.X[mask], y=np.asarray(data.y)[mask], sample_ids=None)


def two_thirds(strata, seed):
    """The mask of a random two thirds of each stratum."""
    random, mask = np.random.default_rng(seed), np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        own = random.permutation(np.flatnonzero(np.asarray(strata) == stratum))
        mask[own[: len(own) * 2 // 3]] = True
    return mask


def tested(data, training, options):
    """The model of the training rows, and its metrics on the others."""
    model = train(rows(data, training), train_options(options))
    return model, evaluate(model, rows(data, ~training)).metrics


def geometric_mean(values, axis=0):
    return np.exp(np.log(values).mean(axis=axis))


def figures(values, digits=2):
    return [f"{value:.{digits}f}" for value in values]


def published(folder):
    yield "Task", "Samples x points", "RMSEP of `pls`", "`auto`", "`linear`", "`recipe`"
    ratios = []
    for name, data, training in tasks(folder):
        model, blended = tested(data, training, UNVALIDATED)
        plain, *others = (
            tested(data, training, options)[1] for options in ({}, LINEAR, model.summary.recipe)
        )
        ratios.append([metrics.rmse[0] / plain.rmse[0] for metrics in (blended, *others)])
        shape = f"{training.sum()} x {data.X.shape[1]:,}"
        yield name, shape, f"{plain.rmse[0]:.3g}", *figures(ratios[-1])
    yield "Geometric mean", "", "", *figures(geometric_mean(ratios), 3)


def random_splits(folder):
    yield "Task", "Splits", "Error against `pls`", "Stated over true error", "Coverage, %"
    means = []
    for name, data, _ in tasks(folder):
        found, n = [], len(data.X)
        for seed in range(10 if n < 100 else 3):
            training = two_thirds(np.zeros(n), seed)
            model, metrics = tested(data, training, AUTO)
            error, test = metrics.rmse[0], rows(data, ~training)
            bounds = predict(model, test)
            covered = (bounds.lower[:, 0] <= test.y) & (test.y <= bounds.upper[:, 0])
            plain = tested(data, training, {})[1].rmse[0]
            stated = model.summary.validation.metrics.rmse[0]
            found.append([error / plain, stated / error, 100 * covered.mean()])
        means.append([*geometric_mean(np.array(found)[:, :2]), np.mean(found, axis=0)[2]])
        yield name, len(found), *figures(means[-1][:2]), f"{means[-1][2]:.1f}"
    overall = geometric_mean(np.array(means)[:, :2])
    yield "Mean", "", *figures(overall, 3), f"{np.mean(means, axis=0)[2]:.1f}"


def few_samples(folder):
    yield "Data", "Samples", "Sets", "Error against `pls`", "Over 1.1", "Worst"
    designs = list(product(range(4), (2, 3, 5), (0, 0.05), (0, 0.03)))
    made_up = [Dataset(X=X, y=y) for X, y in (mixtures(214, *design) for design in designs)]
    real = [data for _, data, _ in tasks(folder)] * 4
    for (name, sets), n in product({"The 11 tasks": real, "Mixtures": made_up}.items(), (14, 20)):
        ratios = []
        for seed, data in enumerate(sets):
            training = np.random.default_rng(seed).permutation(len(data.X)) < n
            blended, plain = (tested(data, training, o)[1].rmse[0] for o in (UNVALIDATED, {}))
            ratios.append(blended / plain)
        over, worst = np.count_nonzero(np.array(ratios) > 1.1), f"{max(ratios):.2f}"
        yield name, n, len(sets), *figures([geometric_mean(ratios)]), int(over), worst


def _mean_over_splits(data, splits, statistic, *candidates):
    masks = [two_thirds(data.y, seed) for seed in range(splits)]
    return [
        np.mean([getattr(tested(data, mask, options)[1], statistic) for mask in masks])
        for options in candidates
    ]


def omics(folder):
    yield "Study", "Samples x features", "AUC of `pls`", "With `log`", "`auto`"
    means = []
    for name, data in studies(folder):
        # A third of the rows may push a feature's gaps over 20%, which needs the step named.
        fill = {"preprocess": [{"step": "impute"}]}
        logs = {"preprocess": fill["preprocess"] + LOG["preprocess"]}
        splits = 30 if len(data.X) < 500 else 3
        means.append(_mean_over_splits(data, splits, "auc", fill, logs, UNVALIDATED | fill))
        yield name, "{} x {}".format(*data.X.shape), *figures(means[-1], 3)
    yield "Mean", "", *figures(np.mean(means, axis=0), 3)


def microarrays(_folder):
    yield "Study", "Accuracy of `pls`, %", "With `log`", "`auto`"
    for name in ("colon", "srbct"):
        found = _mean_over_splits(load(name), 30, "accuracy", {}, LOG, UNVALIDATED)
        yield name, *figures(100 * np.array(found), 1)


def noise(folder):
    yield "X", "y", "Runs", "`useless`, %", "Test error over that of guessing"
    corn = next(data for name, data, _ in tasks(folder) if name.startswith("corn"))
    random = np.random.default_rng(0)
    tables = {
        "Corn spectra, 53 x 700": (corn, 20),
        "Noise, 40 x 20": (Dataset(X=random.normal(size=(60, 20))), 60),
        "Log-normal noise, 60 x 500": (Dataset(X=random.lognormal(size=(90, 500))), 20),
    }
    for name, (data, runs) in tables.items():
        for kind in ("Quantity", "Two classes"):
            found, n = [], len(data.X)
            for seed in range(runs):
                y = random.normal(size=n) if kind == "Quantity" else random.permutation(n) % 2
                training, labelled = two_thirds(np.zeros(n), seed), replace(data, y=y)
                model = train(rows(labelled, training), train_options(AUTO))
                values = predict(model, rows(labelled, ~training)).values[:, 0]
                errors = [
                    np.linalg.norm(each - y[~training]) for each in (values, y[training].mean())
                ]
                found.append([model.summary.verdict.level == "useless", errors[0] / errors[1]])
            useless, ratio = np.mean(found, axis=0)
            yield name, kind, runs, f"{100 * useless:.0f}", f"{ratio:.3f}"


def plates(folder):
    yield "Task", "Call", "`pls`, ms", "`auto`, ms", "Ratio"
    quick = AUTO | {"cv": 2}
    for name, data, training in tasks(folder):
        if name not in ("corn_mp5, oil", "cassava, carotene", "soil, Nt"):
            continue
        # Blends of two test samples, so that no row repeats another.
        pairs = np.random.default_rng(0).choice(data.X[~training], (2, 96))
        plate = Dataset(X=0.8 * pairs[0] + 0.2 * pairs[1], feature_names=data.feature_names)
        own = rows(data, training)
        models = [train(own, train_options(options)) for options in ({}, quick)]
        yield name, "Library", *_in_turns([partial(predict, each, plate) for each in models])

        csv = pd.DataFrame(plate.X, columns=data.feature_names).to_csv(
            index=False, float_format="%.6g"
        )
        fields = {"X": own.X.tolist(), "y": own.y.tolist(), "feature_names": own.feature_names}
        with TemporaryDirectory() as store:
            app = create_app(Settings(data_dir=Path(store)))
            with TestClient(app, base_url="http://127.0.0.1") as client:
                ids = [
                    client.post("/train", json=fields | o).json()["model_id"] for o in ({}, quick)
                ]
                yield name, "/predict", *_in_turns([partial(_post, client, i, csv) for i in ids])


def _post(client, model_id, csv):
    files = {"file": ("plate.csv", csv)}
    client.post("/predict", data={"model_id": model_id}, files=files).raise_for_status()


def _in_turns(calls):
    """The median CPU times of two calls, and their ratio."""
    plain, blended = 1000 * np.median([list(map(_seconds, calls)) for _ in range(100)], axis=0)
    return figures([plain, blended, blended / plain], 1)


def _seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def large(_folder):
    """Run it alone, since the peak is the whole process's."""
    yield "Samples x points", "Seconds", "CPU seconds", "Peak, GB", "Error against `pls`"
    n, p, random = 20_000, 1000, np.random.default_rng(0)
    bands = np.exp(-(((np.arange(p) - random.uniform(0, p, (30, 1))) / 25) ** 2))
    amounts = random.uniform(0, 1, (n, 30))
    X = (amounts @ bands + 1) * random.lognormal(0, 0.1, (n, 1)) + random.normal(0, 0.003, (n, p))
    y = amounts[:, 0] + amounts[:, 1] * amounts[:, 2] + random.normal(0, 0.01, n)
    start, used = time.perf_counter(), time.process_time()
    summary = train(Dataset(X=X, y=y), train_options(AUTO)).summary
    seconds = [time.perf_counter() - start, time.process_time() - used]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    ratio = summary.validation.metrics.rmse[0] / summary.baseline.metrics.rmse[0]
    yield f"{n:,} x {p:,}", *figures(seconds, 0), *figures([peak, ratio])


TABLES = [large, published, random_splits, few_samples, omics, microarrays, noise, plates]

if __name__ == "__main__":
    print_tables(TABLES, __doc__)
