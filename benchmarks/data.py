"""Seeded data for the benchmarks."""

import io

import numpy as np
import openpyxl
import pandas as pd
import polars as pl

from plserve_models.numerics.arrays import Floats, Integers

COMPONENTS = 10


def latent(n: int, p: int, m: int = 1) -> tuple[Floats, Floats]:
    """n x p positive features and n x m responses that share 25 factors, plus noise.

    Features have six decimals, as an instrument would write them.
    """
    random = np.random.default_rng([n, p])
    factors = random.standard_normal((n, 25)) * 0.8 ** np.arange(25)
    X = factors @ random.standard_normal((25, p))
    X += 0.5 * random.standard_normal((n, p))
    X += random.uniform(20, 30, p)
    Y = factors @ random.standard_normal((25, m)) + 0.3 * random.standard_normal((n, m))
    return X.round(6, out=X), Y


def overlapping(n: int, p: int) -> tuple[Floats, Integers]:
    """Independent features, and the classes -1 and 1 on either side of a blurred hyperplane."""
    random = np.random.default_rng([n, p])
    X = random.standard_normal((n, p))
    distances = X.sum(axis=1) / np.sqrt(p) + 0.3 * random.standard_normal(n)
    return X, np.where(distances > 0, 1, -1)


def classes_of(Y: Floats, count: int) -> Integers:
    """Classes of equal size, by the rank of the first response."""
    return Y[:, 0].argsort().argsort() * count // len(Y)


def with_gaps(X: Floats, share: float = 0.02) -> Floats:
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


def dealt_folds(n: int, count: int | None) -> list[int]:
    """Fold IDs that both sides can be given; None leaves one out."""
    return (np.arange(n) % (count or n)).tolist()


def title(n: int, p: int, folds: int | None) -> str:
    return f"{f'{folds} folds' if folds else 'leave-one-out'}, {n:,} x {p:,}"


def as_csv(X: Floats, Y: Floats | None = None) -> bytes:
    _table(X, Y).write_csv(file := io.BytesIO())
    return file.getvalue()


def as_xlsx(X: Floats, Y: Floats | None = None) -> bytes:
    table, workbook = _table(X, Y), openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [table.columns, *table.iter_rows()]:
        sheet.append(row)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def _table(X: Floats, Y: Floats | None) -> pl.DataFrame:
    """`sample_id`, then `y` if there is one, then the features."""
    leading = {"sample_id": [f"s{row}" for row in range(len(X))]}
    leading |= {} if Y is None else {"y": Y[:, 0]}
    features = pl.DataFrame(X, schema=[f"x{column}" for column in range(X.shape[1])], orient="row")
    return pl.DataFrame(leading).hstack(features)


def predictions_in(csv: bytes) -> Floats:
    return pd.read_csv(io.BytesIO(csv))["y"].to_numpy()
