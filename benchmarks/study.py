"""One validated PLS model with all its diagnostics, beside a plain loop over the folds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.data import COMPONENTS, classes_of, dealt_folds, latent, with_gaps
from benchmarks.peers import plain
from benchmarks.peers.pls import on_one_thread
from benchmarks.race import Race
from benchmarks.stage import Stage
from plserve_models.data.dataset import Dataset
from plserve_models.model.model import Model
from plserve_models.numerics.arrays import Floats, Integers
from plserve_models.options import train_options
from plserve_models.training import train

_CELLS_FOR_THE_PEER = 12_000_000
"""Beyond this many cells in all its fits, only some of the fits are timed."""


@dataclass(frozen=True, kw_only=True)
class Study:
    """How the data and the model differ from one response and the default options."""

    responses: int = 1
    classes: int | None = None
    weighted: bool = False
    grouped: bool = False
    gaps: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)

    peer: str = "scikit-learn"
    fit: plain.Fit = plain.pls
    row_step: Callable[[Floats], Floats] = np.asarray
    """A step that learns nothing, which the peer need take only once."""


def race(stage: Stage, study: Study, n: int, p: int, folds: int | None) -> Race:
    n, p = stage.shape(n, p)
    X, Y = latent(n, p, study.responses)
    X, y, ids = with_gaps(X) if study.gaps else X, Y, np.array(dealt_folds(n, folds))
    data: dict[str, Any] = {}
    options = {"n_components": COMPONENTS, "cv": {"folds": ids.tolist()}, **study.options}
    if study.classes:
        y, options["task"] = classes_of(Y, study.classes), "classification"
        Y = np.eye(study.classes)[y]
    if study.grouped:
        data["groups"], options["cv"] = ids.tolist(), {"folds": "loo"}
    peer_data = X, Y, ids
    if study.weighted:
        # scikit-learn's PLS takes no weights, but a weight of 2 equals a second copy of the row.
        doubled = np.arange(0, n, 7)
        data["sample_weight"] = 1.0 + np.isin(np.arange(n), doubled)
        peer_data = tuple(np.concatenate([part, part[doubled]]) for part in peer_data)
    checked = train_options(options)
    return _against_loop(lambda: train(Dataset(X=X, y=y, **data), checked), study, n, *peer_data)


def _against_loop(
    ours: Callable[[], Model], study: Study, n: int, X: Floats, Y: Floats, ids: Integers
) -> Race:
    """The peer fits each fold and then all rows. The held-out predictions must agree."""
    n_folds = len(set(ids))
    fits = (n_folds + 1) + n_folds * study.options.get("permutations", 0)
    timed = range(np.clip(_CELLS_FOR_THE_PEER // (X.size * Y.shape[1]), 1, n_folds + 1))
    rows = np.concatenate([np.flatnonzero(ids == fold) for fold in timed])

    def loop(fit: plain.Fit = study.fit) -> Floats:
        values = plain.held_out(fit, study.row_step(X), Y, ids, timed)
        return values.reshape(len(rows), -1)[rows < n]

    peers = {study.peer: loop}
    approximate = study.fit is plain.pls and Y.shape[1] > 1
    notes = [f"{len(timed)} of the peer's {fits:,} fits timed"] * (len(timed) < fits)
    return Race(
        ours=ours,
        peers=peers | on_one_thread(peers, X),
        peer_times=fits / len(timed),
        our_values=lambda model: model.held_out.values[rows[rows < n]],
        reference=(lambda: loop(plain.exact_pls)) if approximate else None,
        note="; ".join(notes + ["checked against ikpls"] * approximate),
    )
